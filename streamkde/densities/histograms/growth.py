"""Grows one tree of cells, breadth first, on a random part of the sample."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import Array, State, array, compiled, part, rows_up_to, scratch
from streamkde.densities.histograms.cuts import WINDOW, Cutter
from streamkde.densities.histograms.forest import NODES, Forest
from streamkde.space import Space

PARENT_PULL = 0.5  # rows' worth of the parent's class shares in each cell


class Grower(State):
    room, nodes = rows_up_to(WINDOW), Forest.nodes

    cutter: Cutter = part()
    bag: Array = scratch(array(np.uint32, "room"))  # each node's slots lie together
    spare: Array = scratch(array(np.uint32, "room"))
    start: Array = scratch(array(np.int32, "nodes"))
    stop: Array = scratch(array(np.int32, "nodes"))
    parent: Array = scratch(array(np.int32, "nodes"))

    def __init__(self) -> None:
        super().__init__(cutter=Cutter())

    @compiled
    def grow(self, forest: Forest, tree: int, space: Space, since: int) -> None:
        """Replace a tree with one grown on the rows whose serial number is `since` or more."""
        sample, cutter, size = space.sample, self.cutter, 0
        forest.grown_at[tree] = space.rows
        for slot in range(sample.size):
            self.bag[size] = slot
            size += (sample.serial[slot] >= since) & forest.has_seen(tree, sample.serial[slot])
        self.start[0], self.stop[0] = 0, size
        node, used, seed = 0, 1, (space.rows * forest.trees + tree) * NODES
        while node < used:
            cell = self.bag[self.start[node] : self.stop[node]]
            self._weigh(forest, tree, node, space, cell)
            forest.left[tree, node] = 0
            if used + 2 <= self.start.size and cutter.choose(space, cell, seed + node):
                forest.left[tree, node], forest.feature[tree, node] = used, cutter.feature
                forest.cut[tree, node] = cutter.cut
                forest.missing_side[tree, node] = cutter.missing_side
                middle = self.start[node] + self._partition(forest, tree, node, space, cell)
                self.start[used], self.stop[used] = self.start[node], middle
                self.start[used + 1], self.stop[used + 1] = middle, self.stop[node]
                self.parent[used] = self.parent[used + 1] = node
                used += 2
            node += 1
        for node in range(used, self.start.size):
            forest.left[tree, node] = 0

    @compiled
    def _weigh(self, forest: Forest, tree: int, node: int, space: Space, cell: Array) -> None:
        """Set a node's class weights: its rows', and a little of its parent's."""
        sample, weight = space.sample, forest.weight[tree, node]
        parent = forest.weight[tree, self.parent[node]]
        total = 0.0
        for label in range(space.classes):
            total += parent[label] if node else 1.0
        pull = PARENT_PULL * space.mean_weight() / total
        for label in range(space.classes):
            weight[label] = pull * (parent[label] if node else 1.0)
        for index in range(cell.size):
            weight[np.uint32(sample.label[cell[index]])] += np.float32(sample.weight[cell[index]])

    @compiled
    def _partition(self, forest: Forest, tree: int, node: int, space: Space, cell: Array) -> int:
        """Move the slots that go left to the front, and return how many they are."""
        feature = forest.feature[tree, node]
        stored, is_category = space.sample.warped[feature], space.scaling.is_category[feature]
        left = right = 0
        for index in range(cell.size):
            slot = cell[index]
            side = forest.side(tree, node, stored[slot], is_category)
            cell[np.uint64(left)] = self.spare[np.uint64(right)] = slot
            left += 1 - side
            right += side
        rest = cell[left:]
        for index in range(right):
            rest[index] = self.spare[index]
        return left
