"""One-dimensional densities of each feature in each class, pulled toward the feature's overall one.

    f_ij(x) = (m_ij(x) + a f_j(x)) / (N_ij + a)

m_ij is the class's weight at x: a count for a category, a kernel or series sum for a number. Alone
a = 1, so that f_ij integrates to one. In a pool a = 1 / 2 f_j(x): half a row at every x, which
keeps a value seen once from deciding.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import (
    CLASSES,
    FEATURES,
    Array,
    Group,
    State,
    array,
    compiled,
    flat,
    part,
    scratch,
)
from streamkde.compiled.maths import fill, log
from streamkde.densities.shared.levels import Levels
from streamkde.space import Row

STRAY_WEIGHT = 0.05  # the weight of rows that is expected where none has been seen
OVERWHELMING = 1e100  # a pull that leaves nothing of a class's own weight


class Marginals(State):
    """Marginals of the categorical features and, if given a source for them, of the numeric ones.

    A source has the methods of `Levels`, and measures numbers per unit of `row.warped`.
    """

    is_pooled: bool = False
    has_numbers: bool = False
    sources: Group = part()
    weight: Array = array(np.float64, CLASSES, FEATURES)
    covered: Array = scratch(array(np.bool_, FEATURES))
    overall: Array = scratch(array(np.float64, FEATURES))
    pull: Array = scratch(array(np.float64, FEATURES))
    total: Array = scratch(array(np.float64, FEATURES))
    log_density: Array = scratch(array(np.float64, CLASSES, FEATURES))  # 0 where not covered

    def __init__(self, is_pooled: bool, numbers: State | None = None) -> None:
        sources = {"levels": Levels()} | ({} if numbers is None else {"numbers": numbers})
        has_numbers = numbers is not None
        super().__init__(is_pooled=is_pooled, has_numbers=has_numbers, sources=Group(sources))

    @compiled
    def _cover(self, row: Row) -> None:
        has_numbers, is_category = self.has_numbers, row.space.scaling.is_category
        for feature in range(row.space.features):
            self.covered[feature] = row.active[feature] & (has_numbers | is_category[feature])

    @compiled
    def score(self, row: Row) -> None:
        """Fill `log_density`."""
        features, classes = row.space.features, row.space.classes
        mass, is_pooled = self.log_density, self.is_pooled
        one = min(1.0, row.space.mean_weight())  # a row's worth, whatever the weights' unit
        stray = 0.5 * one * is_pooled
        self._cover(row)
        fill(flat(mass[:classes]), 0)
        self.sources.measure(row, mass)
        for feature in range(features):
            self.overall[feature] = self.total[feature] = 0.0
        for label in range(classes):
            for feature in range(features):
                self.overall[feature] += mass[label, feature]
                self.total[feature] += self.weight[label, feature]
        for feature in range(features):
            # Where no class has any weight, all get the same density.
            seen, total, covered = self.overall[feature], self.total[feature], self.covered[feature]
            overall = (seen + stray) / (total + 2 * stray)
            pull = stray / overall if is_pooled else one
            same = STRAY_WEIGHT * one / (total + one) if covered else 1.0
            is_same = (seen <= 0) | ~covered
            self.pull[feature] = OVERWHELMING if is_same else pull
            self.overall[feature] = OVERWHELMING * same if is_same else pull * overall
        for label in range(classes):
            for feature in range(features):
                weight = self.weight[label, feature] + self.pull[feature]
                mass[label, feature] = (mass[label, feature] + self.overall[feature]) / weight
        densities = flat(mass[:classes])
        for index in range(densities.size):
            densities[index] = log(densities[index])

    @compiled
    def add_to(self, row: Row, view: int) -> None:
        """Multiply a view by the product of the marginals."""
        space = row.space
        if self.has_numbers or space.numbers < space.features:
            self.score(row)
            for label in range(space.classes):
                for feature in range(space.features):
                    row.scores[view, label] += self.log_density[label, feature]

    @compiled
    def learn(self, row: Row) -> None:
        self.sources.learn(row)
        label, weight = row.label, row.weight
        for feature in range(row.space.features):
            self.weight[label, feature] += 0.0 if math.isnan(row.value[feature]) else weight

    @compiled
    def fade(self, label: int, factor: float) -> None:
        if factor < 1:
            self.sources.fade(label, factor)
            for feature in range(self.weight.shape[1]):
                self.weight[label, feature] *= factor

    @compiled
    def rescale(self, row: Row) -> None:
        self.sources.rescale(row)
        for feature in range(row.space.features):
            if row.space.forgotten[feature]:
                self.weight[:, feature] = 0

    def merge(self, other: Marginals) -> None:
        self.weight += other.weight
        for name, source in self.sources.parts().items():
            source.merge(other.sources.parts()[name])  # type: ignore[attr-defined]
