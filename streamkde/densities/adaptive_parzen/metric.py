"""The shape of an adaptive kernel, learned by gradient steps on its own log-loss.

    kernel = (1 + D)^-beta        D = sum_j a_j (z_j - z'_j)^2 + a_t age

log a_j, log a_t and log beta take AdaGrad-like steps whose sums slowly fade.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import FEATURES, Array, State, array, compiled, scratch
from streamkde.compiled.maths import chance, clip, exp, log
from streamkde.densities.shared.steps import paced
from streamkde.space import Space

FIRST_REACH = 3.0  # sum_j a_j at the start
FIRST_TAIL = math.log(3)
BANDWIDTH_STEP = 0.25
TAIL_STEP = 0.02
AGE_STEP = 1.0
STEP_MEMORY = 0.9993
# Neighbours are found by the sharpest features, and then measured by all.
MOST_SEARCHED, UNSEARCHED_SHARE = 192, 0.1  # features; and of a neighbour's distance
TIE = 0.05  # a random part of a sharpness, so that equal ones are not taken in their order
BISECTIONS = 24
AGEING_AFTER_CHANGE = 1.0


class Metric(State):
    log_sharpness: Array = array(np.float64, FEATURES)  # relative to the start
    sharpness: Array = array(np.float32, FEATURES)  # a_j
    is_searched: Array = array(np.bool_, FEATURES, fill=True)
    log_tail: float = FIRST_TAIL
    log_ageing: float = 0.0

    # Faded sums of squared slopes.
    squares: Array = array(np.float64, FEATURES)
    mean_squares: float = 0.0
    joint_squares: float = 0.0
    tail_squares: float = 0.0
    ageing_squares: float = 0.0

    slope: Array = scratch(array(np.float32, FEATURES))

    @compiled
    def apply(self, features: int) -> None:
        """Work out `sharpness`."""
        first = FIRST_REACH / max(features, 1)
        for feature in range(features):
            self.sharpness[feature] = first * exp(self.log_sharpness[feature])

    @compiled
    def step(self, features: int, tail_slope: float, ageing_slope: float) -> None:
        """Climb the log-likelihood: each bandwidth by its own slope, and by their sum."""
        joint = squares = 0.0
        for feature in range(features):
            joint += self.slope[feature]
            squares += self.slope[feature] ** 2
        self.mean_squares = self.mean_squares * STEP_MEMORY + squares / max(features, 1)
        joint, self.joint_squares = paced(joint, self.joint_squares, STEP_MEMORY, 1e-2)
        floor = self.mean_squares / 2 + 1e-3 / max(features, 1)
        for feature in range(features):
            slope = self.slope[feature]
            self.squares[feature] = self.squares[feature] * STEP_MEMORY + slope**2
            step = slope / math.sqrt(floor + self.squares[feature] / 2) + joint
            moved = self.log_sharpness[feature] + BANDWIDTH_STEP * step
            self.log_sharpness[feature] = clip(moved, -8.0, 14.0)
        self.apply(features)
        tail, self.tail_squares = paced(tail_slope, self.tail_squares, STEP_MEMORY, 1e-2)
        ageing, self.ageing_squares = paced(ageing_slope, self.ageing_squares, STEP_MEMORY, 1e-3)
        self.log_tail = clip(self.log_tail + TAIL_STEP * tail, 0.0, 4.0)
        self.log_ageing = clip(self.log_ageing + AGE_STEP * ageing, -8.0, 11.0)

    @compiled
    def choose_searched(self, space: Space, reach: float) -> None:
        """By bisection, leave out features that add little to `reach`, a neighbour's distance."""
        merit, low, high, total = self.slope[: space.features], 0.0, 0.0, 0.0
        for feature in range(merit.size):
            varies = space.scaling.is_category[feature] | (space.scaling.scale[feature] > 0)
            merit[feature] = varies * self.sharpness[feature] * (1 + TIE * chance(feature, 0))
            high, total = max(high, merit[feature]), total + merit[feature]
        for _ in range(BISECTIONS):
            least, count, left_out = np.float32((low + high) / 2), np.int32(0), np.float32(0)
            for each in merit:
                count = np.int32(count + (each >= least))
                left_out += np.float32(0) if each >= least else each
            is_enough = count >= MOST_SEARCHED or left_out <= UNSEARCHED_SHARE * min(reach, total)
            low, high = (float(least), high) if is_enough else (low, float(least))
        for feature in range(merit.size):
            self.is_searched[feature] = merit[feature] >= low

    @compiled
    def loosen(self, features: int) -> None:
        """After a change of concept: half forget the bandwidths, and distrust old kernels."""
        for feature in range(features):
            self.log_sharpness[feature] /= 2
            self.squares[feature] = 0.0
        self.mean_squares = self.joint_squares = self.tail_squares = self.ageing_squares = 0.0
        self.log_tail = max(self.log_tail, FIRST_TAIL)
        self.log_ageing = max(self.log_ageing, AGEING_AFTER_CHANGE)
        self.apply(features)

    @compiled
    def log_height(self, active: Array, features: int) -> float:
        """The height of a normal density as sharp as the kernel's peak: a nominal normaliser."""
        each = self.log_tail + log(FIRST_REACH / max(features, 1) / math.pi)
        total = 0.0
        for feature in range(features):
            total += each + self.log_sharpness[feature] if active[feature] else 0.0
        return total / 2

    def merge(self, other: Metric, share: float, features: int) -> None:
        """Move toward another metric by its `share` of the rows."""
        self.log_sharpness += share * (other.log_sharpness - self.log_sharpness)
        self.log_tail += share * (other.log_tail - self.log_tail)
        self.log_ageing += share * (other.log_ageing - self.log_ageing)
        self.apply(features)
