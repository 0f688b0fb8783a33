"""A Student density around the mean of each class's last few rows, for classes that move fast."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, array, compiled
from streamkde.compiled.maths import LOG_TWO_PI, clip, log
from streamkde.densities.base import Density, Estimate
from streamkde.space import Row, Space

MEMORY = 16  # rows, over all classes
DEGREES_OF_FREEDOM = 10.0
SMALLEST_VARIANCE = 1e-4
WARPED_LIMIT = 12.0


class RecentMeans(Density):
    """Follows each class's latest rows. It is meant for a pool, and ignores categories."""

    def first_weights(self) -> Mapping[str, float]:
        return {"Recent means": 0.0}

    def build(self, is_pooled: bool) -> Estimate:
        return RecentEstimate(is_pooled=is_pooled)


class RecentEstimate(Estimate):
    mean: Array = array(np.float32, CLASSES, FEATURES)  # warped
    variance: Array = array(np.float32, FEATURES, fill=1)

    @compiled
    def score(self, row: Row) -> None:
        space = row.space
        dimensions, level = 0, row.log_slope
        for feature in range(space.features):
            used = row.active[feature] & ~space.scaling.is_category[feature]
            dimensions += used
            level -= (log(self.variance[feature] + SMALLEST_VARIANCE) + LOG_TWO_PI) / 2 * used
        for label in range(space.classes):
            distance = 0.0
            for feature in range(space.features):
                used = row.active[feature] & ~space.scaling.is_category[feature]
                gap = (
                    clip(row.warped[feature], -WARPED_LIMIT, WARPED_LIMIT)
                    - self.mean[label, feature]
                )
                distance += gap * gap / (self.variance[feature] + SMALLEST_VARIANCE) if used else 0
            student = (DEGREES_OF_FREEDOM + dimensions) * log(1 + distance / DEGREES_OF_FREEDOM)
            row.scores[self.first_view, label] = level - student / 2

    @compiled
    def learn(self, row: Row) -> None:
        space, label = row.space, row.label
        rows = space.class_rows[label]
        rate = 1 / min(rows, max(2.0, MEMORY / space.classes))
        variance_rate = 1 / min(space.rows, 2 * MEMORY) if rows > 1 else 0.0
        for feature in range(space.features):
            used = row.active[feature] & ~space.scaling.is_category[feature]
            gap = clip(row.warped[feature], -WARPED_LIMIT, WARPED_LIMIT) - self.mean[label, feature]
            if used:
                self.mean[label, feature] += rate * gap
                self.variance[feature] += variance_rate * (gap * gap - self.variance[feature])

    @compiled
    def rescale(self, row: Row) -> None:
        space = row.space
        for feature in space.number[: space.numbers]:
            for label in range(space.classes if space.scaling.moved[feature] else 0):
                mean = space.scaling.reproject(feature, self.mean[label, feature])
                self.mean[label, feature] = clip(mean, -WARPED_LIMIT, WARPED_LIMIT)

    def merge(self, other: RecentEstimate, space: Space) -> None:
        self.mean = np.where(self.mean.any(axis=1, keepdims=True), self.mean, other.mean)
