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

    found: int = scratch(0)
    least: float = scratch(0.0)  # of their distances
    slot: Array = scratch(array(np.uint32, LANES + 1))
    label: Array = scratch(array(np.uint32, "wanted"))
    distance: Array = scratch(array(np.float32, "wanted"))
    gap: Array = scratch(array(np.float32, "wanted", FEATURES))  # a category's is 0 or 1
    key: Array = scratch(array(np.int32, LANES))

    @compiled
    def pick(self, store: RowStore, distance: Array) -> None:
        """Positive floats sort as their bits do, so the lowest bits can carry the slot along."""
        key, lanes, mask = self.key, self.key.size, np.int32(LANES - 1)
        while mask < store.size - 1:
            mask = np.int32(2 * mask + 1)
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
        bound, count = self._bound(min(lanes, store.size)), 0
        for lane in range(lanes):
            self.slot[np.uint64(count)] = key[lane] & mask
            count += key[lane] <= bound
        for index in range(self.found):
            self.label[index] = store.label[self.slot[index]]
            self.distance[index] = distance[self.slot[index]]

    @compiled
    def _bound(self, lanes: int) -> int:
        """By bisection, a bound with `found` keys at or below it."""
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
        return int(bound)

    @compiled
    def nearest_of(self, label: int) -> tuple[int, bool]:
        """The slot of the nearest neighbour of a class, or -1, and whether none is nearer."""
        nearest, least = -1, FAR
        for index in range(self.found):
            if (self.label[index] == label) & (self.distance[index] < least):
                nearest, least = int(self.slot[index]), self.distance[index]
        return nearest, bool(least <= self.least)

    @compiled
    def mean_distance(self) -> float:
        total = 0.0
        for index in range(self.found):
            total += self.distance[index]
        return total / max(self.found, 1)

    @compiled
    def measure_gaps(self, lines: Array, row: Row, unsearched: Array) -> None:
        """Fill `gap`, and add to `distance` by the sharpness that the search left out."""
        features, is_category = row.space.features, row.space.scaling.is_category
        for index in range(self.found):
            line, gap, total = lines[self.slot[index]], self.gap[index], np.float32(0)
            for feature in range(features):
                apart = line[feature] - row.warped[feature]
                apart = np.float32(apart != 0) if is_category[feature] else apart
                apart = gap[feature] = apart if row.active[feature] else np.float32(0)
                total += unsearched[feature] * apart * apart
            self.distance[index] += total
        least = FAR
        for index in range(self.found):
            least = min(least, self.distance[index])
        self.least = float(least) if self.found else 0.0
