"""Small trees of cells, as arrays."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, ROWS, Array, State, array, compiled
from streamkde.compiled.maths import chance
from streamkde.space import Space

NODES = 512
NEITHER = 2  # the side for a missing value at a cut that was made without any: go no further
BAG_SHARE = 0.9  # of the sample, for each tree


class Forest(State):
    """A node's children are `left` and `left + 1`. A leaf has `left` 0."""

    trees: int = 0
    feature: Array = array(np.uint32, "trees", "nodes", holds=FEATURES)
    cut: Array = array(np.float32, "trees", "nodes")  # a warped value, or a category's code
    missing_side: Array = array(np.uint8, "trees", "nodes")
    left: Array = array(np.uint16, "trees", "nodes")
    weight: Array = array(np.float32, "trees", "nodes", CLASSES)
    grown_at: Array = array(np.int64, "trees")

    @property
    def nodes(self) -> int:
        return min(NODES, self.size_of(ROWS) // 2)

    @compiled
    def side(self, tree: int, node: int, value: float, is_category: bool) -> int:
        """0 for left, 1 for right, or `NEITHER`."""
        if math.isnan(value):
            return self.missing_side[tree, node]
        cut = self.cut[tree, node]
        return 1 if (value > cut) | (is_category & (value < cut)) else 0

    @compiled
    def has_seen(self, tree: int, serial: int) -> bool:
        """Whether a row of the sample was in the bag that a tree was grown from, or came later."""
        in_bag = chance(serial, self.grown_at[tree] * self.trees + tree) < BAG_SHARE
        return in_bag | (serial >= self.grown_at[tree])

    @compiled
    def rescale(self, space: Space) -> None:
        scaling = space.scaling
        for tree in range(self.trees):
            for node in range(self.left.shape[1]):
                feature = self.feature[tree, node]
                is_moved = self.left[tree, node] > 0 and scaling.moved[feature]
                if is_moved and not scaling.is_category[feature]:
                    self.cut[tree, node] = scaling.reproject(feature, self.cut[tree, node])

    def reorder(self, axis: str, order: Array) -> None:
        if axis == FEATURES:  # a cut on a feature that is dropped becomes a leaf
            self.left = np.where(np.isin(self.feature, order), self.left, 0)
        super().reorder(axis, order)
