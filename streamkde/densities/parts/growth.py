"""Grows one tree of cells on a random part of the sample, splitting by Gini's impurity."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, State, array, compiled, flat, scratch
from streamkde.compiled.maths import chance
from streamkde.space import Space

NODES = 512
BINS = 16  # candidate cuts per feature; the last bin holds missing values
FEATURE_SHARE = 0.5
SMALLEST_CELL = 2  # rows
SMALLEST_GAIN = 0.5
PARENT_PULL = 1.0  # rows' worth of the parent's class shares in each cell
BAG_SHARE = 0.63
JUDGES = 100000  # rows that a cut is judged on


class Forest(State):
    """Trees as arrays. A node's children are `left` and `left + 1`; a leaf has `left` 0."""

    trees: int = 0
    feature: Array = array(np.int32, "trees", NODES, holds=FEATURES)
    cut: Array = array(np.float32, "trees", NODES)  # a warped value, or a category's code
    missing_side: Array = array(np.int8, "trees", NODES)
    left: Array = array(np.int16, "trees", NODES)
    weight: Array = array(np.float32, "trees", NODES, CLASSES)
    grown_at: Array = array(np.int64, "trees")

    @compiled
    def side(self, tree: int, node: int, value: float, is_category: bool) -> int:
        cut = self.cut[tree, node]
        side = value != cut if is_category else value >= cut
        return self.missing_side[tree, node] if math.isnan(value) else side

    @compiled
    def has_seen(self, tree: int, serial: int) -> bool:
        """Whether a row of the sample was in the bag that a tree was grown from, or came later."""
        in_bag = chance(serial, self.grown_at[tree] * self.trees + tree) < BAG_SHARE
        return in_bag | (serial >= self.grown_at[tree])


