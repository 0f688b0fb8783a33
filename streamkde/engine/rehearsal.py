"""Tunes the sum of mature default pools on what each remembered of its stream.

Kernels are chosen, and corrected, to suit each other, so a draw from many stores does worse than
any one of them. Trees that were just grown again have few rows in their cells. So the sum starts
with the largest model's kernels, and learns the others' as weighted rows. Then its kernels and
trees learn all the samples, evenly mixed. The other members have counted those rows, and only vote.

A sample has no tokens. So the pool's weights are tuned only if it counts none. Otherwise they
suit thinner counts than the sum's, and are loosened, so that the next rows move them quickly.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple, TypeVar

import numpy as np

from streamkde.compiled import Array, State, array, compiled
from streamkde.compiled.maths import softmax
from streamkde.densities import Pool
from streamkde.densities.adaptive_parzen import AdaptiveEstimate
from streamkde.densities.adaptive_parzen.merging import keep_kernels
from streamkde.densities.counts.families import takes_field
from streamkde.densities.histograms import HistogramEstimate
from streamkde.densities.pool import PoolEstimate
from streamkde.engine.driver import LARGEST_EMPHASIS
from streamkde.engine.model import Model
from streamkde.space import Row, RowStore

MOST_ROWS, MOST_VALUES = 2**16, 2**21  # of the kernels, and of the samples: about a second in all
DOMINANT = 0.9  # of the rows: what such a model has tuned is hardly upset by the rest
LOOSENING = 0.3  # of the weights' first variances, for a sum of many

Member = TypeVar("Member")


class Excerpt(NamedTuple):
    """Stored rows of one model. Those below any `depth` are the same share of every stream."""

    columns: list[tuple[Hashable, int]]
    labels: tuple[Hashable, ...]
    raw: Array
    label: Array
    weight: Array
    age: Array  # in rows
    depth: Array

    def within(self, depth: float) -> Excerpt:
        is_kept = self.depth < depth
        return Excerpt(self.columns, self.labels, *(values[is_kept] for values in self[2:]))


class Excerpts(list[Excerpt]):
    """All are cut to one depth, as great as the limits allow."""

    depth = 1.0

    def add(self, excerpt: Excerpt, depth: float = 1.0) -> None:
        self.append(excerpt)
        most = min(MOST_ROWS, MOST_VALUES // max(1, *(len(each.columns) for each in self)))
        depths = np.sort(np.concatenate([each.depth for each in self]))
        self.cut(min([depth, *depths[most : most + 1]]))

    def cut(self, depth: float) -> None:
        self.depth = min(self.depth, depth)
        self[:] = [each.within(self.depth) for each in self]


class Rehearsal:
    def __init__(self) -> None:
        self.kernels, self.samples, self.most_rows = Excerpts(), Excerpts(), 0

    def add(self, model: Model, total: Model | None) -> None:
        """Take what is to be learned out of a model, or out of the sum that it is about to join."""
        space, density = model.space, model.density
        if not isinstance(density, Pool) or density.members:
            return
        self.samples.add(_sample_of(model), space.sample.size / space.rows)
        if lesser := total if space.rows > self.most_rows else model:
            self.kernels.add(_kernels_of(lesser, min(space.rows, self.most_rows)))
            _keep_kernels(lesser, False)
        self.most_rows = max(self.most_rows, space.rows)

    def tune(self, total: Model) -> None:
        pool, space = total.pool, total.space
        if pool is None or not self.kernels:
            return
        if self.most_rows > DOMINANT * space.rows or not space.features:
            self.samples.cut(0.0)
        estimate, trees = _member(total, AdaptiveEstimate), _member(total, HistogramEstimate)
        kernels, samples = Script(self.kernels, total), Script(self.samples, total)

        # A row may meet its own kernel only as a repeat.
        samples.is_repeat[:] = _occurrences(samples.raw, samples.raw) > 1
        new, kept = samples.raw[~samples.is_repeat], estimate.kernels.raw[: estimate.kernels.size]
        _keep_kernels(total, _occurrences(kept[:, : space.features], new) == 0)
        kernels.is_left_out |= _occurrences(kernels.raw, new) > 0
        samples.is_in_trees[:] = samples.serial >= _oldest_by_class(space.sample)[samples.label]

        row, weighed_rows = total.driver.row, samples.size - space.sample.size
        if _counts_tokens(pool):
            weighed_rows = 0
            pool.forecaster.lasting.new.loosen(LOOSENING * (1 - self.most_rows / space.rows))
        kernels.run(row, pool, estimate, trees, False, 0)
        samples.run(row, pool, estimate, trees, True, weighed_rows)
        pool.next_snapshot, total.driver.is_scored = space.rows, False
        total.upkeep()


class Script(State):
    """Excerpts as one stream, deepest first, in the sum's features and classes."""

    size: int = 0
    features: int = 0
    raw: Array = array(np.float64, "size", "features", fill=np.nan)
    label: Array = array(np.int32, "size")
    weight: Array = array(np.float64, "size")
    serial: Array = array(np.int64, "size")
    is_left_out: Array = array(np.bool_, "size")
    is_repeat: Array = array(np.bool_, "size")
    is_in_trees: Array = array(np.bool_, "size")  # they were grown on it

    def __init__(self, excerpts: list[Excerpt], total: Model) -> None:
        space, feature_of = total.space, {c: f for f, c in enumerate(columns(total))}
        depth = np.concatenate([excerpt.depth for excerpt in excerpts])
        super().__init__(size=len(depth), features=space.features)
        ends = np.cumsum([len(excerpt.depth) for excerpt in excerpts])
        places = np.split(np.argsort(np.argsort(-depth, kind="stable")), ends[:-1])
        for excerpt, place in zip(excerpts, places, strict=True):
            for column, values in zip(excerpt.columns, excerpt.raw.T, strict=True):
                if column in feature_of:
                    self.raw[place, feature_of[column]] = values
            labels = np.array([total.labels.index.get(y, -1) for y in excerpt.labels])
            self.label[place], self.weight[place] = labels[excerpt.label], excerpt.weight
            self.serial[place] = space.rows - excerpt.age
        self.is_left_out[:] = self.label < 0  # its class has been retired

    @compiled
    def run(
        self,
        row: Row,
        pool: PoolEstimate,
        estimate: AdaptiveEstimate,
        trees: HistogramEstimate,
        fills_trees: bool,
        weighed_rows: int,
    ) -> None:
        """The first `weighed_rows` also tune the pool's weights."""
        space, forecaster = row.space, pool.forecaster
        votes, row.in_long_run = pool.panel.votes[: space.classes], False
        for slot in range(self.size):
            if self.is_left_out[slot]:
                continue
            row.recall(self, slot)  # type: ignore[arg-type]
            row.is_recalled, row.is_repeat = self.is_in_trees[slot], self.is_repeat[slot]
            row.emphasis = min(row.weight / space.mean_weight(), LARGEST_EMPHASIS)
            pool.panel.poll(row)
            forecaster.forecast_lasting(row, votes, row.posterior)
            softmax(row.posterior, space.classes)
            if fills_trees and not row.is_recalled:
                trees.learn(row)
            if slot < weighed_rows:
                forecaster.calibrate(row, votes, forecaster.lasting, row.emphasis)
                forecaster.tune_lasting(row, votes, row.emphasis)
            row.is_recalled = True  # so that it sets off no alarm
            estimate.tune(row)
            estimate.learn(row)


