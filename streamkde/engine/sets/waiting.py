"""A sample of the predictions that wait for their labels, however long those take.

A row's fingerprint picks its slot. A slot that is taken stays so until the label comes or seems
lost, so the longer the delay, the smaller the sample.
"""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled
from streamkde.compiled.maths import short_hash
from streamkde.space import Row

RATES = 8  # of misses, that are followed at once
FIRST_SLOTS, MOST_SLOTS = 8, 1024
SHORTEST_WAIT = 4096  # predictions, before a label is given up
USUAL_SILENCE = 16
DELAY_MEMORY = 0.99


class Waiting(State):
    slots: int = FIRST_SLOTS
    has_overflowed: bool = False
    fingerprint: Array = array(np.int64, "slots")
    asked_at: Array = array(np.int64, "slots")  # which prediction it was, from 1; 0 for a free slot
    proba: Array = array(np.float64, "slots", CLASSES)

    # What its sets were made from: the corrections, and how many labelled predictions.
    correction: Array = array(np.float32, "slots", RATES)
    known: Array = array(np.int64, "slots")

    asked: int = 0
    silence: int = 0  # predictions and labels since a label last found its prediction
    delay: float = 0.0  # about the longest wait or silence that there has lately been

    @compiled
    def _slot_of(self, fingerprint: int) -> int:
        return short_hash(fingerprint, 0) * self.slots >> 32

    @compiled
    def keep(self, row: Row, proba: Array, correction: Array, known: int) -> None:
        space, fingerprint = row.space, row.space.record.fingerprint
        slot = self._slot_of(fingerprint)
        asked_at = self.asked_at[slot]
        if asked_at and asked_at == self.asked and self.fingerprint[slot] == fingerprint:
            return
        self.asked += 1
        self.silence += 1
        patience = max(SHORTEST_WAIT, 4 * self.delay, self.silence / 2)
        if asked_at and self.asked - asked_at < patience:
            if not self.has_overflowed:
                self.has_overflowed = True
                space.ask_for_upkeep(space.rows)
            return
        self.fingerprint[slot], self.asked_at[slot] = fingerprint, self.asked
        self.known[slot] = known
        for label in range(space.classes):
            self.proba[slot, label] = proba[label]
        for index in range(RATES):
            self.correction[slot, index] = correction[index]

    @compiled
    def claim(self, row: Row) -> int:
        """Note a label, and free the slot of its row's prediction. Returns that slot, or -1."""
        fingerprint = row.space.record.fingerprint
        slot = self._slot_of(fingerprint)
        if not self.asked_at[slot] or self.fingerprint[slot] != fingerprint:
            self.silence += 1
            return -1
        waited = max(self.asked - self.asked_at[slot], self.silence)
        self.delay = max(float(waited), self.delay * DELAY_MEMORY)
        self.asked_at[slot] = self.silence = 0
        return slot

    def is_answered(self) -> bool:
        """Whether labels still find their predictions as they used to."""
        return self.silence <= 2 * self.delay + USUAL_SILENCE

    def upkeep(self) -> None:
        if self.has_overflowed and self.slots < MOST_SLOTS:
            with self.atomically():
                self.slots = MOST_SLOTS
                self.allocate()
            self.asked_at[:] = 0
