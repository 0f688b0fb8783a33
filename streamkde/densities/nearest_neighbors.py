"""The nearest-neighbour estimate of Loftsgaarden and Quesenberry (1965).

    f_i(x) = (k - 1) / (N_i V_i(x))

V_i(x) is the volume of the smallest ball around x that holds k rows of class i, with each feature
measured in its standard deviations within classes. The estimate does not integrate to one, and the
Bayes rule does not need it to.

Rows count by their weights, ties on the ball's edge are inside it, and k = 1 counts half a row.
Categories multiply in as in naive Bayes.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import Array, compiled, helper, part
from streamkde.compiled.maths import exp, log
from streamkde.densities.base import Density, Estimate
from streamkde.densities.shared import settings
from streamkde.densities.shared.marginals import Marginals
from streamkde.densities.shared.points import GROW_EVERY, Points, bits, log_ball
from streamkde.densities.shared.spreads import Spreads
from streamkde.space import Row, Space

SMALLEST_RADIUS = 1e-4  # so that repeated values have a finite density
GROWTH = 1 / 3  # k is the rows stored per class to this power; a larger k flattens the posterior
SMALL_CLASS_POWER = 0.7  # a class of n rows uses at most n^this, so that its ball stays local


class NearestNeighbors(Density):
    """A density from the distance to each class's k-th nearest row. It adapts to thin regions.

    Parameters
    ----------
    k
        How many rows of a class the ball holds. By default it grows with the rows stored.
    max_points
        How many of the latest rows to keep, with some for every class. `None` keeps all.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(NearestNeighbors())
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    def __init__(self, k: int | None = None, max_points: int | None = 12_000) -> None:
        settings.check_optional_count("k", k)
        settings.check_optional_count("max_points", max_points, least=2)
        self.k = k
        self.max_points = max_points
        self.upkeep_every = 0 if max_points else GROW_EVERY

    def build(self, is_pooled: bool) -> Estimate:
        return NeighborsEstimate(
            is_pooled=is_pooled,
            k=self.k or 0,
            points=LatestPoints(self.max_points),
            spreads=Spreads(),
            categories=Marginals(is_pooled),
        )


@helper
def kth_smallest(values: Array, k: int) -> np.float32:
    """By bisection on a bound, each step a count without branches."""
    low, high = np.int32(2**31 - 1), np.int32(0)
    for index in range(values.size):
        low, high = min(low, bits(values[index])), max(high, bits(values[index]))
    while low < high:
        middle, count = np.int32(low + (high - low) // 2), np.int32(0)
        for index in range(values.size):
            count = np.int32(count + (bits(values[index]) <= middle))
        high = middle if count >= k else high
        low = np.int32(middle + 1) if count <= k else low
    largest = np.int32(0)
    for index in range(values.size):
        key = bits(values[index])
        largest = max(largest, key if key <= high else np.int32(0))
    return np.int32(largest).view(np.float32)


class LatestPoints(Points):
    @compiled
    def shed(self, space: Space) -> None:
        """Drop the oldest row of the most crowded class."""
        label = self.most_crowded(space)
        first, held = self.first(label), self.held[label]
        serial, oldest = self.serial[first:], 2**62
        for index in range(held):
            oldest = min(oldest, serial[index] * held + index)
        self.remove(first + oldest % held, space.classes)


class NeighborsEstimate(Estimate):
    k: int = 0  # 0 to let it grow
    points: LatestPoints = part()
    spreads: Spreads = part()
    categories: Marginals = part()

    @compiled
    def score(self, row: Row) -> None:
        space, points = row.space, self.points
        dimensions, log_unit = points.measure_row(row, self.spreads.sharpness)

        usual = exp(GROWTH * log(points.size / space.classes))
        first, level = 0, log_unit - log_ball(dimensions)
        for label in range(space.classes):
            held, score = points.held[label], 0.0
            if held and dimensions:
                k = self.k or math.ceil(min(usual, exp(SMALL_CLASS_POWER * log(held))) - 1e-6)
                score = level + self._log_density(first, first + held, k, dimensions)
            row.scores[self.first_view, label] = score
            first += held
        self.categories.add_to(row, self.first_view)

    @compiled
    def _log_density(self, first: int, stop: int, k: int, dimensions: int) -> float:
        """Of one class's run of slots, per unit ball."""
        distance, weight = self.points.search.distance[first:stop], self.points.weight[first:stop]
        edge = np.float32(max(float(kth_smallest(distance, k)), SMALLEST_RADIUS**2))
        count, inside, total = 0, 0.0, 0.0
        for index in range(distance.size):
            is_inside = distance[index] <= edge
            count += is_inside
            inside += weight[index] * is_inside
            total += weight[index]
        return log(inside / total * max(count - 1, 0.5) / count) - dimensions / 2 * log(float(edge))

    @compiled
    def learn(self, row: Row) -> None:
        self.points.add(row)
        if self.points.size == self.points.slots:
            self.points.shed(row.space)
        self.relearn(row)

    @compiled
    def relearn(self, row: Row) -> None:
        self.spreads.learn(row)
        self.spreads.refresh(row.space)
        self.categories.learn(row)

    @compiled
    def rescale(self, row: Row) -> None:
        self.points.rescale(row.space)
        self.spreads.rescale(row)
        self.spreads.refresh(row.space)
        self.categories.rescale(row)

    def upkeep(self, space: Space) -> None:
        self.points.make_room()

    def merge(self, other: NeighborsEstimate, space: Space) -> None:
        self.points.join(other.points)
        self.points.shed_excess(space)
        self.spreads.merge(other.spreads)
        self.spreads.refresh(space)
        self.categories.merge(other.categories)
