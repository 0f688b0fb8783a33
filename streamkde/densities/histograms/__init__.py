"""Averaged histograms on cells that the data choose.

    p_i f_i(x) / f(x) = mean over the trees of the share of class i in the cell that holds x

The classes share the cells, so their volumes cancel, and f(x) is taken to be a broad product
density: the estimate classifies, and does not integrate to one. Cells follow every row, and one
tree after another is grown again from the latest rows (growth.py).
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, Array, array, compiled, part, scratch
from streamkde.compiled.maths import fill, log
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.histograms.cuts import WINDOW
from streamkde.densities.histograms.forest import NEITHER, Forest
from streamkde.densities.histograms.growth import Grower
from streamkde.densities.shared import settings
from streamkde.densities.shared.forgetting import ChangeAlarm
from streamkde.space import Row, Space

# Every tree is grown again within so many turnovers of the rows held: while they are still
# gathering, once the window is full, and while a sorted stream brings class after class.
YOUNG_RENEWAL, FULL_RENEWAL, SORTED_RENEWAL = 0.5, 4.0, 0.15
STRAY_SHARE = 0.02  # spread over all classes, so that none is ruled out
KEPT_ROWS = 32  # after a change of concept


class Histograms(Density):
    """Class counts in the cells of small trees. It catches rule-like interactions.

    Parameters
    ----------
    trees
        How many partitions to average.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Histograms())
    >>> for size in list(range(10)) * 10:
    ...     model.learn_one({"size": size}, "medium" if 3 < size < 7 else "other")
    >>> model.predict_one({"size": 5})
    'medium'
    """

    sample_rows = WINDOW

    def __init__(self, trees: int = 16) -> None:
        settings.check_count("trees", trees)
        self.trees = trees

    def views(self) -> Mapping[str, View]:
        return {"Histograms": View(0.4)}

    def build(self, is_pooled: bool) -> Estimate:
        forest = Forest(trees=self.trees)
        return HistogramEstimate(
            is_pooled=is_pooled, forest=forest, grower=Grower(), alarm=ChangeAlarm()
        )


class HistogramEstimate(Estimate):
    forest: Forest = part()
    grower: Grower = part()
    alarm: ChangeAlarm = part()
    since: int = 0  # rows before this one belong to an earlier concept
    last_growth: int = 4
    turn: int = 0
    leaf: Array = scratch(array(np.uint32, "trees"))
    moving: Array = scratch(array(np.uint32, "trees"))  # those that have not reached it yet
    reached: Array = scratch(array(np.uint32, "trees"))  # the node of each of those
    share: Array = scratch(array(np.float64, CLASSES))

    @property
    def trees(self) -> int:
        return self.forest.trees

    @compiled
    def _descend(self, row: Row) -> None:
        """Find the row's leaf in every tree, a level at a time so that the trees overlap."""
        forest, is_category = self.forest, row.space.scaling.is_category
        moving, reached = self.moving, self.reached
        count = self.leaf.size * (row.space.features > 0)
        for tree in range(self.leaf.size):
            self.leaf[tree], reached[tree], moving[tree] = 0, 0, tree
        while count:
            count, before = 0, count
            for index in range(before):
                tree = moving[np.uint64(count)] = moving[index]
                node = self.leaf[tree] = reached[index]
                feature, left = forest.feature[tree, node], forest.left[tree, node]
                side = forest.side(tree, node, row.warped[feature], is_category[feature])
                if side != NEITHER:
                    reached[np.uint64(count)] = left + side
                    count += left > 0

    @compiled
    def score(self, row: Row) -> None:
        self._descend(row)
        space, forest = row.space, self.forest
        classes, voters = space.classes, 1e-9
        fill(self.share, 0)
        for tree in range(forest.trees):
            if row.is_recalled and forest.has_seen(tree, row.serial):
                continue
            weight, total = forest.weight[tree, self.leaf[tree]], np.float32(1e-30)
            for label in range(classes):
                total += weight[label]
            for label in range(classes):
                self.share[label] += weight[label] / total
            voters += 1
        for label in range(classes):
            self.share[label] = self.share[label] / voters + STRAY_SHARE * space.spread(
                label, self.is_pooled
            )
            level = 2 * row.log_slope - space.log_share[label]
            row.scores[self.first_view, label] = log(self.share[label]) + level

    @compiled
    def tune(self, row: Row) -> None:
        if self.alarm.rings(row, -log(self.share[row.label])):
            self.since = row.serial - KEPT_ROWS

    @compiled
    def learn(self, row: Row) -> None:
        space, forest = row.space, self.forest
        for tree in range(forest.trees):
            forest.weight[tree, self.leaf[tree], row.label] += row.weight
        held = min(space.rows - self.since, WINDOW)
        renewal = YOUNG_RENEWAL if held < WINDOW else FULL_RENEWAL
        renewal = SORTED_RENEWAL if row.in_long_run else renewal
        if space.rows - self.last_growth >= max(2, renewal * held / forest.trees):
            self._regrow(space)

    @compiled
    def _regrow(self, space: Space) -> None:
        keeps_all = space.is_sorted and self.turn % 2 == 0  # the past may not be over
        since = self.since if space.rows - self.since < WINDOW and not keeps_all else 0
        self.grower.grow(self.forest, self.turn, space, since)
        self.turn, self.last_growth = (self.turn + 1) % self.forest.trees, space.rows

    @compiled
    def rescale(self, row: Row) -> None:
        self.forest.rescale(row.space)

    def merge(self, other: HistogramEstimate, space: Space) -> None:
        self.since = 0
        for _ in range(self.trees):
            self._regrow(space)
