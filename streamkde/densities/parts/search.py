"""Weighted squared distances from a row to every stored row, and the nearest few of them."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import FEATURES, Array, State, array, compiled, helper, scratch
from streamkde.space import RowStore, Space

LANES = 128  # slots this far apart share a lane, and only a lane's nearest is a candidate
COARSE = 32
FAR = np.float32(1e30)


@helper
def count_below(keys: Array, size: int, key: int) -> np.int32:
    count = np.int32(0)
    for index in range(size):
        count = np.int32(count + (keys[index] < key))
    return count


class Search(State):
    slots: int = 0
    mask: int = 0  # the bits of a slot's number
    wanted: int = 0
    distance: Array = scratch(array(np.float32, "padded"))
    found: int = scratch(0)
    nearest: Array = scratch(array(np.int64, LANES))  # slots, nearest first

    queue: Array = scratch(array(np.int64, FEATURES))
    best: Array = scratch(array(np.int32, LANES))
    coarse: Array = scratch(array(np.int32, COARSE))
    candidate: Array = scratch(array(np.int32, LANES))

    def __init__(self, slots: int, wanted: int) -> None:
        mask = 2 ** (max(slots, LANES) - 1).bit_length() - 1
        super().__init__(slots=slots, wanted=wanted, mask=mask)

    @property
    def padded(self) -> int:
        return -(-self.slots // LANES) * LANES

    @compiled
    def measure(self, store: RowStore, space: Space, point: Array, sharpness: Array) -> None:
        """Add sum_j sharpness_j (z_j - z'_j)^2 to `distance`. A mismatch of categories counts 1."""
        size, distance, queued = store.size, self.distance, 0
        for feature in range(space.features):
            if sharpness[feature] == 0:
                continue
            if space.scaling.is_category[feature]:
                stored, code, cost = store.warped[feature], point[feature], sharpness[feature]
                for slot in range(size):
                    distance[slot] += cost if stored[slot] != code else np.float32(0)
            else:
                self.queue[queued] = feature
                queued += 1
        for start in range(0, queued - 3, 4):  # four features a pass, to save loads and stores
            a, b = self.queue[start], self.queue[start + 1]
            c, d = self.queue[start + 2], self.queue[start + 3]
            at_a, at_b, at_c, at_d = point[a], point[b], point[c], point[d]
            by_a, by_b, by_c, by_d = sharpness[a], sharpness[b], sharpness[c], sharpness[d]
            of_a, of_b = store.warped[a], store.warped[b]
            of_c, of_d = store.warped[c], store.warped[d]
            for slot in range(size):
                first = by_a * (of_a[slot] - at_a) ** 2 + by_b * (of_b[slot] - at_b) ** 2
                second = by_c * (of_c[slot] - at_c) ** 2 + by_d * (of_d[slot] - at_d) ** 2
                distance[slot] += first + second
        for feature in self.queue[queued - queued % 4 : queued]:
            stored, value, cost = store.warped[feature], point[feature], sharpness[feature]
            for slot in range(size):
                distance[slot] += cost * (stored[slot] - value) ** 2

    @compiled
    def select(self, size: int) -> None:
        """Fill `nearest` with the nearest of the lanes' nearest, without a branch on distance.

        Positive floats sort as their bits do, so the lowest bits can carry the slot along.
        """
        lanes, coarse = self.best.size, self.coarse.size
        blocks = (size + lanes - 1) // lanes
        for slot in range(size, blocks * lanes):
            self.distance[slot] = FAR
        mask = np.int32(self.mask)
        for lane in range(lanes):
            self.best[lane] = np.int32(0x7F000000)
        for block in range(blocks):
            distance, first = self.distance[block * lanes :], np.int32(block * lanes)
            for lane in range(lanes):
                bits = np.float32(distance[lane]).view(np.int32)
                key = np.int32((bits & ~mask) | np.int32(first + lane))
                self.best[lane] = min(self.best[lane], key)

        for lane in range(coarse):
            left = min(self.best[lane], self.best[lane + COARSE])
            right = min(self.best[lane + 2 * COARSE], self.best[lane + 3 * COARSE])
            self.coarse[lane] = min(left, right)
        wanted = min(self.wanted, size)
        bound = np.int32(0)
        for lane in range(coarse):
            key = self.coarse[lane]
            bound = max(bound, key if count_below(self.coarse, coarse, key) < wanted else bound)
        count = 0
        for lane in range(lanes):
            self.candidate[count] = self.best[lane]
            count += self.best[lane] <= bound
        for index in range(count, coarse):
            self.candidate[index] = np.int32(0x7F000000)
        for index in range(count):
            key = self.candidate[index]
            self.nearest[count_below(self.candidate, max(count, coarse), key)] = key & mask
        self.found = wanted
