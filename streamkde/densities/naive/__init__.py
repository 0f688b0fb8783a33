"""Naive Bayes: f_i(x) = prod_j f_ij(x_j), a product of one-dimensional estimates.

In a pool each factor has an exponent, learned by gradient steps on the log-loss, which discounts
features that repeat one another or say nothing. On very wide rows it would take a third of the
default pool's time and add next to nothing, so there it sits out.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from streamkde.compiled import (
    FEATURES,
    LEVELS,
    NUMBERS,
    Array,
    Sizes,
    array,
    compiled,
    part,
    scratch,
)
from streamkde.compiled.maths import fill, log
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.naive.bins import Bins
from streamkde.densities.shared import settings
from streamkde.densities.shared.coefficients import Coefficients
from streamkde.densities.shared.forgetting import ChangeAlarm, HalfLife
from streamkde.densities.shared.marginals import Marginals
from streamkde.densities.shared.steps import paced
from streamkde.space import Row, Space
from streamkde.space.space import YOUTH

EXPONENT_STEP = 0.1
STEP_MEMORY = 0.9995
VERY_WIDE = 256  # numeric features


class Naive(Density):
    """A product of one-dimensional estimates. Fast, and sound with many features and few rows.

    Parameters
    ----------
    marginal
        How each numeric feature's density is estimated: `"kernel"` or `"series"`.
    half_life
        Learned rows after which a row counts half. By default nothing is forgotten.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Naive())
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    is_self_tuning = True

    def __init__(self, marginal: str = "kernel", half_life: float | None = None) -> None:
        settings.check_choice("marginal", marginal, "kernel", "series")
        settings.check_half_life(half_life)
        self.marginal = marginal
        self.half_life = half_life

    def views(self) -> Mapping[str, View]:
        return {"Naive": View(0.2)}

    def build(self, is_pooled: bool) -> Estimate:
        is_series = self.marginal == "series"
        numbers = Coefficients("hermite", None, self.half_life) if is_series else Bins()
        return NaiveEstimate(
            is_pooled=is_pooled,
            marginals=Marginals(is_pooled, numbers),
            half_life=HalfLife(self.half_life),
            alarm=ChangeAlarm(),
        )


class NaiveEstimate(Estimate):
    marginals: Marginals = part()
    half_life: HalfLife = part()
    alarm: ChangeAlarm = part()
    exponent_shift: Array = array(np.float64, FEATURES)  # from the exponent that all start with
    squared_steps: Array = array(np.float64, FEATURES)
    slope: Array = scratch(array(np.float64, FEATURES))

    def fit(self, sizes: Sizes) -> Sizes:
        """It sits out only where an earlier member has the numbers, and `Counts` the rest."""
        sits_out = self.is_beside_counts and self.first_view > 1 and sizes[NUMBERS] > VERY_WIDE
        return {**sizes, FEATURES: 0, NUMBERS: 0, LEVELS: 0} if sits_out else sizes

    @compiled
    def _sits_out(self) -> bool:
        return self.slope.size == 0

    @compiled
    def first_exponent(self, features: int) -> float:
        return min(1.0, 2 / math.sqrt(max(features, 1))) if self.is_pooled else 1.0

    @compiled
    def score(self, row: Row) -> None:
        space, log_density = row.space, self.marginals.log_density
        if self._sits_out():
            fill(row.scores[self.first_view], 0)
            return
        self.marginals.score(row)
        first = self.first_exponent(space.features)
        for label in range(space.classes):
            total = row.log_slope
            for feature in range(space.features):
                total += (first + self.exponent_shift[feature]) * log_density[label, feature]
            row.scores[self.first_view, label] = total

    @compiled
    def tune(self, row: Row) -> None:
        if not self.is_pooled or self._sits_out():
            return
        space, log_density = row.space, self.marginals.log_density
        row.infer(self.first_view, row.view_posterior)
        if self.alarm.rings(row, -log(row.view_posterior[row.label] + 1e-6)):
            self._let_go(space)
        for feature in range(space.features):
            self.slope[feature] = log_density[row.label, feature]
        for label in range(space.classes):
            posterior = row.view_posterior[label]
            if posterior > 1e-4:
                for feature in range(space.features):
                    gap = log_density[label, feature] - log_density[row.label, feature]
                    self.slope[feature] -= posterior * gap
        emphasis = row.emphasis
        for feature in range(space.features):
            slope = emphasis * (self.slope[feature] - log_density[row.label, feature])
            step, self.squared_steps[feature] = paced(
                slope, self.squared_steps[feature], STEP_MEMORY, 0.1
            )
            self.exponent_shift[feature] += EXPONENT_STEP * step

    @compiled
    def _let_go(self, space: Space) -> None:
        held = 0.0
        for feature in range(space.features):
            held = max(held, self.marginals.total[feature])
            self.squared_steps[feature] *= 0.1
        for label in range(space.classes):
            self.marginals.fade(label, self.alarm.survival(space, held))

    @compiled
    def learn(self, row: Row) -> None:
        if not self._sits_out():
            self.marginals.fade(row.label, self.half_life.decay(row))
            self.marginals.learn(row)

    relearn = learn

    @compiled
    def rescale(self, row: Row) -> None:
        """In a pool, a feature that joins a long stream has to earn its exponent."""
        space = row.space
        if self._sits_out():
            return
        self.marginals.rescale(row)
        for feature in range(space.features):
            if self.is_pooled and space.present[feature] == 1 and space.born[feature] > YOUTH:
                self.exponent_shift[feature] = -self.first_exponent(space.features)

    def merge(self, other: NaiveEstimate, space: Space) -> None:
        if self.slope.size != other.slope.size:  # one sits out, and one from release 0.1 does not
            return
        mine, theirs = (side.marginals.weight.sum(axis=0) for side in (self, other))
        share = theirs / np.maximum(mine + theirs, 1e-300)
        self.exponent_shift += share * (other.exponent_shift - self.exponent_shift)
        self.squared_steps += share * (other.squared_steps - self.squared_steps)
        self.marginals.merge(other.marginals)
        self.half_life.restart(space.rows)
