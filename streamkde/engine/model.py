"""All that a classifier has learned: names on the Python side, a driver on the compiled side."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from streamkde.compiled import Array
from streamkde.compiled.jit import prepare
from streamkde.densities import Density, Pool
from streamkde.densities.plain import PlainEstimate
from streamkde.densities.pool import PoolEstimate
from streamkde.densities.pool.pending import ALWAYS, NEVER
from streamkde.engine import retirement
from streamkde.engine.changes import Changes
from streamkde.engine.driver import TOO_LARGE, UNREADY, UPKEEP, Driver
from streamkde.engine.layout import Layout
from streamkde.engine.lineage import Lineage
from streamkde.engine.locks import new_lock
from streamkde.engine.priors import Priors
from streamkde.engine.sets import Sets
from streamkde.engine.support import Support
from streamkde.engine.transcript import Transcript
from streamkde.schema import limits
from streamkde.schema.admission import Admission
from streamkde.schema.declarations import Declarations, Names
from streamkde.schema.fields import Fields, Strangers
from streamkde.schema.labels import LARGEST_WEIGHT, Labels, checked_weight, natural_label
from streamkde.schema.lines import LEARN, WORD_BYTES, Lines
from streamkde.schema.record import Record
from streamkde.space import Row, Space

FIRST_REVIEW, LONGEST_WAIT = 32, 4096  # rows; the wait between reviews of the layout doubles
NEW_CLASS_WAIT = 512  # the most until a review, after a class's first row


class Model:
    """Callers hold `lock`."""

    def __init__(self, density: Density, prior_half_life: float | None) -> None:
        self.density, self.prior_half_life = density, prior_half_life
        # The exponents of counts are learned by a pool, even when it has no other member.
        is_lone_counts = density.reads_tokens and not isinstance(density, Pool)
        self.estimator = Pool(density) if is_lone_counts else density
        self.lock = new_lock()
        self.fields, self.labels = Fields(Declarations(), density.reads_tokens), Labels()
        self.admission, self.lineage = Admission(), Lineage([[]])
        self.next_review = FIRST_REVIEW
        self.given_priors: Mapping[Hashable, float] = {}

        self.record, self.estimate = Record(), self.estimator.build(is_pooled=False)
        self.space = Space(self.estimator.sample_rows, self.record)
        self.pool = self.estimate if isinstance(self.estimate, PoolEstimate) else None
        if self.pool:
            self.pool.snapshot.row.space.record = self.record
        self.driver = Driver(
            record=self.record,
            row=Row(self.space, len(self.estimator.views())),
            estimate=self.estimate,
            priors=Priors(decay=0.5 ** (1 / prior_half_life) if prior_half_life else 1.0),
            support=Support(),
            changes=Changes(),
            sets=Sets(),
            transcript=Transcript(is_open=self.pool is not None),
            rehearses=density.is_self_tuning,
            confines=self.pool is not None,
        )
        self.layout = Layout(self.driver, self.fields, self.labels)
        self.upkeep_every = self.estimator.upkeep_every
        self.single = Lines(self.fields.line, np.zeros(0, np.uint32), np.zeros((1, 0)))
        self._chunks, self._loaded = memoryview(b""), b""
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
        if self._run():
            self._read_with_care()
            self.score(x, action)

    def check(self, x: Mapping[Any, Any], y: Any, w: Any) -> tuple[list[Hashable], list[Hashable]]:
        """Raise if a row cannot be learned. Otherwise return the fields and label that it adds."""
        label, weight = natural_label(y), checked_weight(w)
        strangers = self.fields.write(x, 0, 0, 0.0)
        self.fields.check_finite()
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
        elif outcome := self._run():
            self._finish(outcome, x, y, w)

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
        if outcome := self._run():
            self._finish(outcome, x, y, w)

    def _finish(self, outcome: int, x: Mapping[Any, Any], y: Any, w: Any) -> None:
        if outcome == TOO_LARGE:
            self._read_with_care()
            self.learn(x, y, w)
        if outcome == UNREADY:
            self.layout.prepare_for(self.record.unready())
            outcome = self._run()
        if outcome == UPKEEP:
            self.upkeep()

    def _read_with_care(self) -> None:
        """The last line had an infinity, which is an error, or a long id that was rounded."""
        self.fields.check_finite()
        self.fields.expect_numbers(False)

    def _run(self) -> int:
        """Run the line last written."""
        chunks = self.fields.chunks
        if chunks is not self._loaded:
            if len(chunks) > len(self._chunks):
                self.make_room(len(chunks) // WORD_BYTES)
                self.single.chunks = np.zeros(len(chunks) // WORD_BYTES, np.uint32)
                self._chunks = self.single.chunks.data.cast("B")
            self._chunks[: len(chunks)] = self._loaded = chunks
        return self._run_single()

    def _run_single(self) -> int:
        """The first call compiles a faster one to take its place."""
        run = self._run_single = prepare(Driver.run, self.driver, self.single, 0, 1)  # type: ignore[method-assign]
        return int(run())

    # Between rows

    def make_room(self, words: int) -> None:
        """For the tokens of a row whose chunks are so long."""
        self.record.tokens.make_room(words, self.record.fields)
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
        self.single.rows, self.single.proba = self.fields.line, np.zeros((1, self.space.classes))
        self.proba = self.single.proba[0].data
        self.layout.settle()
        self.make_room(len(self.single.chunks))
        self.set_priors(self.given_priors)

    def upkeep(self) -> None:
        """The part of learning that is done in Python, after the row that made it due."""
        space, rows = self.space, self.space.rows
        if self.lineage.is_open:
            sample = space.sample
            values, label = sample.raw[space.cursor, : space.features], sample.label[space.cursor]
            tokens = self.record.tokens.token[: self.record.tokens.count]
            self.lineage.note(values, tokens, self.labels.live[label], self.record.fingerprint)
        if rows >= self.next_review:
            self.review()
        every = 1 if self.lineage.is_open else self.upkeep_every or LONGEST_WAIT
        space.next_upkeep = min(self.next_review, rows - rows % every + every)
        self.estimate.upkeep(space)
        self.driver.sets.waiting.upkeep()
        self.driver.transcript.make_room(self.record.tokens.room)

    def review(self) -> None:
        """Retire the fields that no longer earn their place, and admit the names that do."""
        rows = self.space.rows
        try:
            fields = self.admission.retired(self.record, self.fields.keeps_tokens)
            self.layout.retire(fields, retirement.gone_classes(self.space))
            if names := self.admission.promoted(self.fields, rows):
                self.layout.add(names)
            self.layout.plan()
        finally:
            self.follow_layout()
        self.admission.polled.clear()
        self.next_review = rows + min(rows, LONGEST_WAIT)

    # The whole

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
        twin = Model(self.density, self.prior_half_life)
        with self.lock:
            twin.restore(self.describe(), self.driver.arrays())
        return twin

    def __deepcopy__(self, memo: Any) -> Model:
        return self.copy()
