"""A robust, running scale for each numeric feature, so that users need no scaler.

    standard = (x - median) / s        warped = 2 asinh(standard / 2)

s is 1.25 times the mean absolute deviation (the standard deviation, for normal data), with each
deviation capped so that one wild value cannot move it. The warp is nearly linear within two s and
logarithmic beyond. A feature that has never varied has s = 0 and is left out of every density.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import FEATURES, Array, State, array, compiled, helper, scratch
from streamkde.compiled.maths import clip, log, select

FARTHEST = 1e15  # in units of s; its square still fits a float32
SMALLEST_SCALE = 1e-100  # so that its square is not zero
DEVIATION_CAP = 3.0  # times the median of the non-zero deviations
MEDIAN_ROWS = 256  # a median of this many values is steady enough
TOLERANCE = 0.1  # a smaller change of scale is not worth projecting the stores again
FENCE = 12.0  # in units of s; a value beyond it is wild until another one joins it


@helper
def warp(standard: float) -> float:
    half = abs(standard) / 2
    return math.copysign(2 * log(half + math.sqrt(1 + half * half)), standard)


@helper
def thinned_median(values: Array, size: int, spare: Array) -> float:
    step = 1 + (size - 1) // MEDIAN_ROWS
    count = size // step
    for index in range(count):
        spare[index] = values[index * step]
    return select(spare, count, count // 2)


class Scaling(State):
    is_category: Array = array(np.bool_, FEATURES)
    is_sparse: Array = array(np.bool_, FEATURES)  # absent stands for zero
    center: Array = array(np.float64, FEATURES)
    scale: Array = array(np.float64, FEATURES)
    low: Array = array(np.float64, FEATURES)  # the fences
    high: Array = array(np.float64, FEATURES)

    # What the latest rescale changed, for the estimators to follow.
    moved: Array = scratch(array(np.bool_, FEATURES))
    old_center: Array = scratch(array(np.float64, FEATURES))
    old_scale: Array = scratch(array(np.float64, FEATURES))
    spare: Array = scratch(array(np.float64, MEDIAN_ROWS))

    @compiled
    def fill(self, feature: int, raw: float) -> float:
        """The value that a raw one stands for."""
        return 0.0 if math.isnan(raw) & self.is_sparse[feature] else raw

    @compiled
    def standardize(self, feature: int, value: float) -> float:
        scale = self.scale[feature]
        standard = (value - self.center[feature]) / scale
        return clip(standard, -FARTHEST, FARTHEST) if scale > 0 else 0.0

    @compiled
    def project(self, feature: int, value: float) -> float:
        """The warped value. A category's code, and the NaN of a missing value, pass through."""
        warped = warp(self.standardize(feature, value))
        return value if self.is_category[feature] | math.isnan(value) else warped

    @compiled
    def reproject(self, feature: int, warped: float) -> float:
        """Where a point that was warped before the latest rescale lies now."""
        standard = 2 * math.sinh(warped / 2)
        return self.project(feature, self.old_center[feature] + self.old_scale[feature] * standard)

    @compiled
    def is_wild(self, feature: int, value: float) -> bool:
        return (value < self.low[feature]) | (value > self.high[feature])

    @compiled
    def estimate(self, feature: int, values: Array, size: int, afresh: bool) -> None:
        """Take a feature's scale and fences from the first `size` values, which are overwritten."""
        center = thinned_median(values, size, self.spare)
        below, above = self._runners_up(values, size)
        varied = 0
        for index in range(size):
            values[varied] = abs(values[index] - center)
            varied += values[varied] > 0
        scale = self.scale[feature]
        if varied:
            cap = DEVIATION_CAP * thinned_median(values, varied, self.spare)
            total = 0.0
            for index in range(varied):
                total += min(values[index], cap)
            scale = max(1.25 * total / math.sqrt(varied * size), SMALLEST_SCALE)

        low = center - max(FENCE * scale, 2 * (center - below))
        high = center + max(FENCE * scale, 2 * (above - center))
        self.low[feature] = low if afresh else min(low, self.low[feature])
        self.high[feature] = high if afresh else max(high, self.high[feature])
        shift = max(abs(center - self.center[feature]), abs(scale - self.scale[feature]))
        if shift > TOLERANCE * scale:
            self.center[feature], self.scale[feature] = center, scale
            self.moved[feature] = True

    @compiled
    def _runners_up(self, values: Array, size: int) -> tuple[float, float]:
        """The second smallest value and the second largest."""
        smallest = below = math.inf
        largest = above = -math.inf
        for index in range(size):
            value = values[index]
            below, smallest = min(below, max(smallest, value)), min(smallest, value)
            above, largest = max(above, min(largest, value)), max(largest, value)
        return below, above
