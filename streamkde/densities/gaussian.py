"""A normal density per class: QDA, LDA and Gaussian naive Bayes.

    covariance = (S + k T) / (N + k)

S is the sum of products of deviations of one class ("full", "diagonal") or of all ("shared").
Alone, the target T holds the features' squared scales, and k is almost nothing once N is four times
the number of features. The factors are always current, and missing features are integrated out.

In a pool a class is shrunk toward the shared covariance, and the factors are refreshed on a
schedule. There "full" and "shared" work on warped features, and "full" has Student's tails.
Categories multiply in as in naive Bayes, but not beside `Counts`: there the exponents of two
Gaussians would learn to cancel them, which fails as soon as one of the two forgets its past.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from streamkde.compiled import LEVELS, NUMBERS, Array, Sizes, array, compiled, part, scratch
from streamkde.compiled.maths import LOG_TWO_PI, fill, log
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.shared import settings
from streamkde.densities.shared.factors import ALL, Factors
from streamkde.densities.shared.forgetting import ChangeAlarm, HalfLife
from streamkde.densities.shared.marginals import Marginals
from streamkde.densities.shared.moments import Moments
from streamkde.space import Row, Space

DEGREES_OF_FREEDOM = 20.0
LONGEST_WAIT = 512  # rows between refreshes in a pool
WAIT_SHARE = 1 / 16  # of the rows held, until then


class Gaussian(Density):
    """A normal density per class. It suits classes that are blobs, and "shared" needs few rows.

    Parameters
    ----------
    covariance
        `"full"` is QDA, `"shared"` LDA, and `"diagonal"` Gaussian naive Bayes. With more than 128
        numeric features, covariances are diagonal.
    half_life
        Learned rows after which a row counts half. By default nothing is forgotten.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Gaussian("shared"))
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    def __init__(self, covariance: str = "full", half_life: float | None = None) -> None:
        settings.check_choice("covariance", covariance, "full", "shared", "diagonal")
        settings.check_half_life(half_life)
        self.covariance = covariance
        self.half_life = half_life

    def views(self) -> Mapping[str, View]:
        return {f"Gaussian, {self.covariance}": View(0.1)}

    def build(self, is_pooled: bool) -> Estimate:
        moments = Moments(wants_products=self.covariance != "diagonal")
        return GaussianEstimate(
            is_pooled=is_pooled,
            is_warped=is_pooled and self.covariance != "diagonal",
            moments=moments,
            factors=Factors(moments, is_pooled, is_shared=self.covariance == "shared"),
            categories=Marginals(is_pooled),
            half_life=HalfLife(self.half_life),
            alarm=ChangeAlarm(),
        )


class GaussianEstimate(Estimate):
    is_warped: bool = False
    moments: Moments = part()
    factors: Factors = part()
    categories: Marginals = part()
    half_life: HalfLife = part()
    alarm: ChangeAlarm = part()
    next_refresh: int = 0
    values: Array = scratch(array(np.float64, NUMBERS))

    @compiled
    def score(self, row: Row) -> None:
        space, factors, is_pooled = row.space, self.factors, self.is_pooled
        dimensions, is_warped = 0, self.is_warped
        for number in range(space.numbers):
            feature = space.number[number]
            value = row.bounded[feature] if is_warped else row.standard[feature]
            self.values[number] = value if row.active[feature] else math.nan
            dimensions += row.active[feature]
        if not is_pooled:
            factors.cover(self.values, space)
            factors.refresh(self.moments, space, ALL)
        factors.measure(self.values, space)

        constant = (row.log_slope if is_warped else 0.0) - dimensions * LOG_TWO_PI / 2
        has_tails, view = is_warped and not factors.is_shared, self.first_view
        for label in range(space.classes):
            distance = factors.distance[label]
            student = (DEGREES_OF_FREEDOM + dimensions) * log(1 + distance / DEGREES_OF_FREEDOM)
            exponent = student if has_tails else distance
            row.scores[view, label] = constant + factors.log_height[label] - exponent / 2
        if not self.is_beside_counts:
            self.categories.add_to(row, view)

    @compiled
    def tune(self, row: Row) -> None:
        if not self.is_pooled:
            return
        row.infer(self.first_view, row.view_posterior)
        if self.alarm.rings(row, -log(row.view_posterior[row.label] + 1e-6)):
            space = row.space
            factor = self.alarm.survival(space, self.moments.total_weight())
            for label in range(space.classes):
                self._fade(label, factor)
            self.next_refresh = 0

    @compiled
    def _fade(self, label: int, factor: float) -> None:
        self.moments.fade(label, factor)
        self.categories.fade(label, factor)

    @compiled
    def relearn(self, row: Row) -> None:
        space, scaling, is_warped = row.space, row.space.scaling, self.is_warped
        for number in range(space.numbers):
            feature = space.number[number]
            value = row.value[feature]
            if is_warped and not math.isnan(value):
                value = scaling.center[feature] + scaling.scale[feature] * row.bounded[feature]
            elif scaling.is_wild(feature, value):
                value = math.nan
            self.values[number] = value
        self._fade(row.label, self.half_life.decay(row))
        self.moments.add(row.label, self.values, space.numbers, row.weight)
        if not self.is_beside_counts:
            self.categories.learn(row)
        self.factors.stale[row.label] = True

    @compiled
    def learn(self, row: Row) -> None:
        self.relearn(row)
        space = row.space
        if self.is_pooled and space.rows >= self.next_refresh:
            held = self.moments.total_weight() / space.mean_weight()
            self.next_refresh = space.rows + min(LONGEST_WAIT, 1 + int(held * WAIT_SHARE))
            self.factors.cover(self.factors.everything, space)
            self.factors.refresh(self.moments, space, ALL)
        elif self.is_pooled and space.class_rows[row.label] == 1:
            self.factors.refresh(self.moments, space, row.label)

    @compiled
    def rescale(self, row: Row) -> None:
        self.moments.rescale(row)
        self.categories.rescale(row)
        fill(self.factors.stale, True)
        self.next_refresh = 0

    def fit(self, sizes: Sizes) -> Sizes:
        return {**sizes, LEVELS: 0} if self.is_beside_counts else sizes

    def merge(self, other: GaussianEstimate, space: Space) -> None:
        self.moments.merge(other.moments)
        if not self.is_beside_counts:
            self.categories.merge(other.categories)
        self.half_life.restart(space.rows)
        self.factors.stale[:] = True
        self.factors.cover(self.factors.everything, space)
        self.factors.refresh(self.moments, space, ALL)
