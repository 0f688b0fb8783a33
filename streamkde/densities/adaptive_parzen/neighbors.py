"""The nearest few kernels to a row, picked without a branch on any distance."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import FEATURES, Array, State, array, compiled, scratch
from streamkde.densities.shared.search import FAR, LANES
from streamkde.space import Row, RowStore

MOST_SLOTS = 2**16  # a slot's number shares 32 bits with its distance
NO_KEY = 0x7F000000


class Neighbors(State):
    """Slots `LANES` apart share a lane, and only the nearest of each lane can be picked.

    That is exact for a small store. In a large one it swaps a few of the farther neighbours for
    the next in line, and never the nearest.
    """

    wanted: int = 0
    mask: int = 0  # the bits of a slot's number

    found: int = scratch(0)
    slot: Array = scratch(array(np.uint32, LANES + 1))  # the nearest comes first
    label: Array = scratch(array(np.uint32, "wanted"))
    distance: Array = scratch(array(np.float32, "wanted"))
    gap: Array = scratch(array(np.float32, FEATURES, "wanted"))  # a category's is 0 or 1
    key: Array = scratch(array(np.int32, LANES))

    def __init__(self, slots: int, wanted: int) -> None:
        super().__init__(wanted=wanted, mask=2 ** (max(slots, LANES) - 1).bit_length() - 1)

    @compiled
    def pick(self, store: RowStore, distance: Array) -> None:
        """Positive floats sort as their bits do, so the lowest bits can carry the slot along."""
        key, mask, lanes = self.key, np.int32(self.mask), self.key.size
        blocks = (store.size + lanes - 1) // lanes
        for slot in range(store.size, blocks * lanes):
            distance[slot] = FAR
        for lane in range(lanes):
            key[lane] = NO_KEY
        for block in range(blocks):
            first = block * lanes
            stretch = distance[first:]
            for lane in range(lanes):
                bits = np.float32(stretch[lane]).view(np.int32)
                key[lane] = min(key[lane], np.int32((bits & ~mask) | np.int32(first + lane)))

        self.found = min(self.wanted, store.size)
        least, bound = self._bounds(min(lanes, store.size))
        self.slot[0], count = least & mask, 1
        for lane in range(lanes):
            self.slot[np.uint64(count)] = key[lane] & mask
            count += (least < key[lane]) & (key[lane] <= bound)
        for index in range(self.found):
            self.label[index] = store.label[self.slot[index]]
            self.distance[index] = distance[self.slot[index]]

    @compiled
    def _bounds(self, lanes: int) -> tuple[int, int]:
        """The least key, and by bisection a bound with `found` keys at or below it."""
        least, most = np.int32(NO_KEY), np.int32(0)
        for lane in range(lanes):
            least, most = min(least, self.key[lane]), max(most, self.key[lane])
        low, bound, count = np.int64(least), np.int64(most), lanes
        high = bound
        while count != self.found:
            bound, tally = (low + high) >> 1, np.int32(0)
            for lane in range(lanes):
                tally = np.int32(tally + (self.key[lane] <= np.int32(bound)))
            count = int(tally)
            low, high = (bound + 1, high) if count < self.found else (low, bound)
        return int(least), int(bound)

    @compiled
    def nearest_of(self, label: int) -> int:
        """The slot of the nearest neighbour of a class, or -1."""
        nearest, least = -1, FAR
        for index in range(self.found):
            if (self.label[index] == label) & (self.distance[index] < least):
                nearest, least = int(self.slot[index]), self.distance[index]
        return nearest

    @compiled
    def measure_gaps(self, store: RowStore, row: Row) -> None:
        for feature in range(row.space.features):
            stored, gap, value = store.warped[feature], self.gap[feature], row.warped[feature]
            if not row.active[feature]:
                continue
            for index in range(self.found):
                gap[index] = stored[self.slot[index]] - value
            if row.space.scaling.is_category[feature]:
                for index in range(self.found):
                    gap[index] = np.float32(gap[index] != 0)
