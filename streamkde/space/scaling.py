"""A robust, running scale for each numeric feature, so that users need no scaler.

    standard = (x - median) / s

s is 1.25 times the mean absolute deviation (the standard deviation, for normal data), with each
deviation capped so that one wild value cannot move it. Most estimators then warp the
standard value (warp.py). A feature that has never varied has s = 0, and is left out of every
density.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import FEATURES, Array, State, array, compiled, helper, rows_up_to, scratch
from streamkde.compiled.maths import clip, select
from streamkde.space import warp

FARTHEST = 1e15  # in units of s; its square still fits a float32
SMALLEST_SCALE = 1e-100  # so that its square is not zero
DEVIATION_CAP = 3.0  # times the median of the non-zero deviations
MEDIAN_ROWS = 256  # a median of this many values is steady enough
SKEW_ROWS = 64  # with fewer values, deciles say little
TOLERANCE = 0.1  # a smaller change of scale is not worth projecting the stores again
FENCE = 12.0  # in units of s; a value beyond it is wild until another one joins it


@helper
def thin(values: Array, size: int, spare: Array) -> int:
    """Copy evenly spaced values to `spare`, and return how many."""
    step = 1 + (size - 1) // MEDIAN_ROWS
    for index in range(size // step):
        spare[index] = values[index * step]
    return size // step


@helper
def standardize(value: float, center: float, scale: float) -> float:
    return clip((value - center) / scale, -FARTHEST, FARTHEST) if scale > 0 else 0.0


class Scaling(State):
    room = rows_up_to(MEDIAN_ROWS)

    is_category: Array = array(np.bool_, FEATURES)
    is_sparse: Array = array(np.bool_, FEATURES)  # absent stands for zero
    center: Array = array(np.float64, FEATURES)
    scale: Array = array(np.float64, FEATURES)
    shape: Array = array(np.float64, FEATURES, warp.SHAPE_SIZE)
    low: Array = array(np.float64, FEATURES)  # the fences
    high: Array = array(np.float64, FEATURES)

    # What the latest rescale changed, for the estimators to follow.
    moved: Array = scratch(array(np.bool_, FEATURES))
    old_center: Array = scratch(array(np.float64, FEATURES))
    old_scale: Array = scratch(array(np.float64, FEATURES))
    old_shape: Array = scratch(array(np.float64, FEATURES, warp.SHAPE_SIZE))
    spare: Array = scratch(array(np.float64, "room"))

    @compiled
    def fill(self, feature: int, raw: float) -> float:
        """The value that a raw one stands for."""
        return 0.0 if math.isnan(raw) & self.is_sparse[feature] else raw

    @compiled
    def standardize(self, feature: int, value: float) -> float:
        return standardize(value, self.center[feature], self.scale[feature])

    @compiled
    def project(self, feature: int, value: float) -> float:
        """The warped value. A category's code, and the NaN of a missing value, pass through."""
        warped = warp.warp(self.shape[feature], self.standardize(feature, value))
        return value if self.is_category[feature] | math.isnan(value) else warped

    @compiled
    def project_all(self, feature: int, values: Array, is_linear: bool) -> None:
        """The same in place or, if `is_linear`, only as far as standard values."""
        center, scale = self.center[feature], self.scale[feature]
        shape = warp.unpacked(self.shape[feature], 0)
        if self.is_category[feature] and not is_linear:
            return
        for index in range(values.size):
            standard = standardize(values[index], center, scale)
            projected = standard if is_linear else warp.warp(shape, standard)
            values[index] = values[index] if math.isnan(values[index]) else projected

    @compiled
    def reproject(self, feature: int, warped: float) -> float:
        """Where a point that was warped before the latest rescale lies now."""
        standard = warp.unwarp(self.old_shape[feature], warped)
        return self.project(feature, self.old_center[feature] + self.old_scale[feature] * standard)

    @compiled
    def remember(self, feature: int) -> None:
        """Keep a feature's scale as the old one, before it is changed."""
        self.old_center[feature] = self.center[feature]
        self.old_scale[feature] = self.scale[feature]
        for entry in range(warp.SHAPE_SIZE):
            self.old_shape[feature, entry] = self.shape[feature, entry]
        self.moved[feature] = False

    @compiled
    def is_wild(self, feature: int, value: float) -> bool:
        return (value < self.low[feature]) | (value > self.high[feature])

    @compiled
    def estimate(self, feature: int, values: Array, size: int, afresh: bool) -> None:
        """Take a feature's scale and fences from the first `size` values, which are overwritten."""
        spare, count = self.spare, thin(values, size, self.spare)
        center = select(spare, count, count // 2)
        down = center - select(spare, count, count // 10)
        up = select(spare, count, count - 1 - count // 10) - center
        below, above = self._runners_up(values, size)
        if size < SKEW_ROWS or min(down, up) >= min(center - below, above - center):
            down = up  # a decile that is also an extreme is a heap of equal values, not a skew
        varied = 0
        for index in range(size):
            values[varied] = abs(values[index] - center)
            varied += values[varied] > 0
        scale = self.scale[feature]
        if varied:
            count = thin(values, varied, spare)
            cap = DEVIATION_CAP * select(spare, count, count // 2)
            total = 0.0
            for index in range(varied):
                total += min(values[index], cap)
            scale = max(1.25 * total / math.sqrt(varied * size), SMALLEST_SCALE)

        low = center - max(FENCE * scale, 2 * (center - below))
        high = center + max(FENCE * scale, 2 * (above - center))
        self.low[feature] = low if afresh else min(low, self.low[feature])
        self.high[feature] = high if afresh else max(high, self.high[feature])
        shift = max(abs(center - self.center[feature]), abs(scale - self.scale[feature]))
        has_shifted = shift > TOLERANCE * scale
        if warp.fit(self.shape[feature], down / scale, up / scale, has_shifted):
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
