"""The bandwidths of a Parzen estimate: a number, the normal-reference rule, or the rule tuned.

    h_ij = (4 / (d + 2))^(1 / (d + 4)) n_i^(-1 / (d + 4)) r_i s_j

s_j is feature j's standard deviation within classes, and r_i says how much wider than that class i
is. For one feature this is 1.06 s n^(-1/5), with the class's own s. Cross-validation multiplies s_j
and r_i by bounded factors, which take AdaGrad steps on the log-loss of rows not yet learned.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import (
    CLASSES,
    NUMBERS,
    Array,
    State,
    array,
    compiled,
    helper,
    part,
)
from streamkde.compiled.maths import clip, exp, log
from streamkde.densities.shared.spreads import Spreads
from streamkde.space import Row, Space

FEATURE_STEP, CLASS_STEP = 0.1, 0.03
LOG_FACTOR_LIMIT = 3.0  # bounded factors keep the rule's rate, and with it the theorem
EXTREME = 1e30  # a sharpness is kept within this and its inverse, to fit a float32


@helper
def climb(tuning: Array, slope: float, step: float) -> None:
    """Take an AdaGrad step on a log-factor and its sum of squared slopes."""
    tuning[1] += slope * slope
    moved = tuning[0] + step * slope / math.sqrt(tuning[1] + 1)
    tuning[0] = clip(moved, -LOG_FACTOR_LIMIT, LOG_FACTOR_LIMIT)


class Bandwidths(State):
    """In standard units, a kernel has h^2 = `variance`[i] * its `narrowing` / `sharpness`[j]."""

    fixed: float = 0.0  # in the units of the data; 0 for the rule
    is_recursive: bool = False
    spreads: Spreads = part()
    rows: Array = array(np.float64, CLASSES)  # n_i, faded
    feature_tuning: Array = array(np.float64, NUMBERS, 2)
    class_tuning: Array = array(np.float64, CLASSES, 2)

    sharpness: Array = array(np.float64, NUMBERS)
    variance: Array = array(np.float64, CLASSES, fill=1)

    def __init__(self, fixed: float, is_recursive: bool) -> None:
        super().__init__(fixed=fixed, is_recursive=is_recursive, spreads=Spreads())

    @compiled
    def _shrinkage(self, label: int, space: Space) -> float:
        return exp(-2 / (space.numbers + 4) * log(max(self.rows[label], 1.0)))

    @compiled
    def narrowing(self, label: int, space: Space) -> float:
        """The part of the variance that a class's latest kernel keeps for good."""
        return self._shrinkage(label, space) if self.is_recursive and not self.fixed else 1.0

    @compiled
    def learn(self, row: Row, decay: float) -> None:
        self.spreads.fade(row.label, decay)
        self.spreads.learn(row)
        self.rows[row.label] = self.rows[row.label] * decay + 1

    @compiled
    def refresh(self, space: Space) -> None:
        """Work out `sharpness` and `variance`."""
        self.spreads.refresh(space)
        for number in range(space.numbers):
            scale = space.scaling.scale[space.number[number]]
            tuned = self.spreads.sharpness[number] * exp(-2 * self.feature_tuning[number, 0])
            sharpness = (scale / self.fixed) ** 2 if self.fixed else tuned
            self.sharpness[number] = clip(sharpness, 1 / EXTREME, EXTREME) if scale > 0 else 0.0
        rule = exp(2 / (space.numbers + 4) * log(4 / (space.numbers + 2)))
        for label in range(0 if self.fixed else space.classes):
            shrinkage = 1.0 if self.is_recursive else self._shrinkage(label, space)
            tuned = exp(2 * self.class_tuning[label, 0])
            self.variance[label] = rule * shrinkage * tuned * self._width(label, space)

    @compiled
    def _width(self, label: int, space: Space) -> float:
        """r_i^2, kept from zero while the class has few rows."""
        spreads, total, count = self.spreads, 0.0, 0
        for number in range(space.numbers):
            expected = spreads.weight[label, number] * spreads.variance[number]
            total += spreads.squares[label, number] / expected if expected > 0 else 0.0
            count += expected > 0
        return max(total / max(count, 1), 1 / max(self.rows[label], 1.0))

    @compiled
    def step(self, space: Space, feature_slope: Array, class_slope: Array) -> None:
        for number in range(space.numbers):
            climb(self.feature_tuning[number], feature_slope[number], FEATURE_STEP)
        for label in range(space.classes):
            climb(self.class_tuning[label], class_slope[label], CLASS_STEP)

    @compiled
    def rescale(self, row: Row) -> None:
        self.spreads.rescale(row)
        if row.space.rebuilding:
            self.rows[:] = 0

    def merge(self, other: Bandwidths, space: Space) -> None:
        share = other.rows.sum() / (self.rows.sum() + other.rows.sum())
        self.feature_tuning += share * (other.feature_tuning - self.feature_tuning)
        self.class_tuning += share * (other.class_tuning - self.class_tuning)
        self.rows += other.rows
        self.spreads.merge(other.spreads)
        self.refresh(space)
