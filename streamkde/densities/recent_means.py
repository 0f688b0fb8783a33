"""A Student density around the mean of each class's last few rows, for classes that move fast."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, array, compiled, scratch
from streamkde.compiled.maths import clip, log
from streamkde.densities.base import Density, Estimate, View
from streamkde.space import Row, Space
from streamkde.space.row import BOUND

MEMORY = 8  # rows, over all classes
DEGREES_OF_FREEDOM = 10.0
SMALLEST_VARIANCE = np.float32(1e-4)


class RecentMeans(Density):
    """Follows the numeric features of each class's latest rows. It is meant for a pool."""

    def views(self) -> Mapping[str, View]:
        return {"Recent means": View(0.0, is_recent=True)}

    def build(self, is_pooled: bool) -> Estimate:
        return RecentEstimate(is_pooled=is_pooled)


class RecentEstimate(Estimate):
    mean: Array = array(np.float32, CLASSES, FEATURES)
    variance: Array = array(np.float32, FEATURES, fill=1)
    precision: Array = scratch(array(np.float32, FEATURES))  # 0 where there is no number

    @compiled
    def score(self, row: Row) -> None:
        space, scores = row.space, row.scores[self.first_view]
        for feature in range(space.features):
            used = row.active[feature] & ~space.scaling.is_category[feature]
            self.precision[feature] = np.float32(used) / (
                self.variance[feature] + SMALLEST_VARIANCE
            )
        for label in range(space.classes):
            mean, distance = self.mean[label], np.float32(0)
            for feature in range(space.features):
                distance += self.precision[feature] * (row.bounded[feature] - mean[feature]) ** 2
            scores[label] = distance
        power = (DEGREES_OF_FREEDOM + space.numbers) / 2
        for label in range(space.classes):
            scores[label] = -power * log(1 + scores[label] / DEGREES_OF_FREEDOM)

    @compiled
    def learn(self, row: Row) -> None:
        space, mean = row.space, self.mean[row.label]
        rows = space.class_rows[row.label]
        rate = np.float32(1 / min(rows, max(1.0, MEMORY / space.classes)))
        variance_rate = np.float32(1 / min(space.rows, 2 * MEMORY) if rows > 1 else 0.0)
        for feature in range(space.features):
            used = np.float32(self.precision[feature] > 0)
            gap = row.bounded[feature] - mean[feature]
            mean[feature] += used * rate * gap
            self.variance[feature] += used * variance_rate * (gap * gap - self.variance[feature])

    @compiled
    def rescale(self, row: Row) -> None:
        space = row.space
        for number in range(space.numbers):
            feature = space.number[number]
            if space.scaling.moved[feature]:
                for label in range(space.classes):
                    mean = space.scaling.reproject(feature, self.mean[label, feature])
                    self.mean[label, feature] = clip(mean, -BOUND, BOUND)

    def merge(self, other: RecentEstimate, space: Space) -> None:
        self.mean = np.where(self.mean.any(axis=1, keepdims=True), self.mean, other.mean)