def columns(model: Model) -> list[tuple[Hashable, int]]:
    """Each feature's name and aspect."""
    return [(model.fields.names[field], aspect) for field, aspect in model.space.columns()]


def _member(model: Model, kind: type[Member]) -> Member:
    """The first of its kind."""
    assert model.pool is not None
    return next(member for member in model.pool.panel.estimates() if isinstance(member, kind))


def _keep_kernels(model: Model, is_kept: Array | bool) -> None:
    store = _member(model, AdaptiveEstimate).kernels
    keep_kernels(store, store, np.flatnonzero(np.broadcast_to(is_kept, store.size)))


def _kernels_of(model: Model, rows: int) -> Excerpt:
    """In a random order. They stand for so many rows."""
    store = _member(model, AdaptiveEstimate).kernels
    return _excerpt(model, store, np.random.default_rng(rows).permutation(store.size), rows)


def _sample_of(model: Model) -> Excerpt:
    """Latest first, class by class, since a sample holds more than its share of a rare one."""
    store = model.space.sample
    order = np.lexsort((-store.serial[: store.size], store.label[: store.size]))
    label = store.label[order]
    return _excerpt(
        model, store, order, model.space.class_rows[label], np.searchsorted(label, label)
    )


def _excerpt(
    model: Model, store: RowStore, order: Array, rows: Array | int, first: Array | int = 0
) -> Excerpt:
    """A slot's depth is its place in `order`, from the `first` of its run, as a share of `rows`."""
    space, raw = model.space, store.raw[order, : model.space.features]
    places = (
        np.arange(len(order))
        - first
        + np.random.default_rng(zlib.crc32(raw.tobytes())).random(len(raw))
    )
    stored = raw, store.label[order], store.weight[order], space.rows - store.serial[order]
    return Excerpt(columns(model), tuple(model.labels.live), *stored, places / rows)


def _occurrences(rows: Array, among: Array) -> Array:
    counts = Counter(map(bytes, among))
    return np.array([counts[bytes(row)] for row in rows], int)


def _oldest_by_class(store: RowStore) -> Array:
    oldest = np.full(len(store.held), np.iinfo(np.int64).max)
    np.minimum.at(oldest, store.label[: store.size], store.serial[: store.size])
    return oldest


def _counts_tokens(pool: PoolEstimate) -> bool:
    assert pool.counts is not None
    return any(takes_field(family.grain) for family in pool.counts.families.listed())
