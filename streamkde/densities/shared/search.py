"""Weighted squared distances from a row to every stored row."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamkde.compiled import FEATURES, ROWS, Array, State, array, compiled, helper, scratch
from streamkde.space import RowStore, Space

LANES = 128  # `distance` is padded to a multiple of this, for neighbors.py
FAR = np.float32(1e30)
LARGEST = np.finfo(np.float32).max


class Search(State):
    slots: int = 0
    distance: Array = scratch(array(np.float32, "padded"))
    queue: Array = scratch(array(np.int64, FEATURES))

    @property
    def padded(self) -> int:
        return -(-min(self.slots, self.size_of(ROWS)) // LANES) * LANES

    @compiled
    def measure(self, store: RowStore, space: Space, point: Array, sharpness: Array) -> None:
        """Add sum_j sharpness_j (z_j - z'_j)^2 to `distance`. A mismatch of categories counts 1."""
        queue, queued = self.queue, 0
        for feature in range(space.features):
            queue[np.uint64(queued)] = feature
            queued += sharpness[feature] != 0
        distance = self.distance[: store.size]
        for start in range(0, queued, 4):  # four features a pass, to save loads and stores
            of_a, at_a, by_a, cap_a = self._term(store, space, point, sharpness, start, queued)
            of_b, at_b, by_b, cap_b = self._term(store, space, point, sharpness, start + 1, queued)
            of_c, at_c, by_c, cap_c = self._term(store, space, point, sharpness, start + 2, queued)
            of_d, at_d, by_d, cap_d = self._term(store, space, point, sharpness, start + 3, queued)
            for slot in range(distance.size):
                a, b = _square(of_a[slot] - at_a, cap_a), _square(of_b[slot] - at_b, cap_b)
                c, d = _square(of_c[slot] - at_c, cap_c), _square(of_d[slot] - at_d, cap_d)
                distance[slot] += by_a * a + by_b * b + by_c * c + by_d * d

    @compiled
    def _term(
        self, store: RowStore, space: Space, point: Array, sharpness: Array, turn: int, queued: int
    ) -> tuple[Array, Any, Any, Any]:
        """A feature's stored values, own value, sharpness and cap. Past the queue, it is idle."""
        feature = self.queue[min(turn, queued - 1)]
        cap = np.float32(1) if space.scaling.is_category[feature] else LARGEST
        by = sharpness[feature] if turn < queued else np.float32(0)
        return store.warped[feature], point[feature], by, cap


@helper
def _square(gap: Any, cap: Any) -> Any:
    """Codes are whole numbers, so any two that differ reach a cap of 1."""
    return gap * gap if gap * gap < cap else cap
