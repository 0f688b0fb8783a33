"""Merges models.

Mature ones are given the same features, classes and scales, added up, and tuned together
(rehearsal.py). The rows that young pools still hold (transcript.py) are mixed, and learned on top.
"""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterable

import numpy as np

from streamkde.densities import Density
from streamkde.densities.shared.forgetting import ChangeAlarm
from streamkde.densities.shared.settings import arguments
from streamkde.engine import transcript
from streamkde.engine.lineage import Ancestry, Lineage
from streamkde.engine.model import Model
from streamkde.engine.rehearsal import Rehearsal, columns
from streamkde.engine.transcript import Lessons
from streamkde.schema import cells, limits
from streamkde.schema.declarations import Declarations
from streamkde.space import RowStore


def merge(models: Iterable[Model], *, check: bool) -> Model:
    """At least one model. Without `check`, they may hold equal rows, and any kinds of value."""
    merger = Merger(check)
    for model in models:
        with model.lock:
            merger.add(model)
    return merger.finish()


class Merger:
    def __init__(self, is_strict: bool) -> None:
        self.is_strict, self.ancestry = is_strict, Ancestry()
        self.kinds: dict[Hashable, str] = {}
        self.names: dict[int, Hashable] = {}
        self.young: list[Lessons] = []
        self.mature: Model | None = None
        self.rehearsal = Rehearsal()
        self.first: Model | None = None  # the first with rows, if any has
        self.declared = Declarations()
        self.count = 0  # of the models with rows

    def add(self, model: Model) -> None:
        """The model is left as it is."""
        self._check(model)
        self.first = self.first if self.first and self.count else model.copy()
        self.count += model.space.rows > 0
        mine, theirs = self.declared, model.fields.declared
        self.declared = Declarations(theirs.exact | mine.exact, theirs.folded | mine.folded)
        self.names = transcript.by_hash(model.fields.names) | self.names
        if (words := model.driver.transcript.saved()) is not None:
            self.young.append(Lessons(words, model.labels.live))
        elif model.space.rows:
            model = model.copy()
            self.rehearsal.add(model, self.mature)
            self.mature = _add_up(self.mature, model) if self.mature else model

    def finish(self) -> Model:
        assert self.first is not None
        if self.count <= 1:
            return self.first
        merged = self.mature or Model(self.first.density, self.first.prior_half_life)
        merged.fields.declared = self.declared
        merged.declare({}, in_any_case=False)
        merged.lineage = Lineage([])
        self.rehearsal.tune(merged)
        for lessons, row in _mixed(self.young):
            merged.learn(*lessons.read(row, self.names))
        merged.lineage = self.ancestry.lineage()
        return merged

    def _check(self, model: Model) -> None:
        ours, theirs = (_settings(side) for side in (self.first or model, model))
        if ours != theirs:
            raise ValueError(
                f"models with different settings cannot be merged: {ours} and {theirs}"
            )
        overlaps = self.ancestry.add(model.lineage)
        if not self.is_strict:
            return
        for name, kind in _sole_kinds(model).items():
            if kind != (other := self.kinds.setdefault(name, kind)):
                raise ValueError(
                    f"feature {name!r} is a {other} in one model and a {kind} in the other"
                )
        if overlaps:
            raise ValueError(
                "two of the models have learned the same rows, which a merge would count twice: "
                "one is a copy of the other, or part of it, or they read the same stream"
            )


def _settings(value: object) -> str:
    """In full: river's `repr` rounds numbers."""
    if isinstance(value, Model):
        half_life = (
            f" with prior_half_life={value.prior_half_life:.15g}" if value.prior_half_life else ""
        )
        return _settings(value.density) + half_life
    if isinstance(value, Density):
        positional, named = arguments(value)
        listed = [*map(_settings, positional), *(f"{k}={_settings(v)}" for k, v in named.items())]
        return f"{type(value).__name__}({', '.join(listed)})"
    return f"{value:.15g}" if isinstance(value, float | int) else repr(value)


def _sole_kinds(model: Model) -> dict[Hashable, str]:
    """The fields that have held nothing but numbers, or nothing but categories."""
    seen, present = model.record.seen, model.record.present()
    kinds = {"number": seen[cells.NUMBER], "category": seen[cells.CATEGORY] + seen[cells.PHRASE]}
    return {
        name: kind
        for field, name in enumerate(model.fields.names)
        for kind, rows in kinds.items()
        if 0 < rows[field] == present[field]
    }


def _mixed(young: list[Lessons]) -> list[tuple[Lessons, int]]:
    """Each stream's rows in their order, spread evenly among the others'."""
    placed = []
    for lessons in young:
        rows = len(lessons.starts)
        jitter = np.random.default_rng(zlib.crc32(lessons.content)).random(rows)
        places = ((np.arange(rows) + jitter) / rows).tolist()
        placed += [(place, lessons, row) for row, place in enumerate(places)]
    return [(lessons, row) for _, lessons, row in sorted(placed, key=lambda entry: entry[0])]


def _add_up(mine: Model, theirs: Model) -> Model:
    """Both are used up."""
    _widen(mine, theirs)
    _widen(theirs, mine)
    _renumber(theirs, like=mine)
    for model, other in ((mine, theirs), (theirs, mine)):
        model.layout.expect_rows(2 * (model.space.rows + other.space.rows))  # and a rehearsal
        for _, state in model.driver.walk():
            if isinstance(state, RowStore):  # both streams end at the same row
                state.serial += other.space.rows
            if isinstance(state, ChangeAlarm):  # the loss of the sum is not that of its parts
                state.restart()

    mine.labels.take_retired(theirs.labels)
    mine.record.merge(theirs.record)
    space = mine.copy().space
    space.merge(theirs.space)
    for model in (mine, theirs):
        model.space.adopt_scaling(space)
        model.driver.follow_scale()
    mine.space.restore(space.arrays())
    mine.space.other_share = theirs.space.rows / space.rows
    mine.estimate.merge(theirs.estimate, mine.space)
    mine.driver.priors.weight += theirs.driver.priors.weight
    mine.driver.support.merge(theirs.driver.support)
    mine.driver.sets.merge(theirs.driver.sets)
    mine.lineage = Lineage([])
    mine.follow_layout()
    mine.upkeep()
    return mine


def _widen(model: Model, other: Model) -> None:
    """Add the fields, features and classes that only the other model has."""
    names = [name for name in other.fields.names if name not in model.fields.index]
    labels = [label for label in other.labels.live if label not in model.labels.index]
    if len(model.fields.names) + len(names) > limits.MAX_FEATURES:
        raise ValueError(f"together the models pass the limit of {limits.MAX_FEATURES} features")
    model.labels.check_room(labels)
    known, index = set(columns(model)), {n: i for i, n in enumerate([*model.fields.names, *names])}
    new = [(index[name], aspect) for name, aspect in columns(other) if (name, aspect) not in known]
    model.layout.add(names, new, labels)


def _renumber(model: Model, like: Model) -> None:
    """Put a model's arrays in the order of another's fields, features and classes."""
    feature_of = {column: feature for feature, column in enumerate(columns(model))}
    model.layout.select(
        np.array([model.fields.index[name] for name in like.fields.names], int),
        np.array([feature_of[column] for column in columns(like)], int),
        np.array([model.labels.index[label] for label in like.labels.live], int),
    )
