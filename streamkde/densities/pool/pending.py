"""The latest predictions, which wait for their labels, and whether labels keep up with them.

A label *keeps up* if its row's prediction is still here. The pool can then tune on the very votes
that the prediction had. The weights that come of that are trusted while nearly all labels keep up,
in every class, and no more predictions have been made since the last label than is usual.
"""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, VIEWS, Array, State, array, compiled
from streamkde.densities.pool.calibrator import TERMS
from streamkde.space import Row

FEWEST_SLOTS, USUAL_SLOTS, MOST_SLOTS = 8, 128, 512
USUAL_BYTES, MOST_BYTES = 1_000_000, 8_000_000  # for the votes; the second only for USUAL_SLOTS
MEMORY = 16  # labels over which shares of late ones are averaged
KEEPING_UP = 0.8  # of all labels
LATE_CLASS = 0.5  # of a class's labels: with more of them late, the others would mislead
PATIENCE_MEMORY = 0.9
SAME_ROW = 0.05  # a smaller distance, in warped units a feature, is what a running scaler does
EARNED, ALWAYS, NEVER = range(3)  # when recent rows are trusted
POLICIES = {None: EARNED, True: ALWAYS, False: NEVER}


def check_policy(trust_recent: object) -> None:
    if trust_recent is not None and not isinstance(trust_recent, bool):
        raise ValueError(f"trust_recent must be True, False or None, not {trust_recent!r}")


class Pending(State):
    policy: int = EARNED
    is_roomy: bool = False  # at first it holds a few predictions only, which prompt labels need
    has_overflowed: bool = False
    asked: int = 0  # predictions so far, without immediate repeats
    cursor: int = 0
    fingerprint: Array = array(np.int64, "slots")
    number: Array = array(np.int64, "slots")  # which prediction it was, from 1; 0 for a free slot
    classes: Array = array(np.int64, "slots")
    is_repeat: Array = array(np.bool_, "slots")
    votes: Array = array(np.float32, "slots", CLASSES, VIEWS)
    terms: Array = array(np.float32, "slots", CLASSES, TERMS)

    # The last prediction's row.
    last_fingerprint: int = 0
    last_outline: int = 0
    last_values: Array = array(np.float32, FEATURES)

    labels: int = 0
    waiting: int = 0  # predictions since the last label
    patience: float = 0.0  # about the most of those that there have lately been
    on_time: float = 0.0  # the share of labels that have kept up
    lateness: Array = array(np.float64, CLASSES)  # the share that have not, while others did
    is_earned: bool = False
    is_paused: bool = False

    @property
    def slots(self) -> int:
        each = max(4 * self.size_of(CLASSES) * self.size_of(VIEWS), 1)
        roomy = min(max(USUAL_BYTES // each, min(USUAL_SLOTS, MOST_BYTES // each)), MOST_SLOTS)
        return max(roomy if self.is_roomy else 0, FEWEST_SLOTS)

    @compiled
    def is_trusted(self, fingerprint: int) -> bool:
        """Whether a prediction for a row may lean on the latest rows."""
        if self.policy != EARNED:
            return self.policy == ALWAYS
        waiting = self.waiting + (not self._is_last(fingerprint))
        return self.is_earned and not self.is_paused and waiting <= self.patience

    @compiled
    def _is_last(self, fingerprint: int) -> bool:
        return self.waiting > 0 and fingerprint == self.last_fingerprint

    @compiled
    def keep(self, row: Row, votes: Array, terms: Array) -> None:
        """Note a prediction."""
        space, record = row.space, row.space.record
        if self.policy == NEVER or self._is_last(record.fingerprint):
            return
        self.asked += 1
        self.waiting = min(self.waiting + 1, MOST_SLOTS + 1)
        slot = self.cursor = self.cursor + 1 if self.cursor + 1 < self.number.size else 0
        if self.number[slot] and not self.has_overflowed:
            self.has_overflowed = True
            space.ask_for_upkeep(space.rows)
        self.number[slot], self.fingerprint[slot] = self.asked, record.fingerprint
        self.classes[slot], self.is_repeat[slot] = space.classes, row.is_repeat
        for label in range(space.classes):
            for term in range(TERMS):
                self.terms[slot, label, term] = terms[label, term]
            mine, theirs = self.votes[slot, label], votes[label]
            for view in range(theirs.size):
                mine[view] = theirs[view]
        self.last_fingerprint, self.last_outline = record.fingerprint, record.outline
        for feature in range(space.features):
            self.last_values[feature] = row.bounded[feature]

    @compiled
    def claim(self, row: Row) -> int:
        """Note a label, and free the slot of its row's prediction. Returns that slot, or -1."""
        slot = self._find(row) if self.asked else -1
        if slot >= 0:
            self.number[slot] = 0
        if self.waiting:
            waited = min(self.waiting, self.number.size)
            self.patience = max(float(waited), self.patience * PATIENCE_MEMORY)
        self.labels += 1
        self.waiting, self.is_paused = 0, False
        self.on_time += ((slot >= 0) - self.on_time) / min(self.labels, MEMORY)
        if slot >= 0 or self.on_time > KEEPING_UP:
            self.lateness[row.label] += ((slot < 0) - self.lateness[row.label]) / MEMORY
        latest = 0.0
        for label in range(row.space.classes):
            latest = max(latest, self.lateness[label])
        self.is_earned = self.on_time > KEEPING_UP and latest < LATE_CLASS and not row.in_long_run
        return slot

    @compiled
    def _find(self, row: Row) -> int:
        """The oldest prediction for an equal row or, failing that, the last if it is nearly so."""
        record, slots = row.space.record, self.number.size
        fingerprint, oldest = record.fingerprint, 2**62
        for slot in range(slots):
            is_equal = (self.fingerprint[slot] == fingerprint) & (self.number[slot] > 0)
            oldest = min(oldest, self.number[slot] * MOST_SLOTS + slot if is_equal else 2**62)
        if oldest < 2**62:
            return oldest % MOST_SLOTS
        if self.cursor >= slots or not self.number[self.cursor]:
            return -1
        squares = 0.0
        for feature in range(row.space.features):
            squares += (self.last_values[feature] - row.bounded[feature]) ** 2
        is_near = squares <= SAME_ROW**2 * row.space.numbers
        return self.cursor if is_near and record.outline == self.last_outline else -1

    def would_trust(self) -> bool:
        """The same for the last row predicted or, after a label, for the next."""
        return bool(self.is_trusted(self.last_fingerprint))

    def is_idle(self) -> bool:
        """Whether few labels have lately found their predictions."""
        return self.on_time < 1 - KEEPING_UP

    def expect(self, predictions: int) -> None:
        """So many are about to be made at once. All or none of them trust the latest rows."""
        self.is_paused |= self.waiting + predictions > self.patience

    def upkeep(self) -> None:
        if self.has_overflowed and not self.is_roomy:
            with self.atomically():
                self.is_roomy = True
                self.allocate()

    def reorder(self, axis: str, order: Array) -> None:
        if axis == CLASSES:
            self.number = np.zeros_like(self.number)
        super().reorder(axis, order)

    def clear(self) -> None:
        """Forget every prediction, and the trust that they earned."""
        self.number[:] = 0
        self.on_time, self.is_earned = 0.0, False
