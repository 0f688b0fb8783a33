"""A bounded store of kernels that decides which to keep."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import FEATURES, Array, array, compiled
from streamkde.space import Row, RowStore, Space

CANDIDATES = 16  # slots looked at for each eviction
AGE_MEMORY = 4.0  # a kernel that absorbs a row takes on at least this part of its youth


class Kernels(RowStore):
    age: Array = array(np.float32, "room")  # in rows of the kernel's own class
    utility: Array = array(np.float32, "room")  # its part in telling contested rows apart
    correction: Array = array(np.float32, "room")  # how far the pool underrates its class there
    lines: Array = array(np.float32, "room", FEATURES)  # `warped` again, a kernel at a time
    cursor: int = 0

    @compiled
    def grow_older(self, label: int) -> None:
        own = np.int32(label)
        for slot in range(self.size):
            self.age[slot] += np.float32(self.label[slot] == own)

    @compiled
    def place(self, slot: int, row: Row, donor: int, utility: float, correction: float) -> None:
        """Make the row a kernel. Values that it lacks come from a `donor`, if there is one."""
        self.put(slot, row)
        self.age[slot], self.utility[slot], self.correction[slot] = 0, utility, correction
        for feature in range(row.space.features):
            if donor >= 0 and math.isnan(row.value[feature]):
                self.impute(slot, feature, donor)
        self._copy_line(slot, row.space)

    @compiled
    def _copy_line(self, slot: int, space: Space) -> None:
        for feature in range(space.features):
            self.lines[slot, feature] = self.warped[feature, slot]

    @compiled
    def follow_scale(self, space: Space) -> None:
        self.rescale(space)
        for feature in range(space.features):
            if space.scaling.moved[feature]:
                for slot in range(self.size):
                    self.lines[slot, feature] = self.warped[feature, slot]

    def pool_with(self, other: RowStore, chosen: Array) -> None:
        super().pool_with(other, chosen)
        self.lines[: self.size] = self.warped[:, : self.size].T

    @compiled
    def level(self, weight: float) -> None:
        """After a change of concept: past merit counts for nothing."""
        for slot in range(self.size):
            self.weight[slot], self.utility[slot] = weight, 0

    @compiled
    def absorb(self, slot: int, row: Row) -> None:
        """Move a kernel to the weighted mean of itself and the row."""
        self.weight[slot] += row.weight
        share = row.weight / self.weight[slot]
        self.age[slot] *= 1 - max(share, 1 / AGE_MEMORY)
        for number in range(row.space.numbers):
            feature = row.space.number[number]
            gap = row.raw[feature] - self.raw[slot, feature]
            if not math.isnan(gap):
                self.raw[slot, feature] += share * gap
                self.warped[feature, slot] += share * (
                    row.warped[feature] - self.warped[feature, slot]
                )
        self._copy_line(slot, row.space)

    @compiled
    def least_useful(self, space: Space, ageing: float) -> int:
        """Of the next few kernels whose classes can spare them, the one that is missed least."""
        chosen, least, seen = 0, math.inf, 0
        while seen < CANDIDATES or least == math.inf:
            slot = self.cursor = self.cursor + 1 if self.cursor + 1 < self.slots else 0
            seen += 1
            worth = self.utility[slot] / (1 + ageing * self.age[slot]) ** 2
            if worth < least and not space.is_protected(self, self.label[slot]):
                chosen, least = slot, worth
        return chosen

    @compiled
    def oldest_of_largest(self, space: Space, label: int) -> int:
        """The oldest kernel of the class that has most, or of `label` if it has about as many."""
        largest = label
        for other in range(space.classes):
            if self.held[other] > self.held[largest] + (largest == label and self.held[label] > 0):
                largest = other
        slots = self.slots
        oldest = 2**62
        for slot in range(slots):
            key = self.serial[slot] * slots + slot
            oldest = min(oldest, key if self.label[slot] == largest else 2**62)
        return oldest % slots
