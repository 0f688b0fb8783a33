"""Weighted squared distances from a row to every stored row."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import FEATURES, Array, State, array, compiled, scratch
from streamkde.space import RowStore, Space

LANES = 128  # `distance` is padded to a multiple of this, for neighbors.py
FAR = np.float32(1e30)


class Search(State):
    slots: int = 0
    distance: Array = scratch(array(np.float32, "padded"))
    queue: Array = scratch(array(np.int64, FEATURES))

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
        for position in range(queued - queued % 4, queued):
            feature = self.queue[position]
            stored, value, cost = store.warped[feature], point[feature], sharpness[feature]
            for slot in range(size):
                distance[slot] += cost * (stored[slot] - value) ** 2
