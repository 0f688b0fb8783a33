"""Which rows have been learned before, judged by their values alone and never by their labels."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled
from streamkde.compiled.bits import LANES, matches
from streamkde.compiled.maths import short_hash
from streamkde.space import Row, Space

MOST_BUCKETS = 2**14  # a quarter of a million rows, in a megabyte
GROWTH = 4
SPARE = 4  # entries for each row while it can grow, so that no bucket overflows
MEMORY = 256  # rows of a class over which its share of new ones is averaged
OVERALL_MEMORY = 32
SECOND_PASS = 0.15  # a smaller share of new rows, and they may be repeats that were forgotten
MAJOR = 0.1  # of the stream: a class whose repeats can upset the balance of the new rows
TOLERANCE = 2.0  # how many times scarcer its new rows may be before the others' count less


class Repeats(State):
    buckets: int = 16
    entered: int = 0
    key: Array = array(np.uint32, "entries")  # in each bucket the latest comes first
    new_share: Array = array(np.float64, CLASSES, fill=1)
    overall_new_share: float = 1.0

    @property
    def entries(self) -> int:
        return self.buckets * LANES

    @compiled
    def holds(self, fingerprint: int) -> bool:
        key = short_hash(fingerprint, 0)
        return matches(self.key, (key * self.buckets >> 32) * LANES, key) != 0

    @compiled
    def learn(self, row: Row) -> None:
        space = row.space
        rate = 1 / min(space.class_rows[row.label], MEMORY)
        self.new_share[row.label] += rate * ((not row.is_repeat) - self.new_share[row.label])
        self.overall_new_share += ((not row.is_repeat) - self.overall_new_share) / OVERALL_MEMORY
        self._enter(short_hash(space.record.fingerprint, 0))
        if self.is_crowded():
            space.ask_for_upkeep(space.rows)

    @compiled
    def is_in_doubt(self, row: Row) -> bool:
        """Whether a row that seems new may well not be. Then it is unsafe to tune on."""
        return not (row.is_repeat or row.is_recalled) and self.overall_new_share < SECOND_PASS

    @compiled
    def balance(self, space: Space, label: int) -> float:
        """What a new row counts for in tuning.

        Where one class is mostly repeats, as after oversampling, the new rows are nearly all of
        the others. Counted in full, they would teach that a new row is never of that class.
        """
        least = 1.0
        for other in range(space.classes):
            if space.class_rows[other] > MAJOR * space.rows:
                least = min(least, self.new_share[other])
        return min(1.0, TOLERANCE * (least + 1e-3) / (self.new_share[label] + 1e-3))

    @compiled
    def _enter(self, key: int) -> None:
        first = (key * self.buckets >> 32) * LANES
        if not matches(self.key, first, key):
            for entry in range(first + LANES - 1, first, -1):
                self.key[entry] = self.key[entry - 1]
            self.key[first] = key
            self.entered += 1

    @compiled
    def is_crowded(self) -> bool:
        return self.buckets < MOST_BUCKETS and SPARE * self.entered > self.key.size

    @compiled
    def _enter_all(self, keys: Array) -> None:
        for entry in range(keys.size - 1, -1, -1):
            if keys[entry]:
                self._enter(keys[entry])

    def take_in(self, *others: Repeats) -> None:
        """Add the rows that others hold, and grow if that is due."""
        keys = np.concatenate([side.key for side in (self, *others)])
        rows = sum(side.entered for side in (self, *others))
        with self.atomically():
            while self.buckets < MOST_BUCKETS and SPARE * rows > self.entries:
                self.buckets *= GROWTH
            self.allocate()
        self.key[:], self.entered = 0, 0
        self._enter_all(keys)
