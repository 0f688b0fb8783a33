"""Class weights for the values of categorical features, in a table of fixed size.

A value hashes to a short run of entries, and takes the least used one if it is new. So frequent
values stay, and an id that never comes again costs nothing.
"""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, LEVELS, Array, State, array, compiled
from streamkde.compiled.maths import chance
from streamkde.space import Row

RUN = 8  # entries that a value may live in
WEAR = 0.99  # each eviction ages the survivors, or values that have gone would stay for ever


class Levels(State):
    feature: Array = array(np.int32, LEVELS, holds=FEATURES)
    code: Array = array(np.int32, LEVELS, fill=-1)
    use: Array = array(np.float32, LEVELS)
    weight: Array = array(np.float64, CLASSES, LEVELS)

    @compiled
    def find(self, feature: int, code: int, claim: bool) -> int:
        """A value's entry. One that has none gets -1, unless it may `claim` one."""
        first = int(chance(feature, code) * (self.code.size - RUN))
        for entry in range(first, first + RUN):
            if (self.code[entry] == code) & (self.feature[entry] == feature):
                return entry
        if not claim:
            return -1
        spare = first
        for entry in range(first, first + RUN):
            spare = entry if self.use[entry] < self.use[spare] else spare
        for entry in range(first, first + RUN):
            self.use[entry] *= WEAR
        self.feature[spare], self.code[spare], self.use[spare] = feature, code, 0
        self.weight[:, spare] = 0
        return spare

    @compiled
    def measure(self, row: Row, mass: Array) -> None:
        """Write each class's weight at the row's categories to `mass[label, feature]`."""
        space = row.space
        if space.numbers < space.features:
            for feature in range(space.features):
                if space.scaling.is_category[feature] and row.active[feature]:
                    entry = self.find(feature, int(row.value[feature]), False)
                    for label in range(space.classes):
                        mass[label, feature] = self.weight[label, entry] if entry >= 0 else 0.0

    @compiled
    def learn(self, row: Row) -> None:
        space = row.space
        if space.numbers < space.features:
            for feature in range(space.features):
                if space.scaling.is_category[feature] and row.active[feature]:
                    entry = self.find(feature, int(row.value[feature]), True)
                    self.use[entry] += 1
                    self.weight[row.label, entry] += row.weight

    @compiled
    def fade(self, label: int, factor: float) -> None:
        for entry in range(self.code.size):
            self.weight[label, entry] *= factor

    @compiled
    def rescale(self, row: Row) -> None:
        for entry in range(self.code.size):
            if self.code[entry] >= 0 and row.space.forgotten[self.feature[entry]]:
                self.code[entry], self.use[entry] = -1, 0

    @compiled
    def merge(self, other: Levels) -> None:
        """Add another table's values."""
        for theirs in range(other.code.size):
            if other.code[theirs] >= 0:
                entry = self.find(other.feature[theirs], other.code[theirs], True)
                self.use[entry] += other.use[theirs]
                for label in range(self.weight.shape[0]):
                    self.weight[label, entry] += other.weight[label, theirs]

    def reorder(self, axis: str, order: Array) -> None:
        """A value's entry depends on the number of its feature, so all are entered afresh."""
        if axis == FEATURES:
            self.code = np.where(np.isin(self.feature, order), self.code, -1)
        super().reorder(axis, order)
        if axis == FEATURES and (self.code >= 0).any():
            before = Levels()
            before.copy_from(self)
            self.code, self.use = np.full_like(self.code, -1), np.zeros_like(self.use)
            self.merge(before)