class Grower(State):
    slots: int = 0
    bag: Array = scratch(array(np.int32, "slots"))
    spare: Array = scratch(array(np.int32, "slots"))
    values: Array = scratch(array(np.float32, "slots"))
    bins: Array = scratch(array(np.int32, "slots"))
    kinds: Array = scratch(array(np.int32, "slots"))
    start: Array = scratch(array(np.int32, NODES))
    stop: Array = scratch(array(np.int32, NODES))
    parent: Array = scratch(array(np.int32, NODES))
    kind_of: Array = scratch(array(np.int32, CLASSES))
    count: Array = scratch(array(np.float32, CLASSES))
    histogram: Array = scratch(array(np.int32, CLASSES, BINS))
    below: Array = scratch(array(np.float32, 3, BINS))
    codes: Array = scratch(array(np.float32, BINS))
    draws: int = scratch(0)
    best: float = scratch(0.0)

    @compiled
    def grow(self, forest: Forest, tree: int, space: Space, since: int) -> None:
        sample = space.sample
        forest.grown_at[tree] = space.rows
        self.draws = (space.rows * forest.trees + tree) << 24
        size = 0
        for slot in range(sample.size):
            self.bag[size] = slot
            size += (sample.serial[slot] >= since) & forest.has_seen(tree, sample.serial[slot])
        self.start[0], self.stop[0] = 0, size
        node, used = 0, 1
        while node < used:
            self._weigh(forest, tree, node, space)
            forest.left[tree, node] = 0
            if used + 2 <= NODES and self._choose_cut(forest, tree, node, space):
                middle = self._partition(forest, tree, node, space)
                forest.left[tree, node] = used
                self.start[used], self.stop[used] = self.start[node], middle
                self.start[used + 1], self.stop[used + 1] = middle, self.stop[node]
                self.parent[used] = self.parent[used + 1] = node
                used += 2
            node += 1

    @compiled
    def _draw(self) -> float:
        self.draws += 1
        return chance(self.draws, 0)

    @compiled
    def _weigh(self, forest: Forest, tree: int, node: int, space: Space) -> None:
        """Set a node's class weights: its rows', and a little of its parent's."""
        sample, weight = space.sample, forest.weight[tree, node]
        parent = forest.weight[tree, self.parent[node]]
        total = 0.0
        for label in range(space.classes):
            total += parent[label] if node else 1.0
        pull = PARENT_PULL * space.total_weight / space.rows / total
        for label in range(space.classes):
            weight[label] = pull * (parent[label] if node else 1.0)
        for slot in self.bag[self.start[node] : self.stop[node]]:
            weight[sample.label[slot]] += sample.weight[slot]

    @compiled
    def _choose_cut(self, forest: Forest, tree: int, node: int, space: Space) -> bool:
        sample = space.sample
        bag = self.bag[self.start[node] : self.stop[node]]
        if bag.size < 2 * SMALLEST_CELL:
            return False
        step = 1 + (bag.size - 1) // JUDGES
        size = bag.size // step
        self.kind_of[:] = -1
        kinds = 0
        for index in range(size):
            slot = self.spare[index] = bag[index * step]
            label = sample.label[slot]
            if self.kind_of[label] < 0:
                self.kind_of[label], self.count[kinds] = kinds, 0
                kinds += 1
            self.kinds[index] = self.kind_of[label]
            self.count[self.kind_of[label]] += 1
        if kinds == 1:
            return False
        purity = 0.0
        for kind in range(kinds):
            purity += self.count[kind] ** 2 / size
        self.best = purity + SMALLEST_GAIN
        found = False
        for feature in range(space.features):
            if space.features <= 2 or self._draw() < FEATURE_SHARE:
                found |= self._try(forest, tree, node, space, feature, size, kinds)
        return found

    @compiled
    def _try(
        self,
        forest: Forest,
        tree: int,
        node: int,
        space: Space,
        feature: int,
        size: int,
        kinds: int,
    ) -> bool:
        stored, is_category = space.sample.warped[feature], space.scaling.is_category[feature]
        values = self.values
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for index in range(size):
            value = values[index] = stored[np.uint32(self.spare[index])]
            low = value if value < low else low
            high = value if value > high else high
        if not high > low:
            return False
        per_unit = np.float32((BINS - 2) / (high - low))
        origin = np.float32(low - self._draw() / per_unit)
        if is_category:
            self._bin_categories(size)
        else:
            for index in range(size):
                place = (values[index] - origin) * per_unit
                self.bins[index] = np.int32(place if place < BINS - 1 else np.float32(BINS - 1))
        histogram = flat(self.histogram[:kinds])
        histogram[:] = 0
        for index in range(size):
            histogram[np.uint32(self.kinds[index] * BINS + self.bins[index])] += 1
        missing = 0
        for kind in range(kinds):
            missing += self.histogram[kind, BINS - 1]
        found = False
        for missing_side in range(1, -1 if missing else 0, -1):
            rows, left, right = self.below[0], self.below[1], self.below[2]
            flat(self.below)[:] = 0
            for kind in range(kinds):
                carried = np.float32(self.histogram[kind, BINS - 1] * (1 - missing_side))
                below, count = carried, self.count[kind]
                for bin in range(BINS - 1):
                    below = (carried if is_category else below) + np.float32(
                        self.histogram[kind, bin]
                    )
                    rows[bin] += below
                    left[bin] += below * below
                    right[bin] += (count - below) ** 2
            for bin in range(BINS - 1):
                others = np.float32(size) - rows[bin]
                purity = left[bin] / rows[bin] + right[bin] / others
                if min(rows[bin], others) >= SMALLEST_CELL and purity > self.best:
                    self.best, found = purity, True
                    forest.feature[tree, node] = feature
                    cut = origin + (bin + 1) / per_unit
                    forest.cut[tree, node] = self.codes[bin] if is_category else cut
                    forest.missing_side[tree, node] = (
                        missing_side if missing else others > rows[bin]
                    )
        return found

    @compiled
    def _bin_categories(self, size: int) -> None:
        """Give a bin each to the first codes met. Rarer ones count as missing."""
        self.codes[:] = -1
        used = 0
        for index in range(size):
            value, bin = self.values[index], 0
            while bin < used and self.codes[bin] != value:
                bin += 1
            if math.isnan(value):
                bin = BINS - 1
            elif bin == used and used < BINS - 1:
                self.codes[bin] = value
                used += 1
            self.bins[index] = bin

    @compiled
    def _partition(self, forest: Forest, tree: int, node: int, space: Space) -> int:
        feature = forest.feature[tree, node]
        stored, is_category = space.sample.warped[feature], space.scaling.is_category[feature]
        middle, others = self.start[node], 0
        for slot in self.bag[self.start[node] : self.stop[node]]:
            side = forest.side(tree, node, stored[slot], is_category)
            self.bag[middle] = self.spare[others] = slot
            middle += 1 - side
            others += side
        for index in range(others):
            self.bag[middle + index] = self.spare[index]
        return middle
