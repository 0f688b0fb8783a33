"""All that a classifier has learned: names on the Python side, a driver on the compiled side."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from streamkde.compiled import Array
from streamkde.compiled.jit import prepare
from streamkde.compiled.tree import blank
from streamkde.densities import Density, Pool
from streamkde.densities.plain import PlainEstimate
from streamkde.densities.pool import PoolEstimate
from streamkde.densities.pool.pending import ALWAYS, NEVER
from streamkde.engine import assembly, retirement
from streamkde.engine.driver import UNREADY, UPKEEP, Driver
from streamkde.engine.layout import Layout, room_for
from streamkde.engine.lineage import OPENING_ROWS, Lineage
from streamkde.engine.locks import new_lock
from streamkde.schema import limits
from streamkde.schema.admission import Admission
from streamkde.schema.declarations import Declarations, Names
from streamkde.schema.fields import Fields, Strangers
from streamkde.schema.labels import LARGEST_WEIGHT, Labels, checked_weight, natural_label
from streamkde.schema.lines import LEARN, WORD_BYTES, Lines

LONGEST_WAIT = 4096  # rows; until then, the wait between reviews of the layout doubles
NEW_CLASS_WAIT = 512  # the most until a review, after a class's first row


class Model:
    """Callers hold `lock`. An `estimator` takes the place of what `density` stands for today."""

    def __init__(
        self, density: Density, prior_half_life: float | None, estimator: Density | None = None
    ) -> None:
        self.density, self.prior_half_life = density, prior_half_life
        # The exponents of counts are learned by a pool, even when it has no other member.
        is_lone_counts = density.reads_tokens and not isinstance(density, Pool)
        self.estimator = estimator or (Pool(density) if is_lone_counts else density)
        self.lock = new_lock()
        self.fields, self.labels = Fields(Declarations(), density.reads_tokens), Labels()
        self.admission, self.lineage = Admission(), Lineage([[]])
        self.next_review = OPENING_ROWS
        self.given_priors: Mapping[Hashable, float] = {}

        self.driver = assembly.new_driver(self.estimator)
        self.driver.priors.decay = 0.5 ** (1 / prior_half_life) if prior_half_life else 1.0
        self.record, self.space = self.driver.record, self.driver.row.space
        self.estimate = self.driver.estimate
        self.pool = self.estimate if isinstance(self.estimate, PoolEstimate) else None
        self.layout = Layout(self.driver, self.fields, self.labels)
        self.upkeep_every = self.estimator.upkeep_every
        self.single = blank(Lines)
        self._chunks, self._loaded = memoryview(bytearray()), b""
        self.single.rows = self.fields.line
        self.proba: Any = ()

    # Settings that may change

    def set_priors(self, given: Mapping[Hashable, float]) -> None:
        self.given_priors = dict(given)
        priors = self.driver.priors
        priors.given[: len(self.labels.live)] = [given.get(y, np.nan) for y in self.labels.live]
        left_over = 1 - sum(given.values())
        priors.left_over = left_over if left_over > 1e-9 else 0.0

    def pause(self, is_paused: bool) -> None:
        with self.lock:
            self.driver.sets.is_paused = is_paused
            if self.pool:
                self.pool.pending.is_paused = is_paused

    def declare(self, names: Names, *, in_any_case: bool) -> None:
        self.fields.declared.add(names, in_any_case=in_any_case)
        self.fields.arrange(self.fields.names)
        self.follow_layout()

    # One row

    def score(self, x: Mapping[Any, Any], action: int) -> None:
        """Score one row, and leave its probabilities in `proba`."""
        self.fields.write(x, action, 0, 0.0)
        if self.fields.chunks is not self._loaded:
            self._load_chunks()
        self._run()

    def check(self, x: Mapping[Any, Any], y: Any, w: Any) -> tuple[list[Hashable], list[Hashable]]:
        """Raise if a row cannot be learned. Otherwise return the fields and label that it adds."""
        label, weight = natural_label(y), checked_weight(w)
        strangers = self.fields.write(x, 0, 0, 0.0)
        if weight == 0:
            return [], []
        labels = [] if label in self.labels.index else [label]
        self.check_room(labels, labels)
        return self.admission.choose(strangers, self.fields, self.space.rows), labels

    def check_room(self, new: list[Hashable], coming: Iterable[Hashable]) -> None:
        """Raise if new labels cannot have a place, given all the labels that are coming."""
        if len(self.labels.live) + len(new) > limits.MAX_CLASSES:
            quiet = {
                self.labels.live[i] for i in np.flatnonzero(retirement.quiet_classes(self.space))
            }
            self.labels.check_room(new, len(quiet) - 2 * len(quiet.intersection(coming)))

    def learn(self, x: Mapping[Any, Any], y: Any, w: Any) -> None:
        try:
            label = self.labels.index[y] if 0 < w <= LARGEST_WEIGHT else None
        except (KeyError, TypeError, ValueError):
            label = None
        if label is None or self.fields.write(x, LEARN, label, float(w)):
            self._learn_news(x, y, w)
            return
        if self.fields.chunks is not self._loaded:
            self._load_chunks()
        if outcome := self._run():
            self._finish(outcome)

    def _learn_news(self, x: Mapping[Any, Any], y: Any, w: Any) -> None:
        """Learn a row that brings a new class, or names that have no field."""
        names, labels = self.check(x, y, w)
        if w == 0:
            return
        strangers: Strangers = self.fields.write(x, 0, 0, 0.0)
        if labels and len(self.labels.live) == limits.MAX_CLASSES:
            self.layout.retire(
                np.zeros(self.record.fields, bool), retirement.quiet_classes(self.space)
            )
        if names or labels:
            self.layout.add_for_row(names, [strangers[name] for name in names], labels)
            self.follow_layout()
        if labels and self.next_review > self.space.rows + NEW_CLASS_WAIT:
            self.next_review = self.space.rows + NEW_CLASS_WAIT
            self.space.next_upkeep = min(self.space.next_upkeep, self.next_review)
        self.admission.note(strangers, len(names), self.space.rows, self.next_review)
        self.fields.write(x, LEARN, self.labels.index[natural_label(y)], float(w))
        self._load_chunks()
        self._finish(self._run())

    def _finish(self, outcome: int) -> None:
        while outcome == UNREADY:
            self.layout.prepare_for(self.record.unready())
            outcome = self._run()
        if outcome == UPKEEP:
            self.upkeep()

    def _load_chunks(self) -> None:
        """Hand the chunks of the line last written to the driver."""
        chunks = self.fields.chunks
        if len(chunks) > len(self._chunks):
            words = room_for(len(chunks) // WORD_BYTES, 1)
            self.make_room(words)
            self.single.chunks = np.zeros(words, np.uint32)
            self._chunks = self.single.chunks.data.cast("B")
        self._chunks[: len(chunks)] = self._loaded = chunks

    def _run(self) -> int:
        """Run the line last written. The first call puts a faster one in its place."""
        run = self._run = prepare(Driver.run, self.driver, self.single, 0, 1)  # type: ignore[method-assign]
        return int(run())

    # Between rows

    def make_room(self, words: int) -> None:
        """For the tokens of a row whose chunks are so long."""
        are_stored = bool(self.pool and self.pool.order.has_tokens)
        self.record.tokens.make_room(words, self.record.fields, are_stored)
        self.driver.transcript.make_room(self.record.tokens.room)
        self.driver.is_scored = False

    def may_trust_recent_rows(self) -> bool:
        pending = self.pool.pending if self.pool else None
        return bool(pending and pending.is_earned and not pending.is_paused)

    @contextlib.contextmanager
    def steady(self) -> Iterator[None]:
        """Within it, every row gets the same weights, so that their scores can be compared."""
        if self.pool is None:
            yield
            return
        pending = self.pool.pending
        policy, pending.policy = pending.policy, ALWAYS if pending.would_trust() else NEVER
        try:
            yield
        finally:
            pending.policy = policy

    def follow_layout(self) -> None:
        self.layout.settle()
        self.single.rows, self.single.proba = self.fields.line, np.zeros((1, self.space.classes))
        self.proba = self.single.proba[0].data
        self.make_room(len(self.single.chunks))
        self.set_priors(self.given_priors)

    def upkeep(self) -> None:
        """The part of learning that is done in Python, after the row that made it due."""
        space, rows = self.space, self.space.rows
        if rows >= self.next_review:
            self.review()
        every = self.upkeep_every or LONGEST_WAIT
        space.next_upkeep = min(self.next_review, rows - rows % every + every)
        self.estimate.upkeep(space)
        self.driver.sets.waiting.upkeep()
        self.driver.transcript.make_room(self.record.tokens.room)

    def review(self) -> None:
        """Retire the fields that no longer earn their place, and admit the names that do."""
        rows = self.space.rows
        self._note_opening()
        try:
            fields = self.admission.retired(self.record, self.fields.keeps_tokens)
            self.layout.retire(fields, retirement.gone_classes(self.space))
            if names := self.admission.promoted(self.fields, rows):
                self.layout.add(names)
            self.layout.plan()
            if self.pool and self.pool.counts:
                self.record.is_wordless = self.pool.counts.families.wordless(self.record)
        finally:
            self.follow_layout()
        self.admission.polled.clear()
        self.next_review = rows + min(rows, LONGEST_WAIT)

    def _note_opening(self) -> None:
        self._lineage.catch_up(self.space, self.driver.opening, self.labels.live)

    # The whole

    @property
    def lineage(self) -> Lineage:
        self._note_opening()
        return self._lineage

    @lineage.setter
    def lineage(self, lineage: Lineage) -> None:
        self._lineage = lineage

    def plain_estimates(self) -> list[PlainEstimate]:
        return [state for _, state in self.estimate.walk() if isinstance(state, PlainEstimate)]

    def describe(self) -> dict[str, Any]:
        """With `driver.arrays()`, all that `restore` needs."""
        return {
            "fields": self.fields.names,
            "classes": list(self.labels.names),
            "live": list(self.labels.live),
            "retired": self.labels.retired,
            "sizes": self.layout.sizes,
            "declared": [self.fields.declared.exact, self.fields.declared.folded],
            "admission": [self.admission.on_sight, dict(self.admission.polled)],
            "next_review": self.next_review,
            "lineage": self.lineage.streams,
            "transcript": self.driver.transcript.saved(),
            "priors": self.given_priors,
            "statistics": [estimate.statistics for estimate in self.plain_estimates()],
            "snapshot_features": self.pool.snapshot.row.space.names if self.pool else [],
        }

    def restore(self, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        """Take on another model's description and arrays. This one must be fresh."""
        self.layout.resize(dict(description["sizes"]))
        self.driver.restore(arrays)
        self.fields.declared = Declarations(*map(dict, description["declared"]))
        self.fields.arrange(description["fields"])
        self.labels.restore(description["classes"], description["live"])
        self.labels.retired = dict(description["retired"])
        self.admission.on_sight, polled = description["admission"]
        self.admission.polled.update(polled)
        self.next_review, self.given_priors = description["next_review"], description["priors"]
        self.lineage = Lineage(description["lineage"])
        self.driver.transcript.resume(description.get("transcript"))
        for estimate, statistics in zip(
            self.plain_estimates(), description["statistics"], strict=True
        ):
            estimate.statistics = copy.deepcopy(statistics)
        if self.pool:
            self.pool.snapshot.row.space.names = list(description["snapshot_features"])
        self.follow_layout()

    def copy(self) -> Model:
        twin = Model(self.density, self.prior_half_life, self.estimator)
        with self.lock:
            twin.restore(self.describe(), self.driver.arrays())
        return twin

    def __deepcopy__(self, memo: Any) -> Model:
        return self.copy()
