"""The kernel estimate of Parzen (1962), and its recursive form by Wolverton and Wagner (1969).

    f_i(x) = 1 / N_i  sum over rows j of class i of  K((x - x_j) / h_j) / h_j^d

In the recursion row j keeps the bandwidth h_j that was due when it came; in Parzen's estimate all
rows share the latest. K is radial. bandwidths.py chooses h, and parts/merged_kernels.py
bounds the memory. Categories multiply in as in naive Bayes.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, NUMBERS, Array, array, compiled, helper, part, scratch
from streamkde.compiled.maths import LOG_TWO_PI, clip, exp, log
from streamkde.densities.base import Density, Estimate
from streamkde.densities.parzen.bandwidths import Bandwidths
from streamkde.densities.parzen.merged_kernels import MergedKernels
from streamkde.densities.shared import settings
from streamkde.densities.shared.forgetting import HalfLife
from streamkde.densities.shared.marginals import Marginals
from streamkde.densities.shared.points import GROW_EVERY, log_ball
from streamkde.space import Row, Space

NEGLIGIBLE = 30.0  # nats below a class's highest kernel
STRAY_SHARE = 1e-3  # added to the posterior in the log-loss, so that wrong labels tune nothing
LARGEST_SLOPE = 10.0  # of log f_i, which is unbounded at a compact kernel's edge
MISS_SLOPE = 4.0  # toward wider kernels, shared among the features, when none reached a row
LEAST_MISS_SLOPE = 0.1  # with many features, the rule's compact kernels reach no row at all
LIKELIHOOD_SHARE = 2.0  # over d^2; the posterior alone can settle on a blur of a fine pattern


class Parzen(Density):
    """A kernel on every row. It fits any shape, and is at its best with a few features.

    Parameters
    ----------
    kernel
        `"gaussian"` or `"epanechnikov"`.
    bandwidth
        `"cv"` tunes it on the stream, and `"normal"` follows the normal-reference rule. A number is
        in the units of the data: the Gaussian's standard deviation, or the Epanechnikov's radius.
    recursive
        Whether each row keeps the bandwidth of its time, or all share the latest.
    max_points
        Beyond this many kernels, close ones merge. `None` keeps all: the exact estimate.
    half_life
        Learned rows after which a row counts half. By default nothing is forgotten.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Parzen())
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    def __init__(
        self,
        kernel: str = "gaussian",
        bandwidth: str | float = "cv",
        recursive: bool = True,
        max_points: int | None = 4096,
        half_life: float | None = None,
    ) -> None:
        settings.check_choice("kernel", kernel, "gaussian", "epanechnikov")
        if isinstance(bandwidth, str):
            settings.check_choice("bandwidth, unless a number,", bandwidth, "cv", "normal")
        else:
            settings.check_positive("bandwidth", bandwidth)
        if recursive not in (True, False):
            raise ValueError(f"recursive must be True or False, not {recursive!r}")
        settings.check_optional_count("max_points", max_points, least=2)
        settings.check_half_life(half_life)
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.recursive = recursive
        self.max_points = max_points
        self.half_life = half_life
        self.is_self_tuning = bandwidth == "cv"
        self.upkeep_every = 0 if max_points else GROW_EVERY

    def build(self, is_pooled: bool) -> Estimate:
        fixed = 0.0 if isinstance(self.bandwidth, str) else float(self.bandwidth)
        return ParzenEstimate(
            is_pooled=is_pooled,
            is_compact=self.kernel == "epanechnikov",
            is_tuned=self.is_self_tuning,
            kernels=MergedKernels(self.max_points),
            bandwidths=Bandwidths(fixed, self.recursive),
            categories=Marginals(is_pooled),
            half_life=HalfLife(self.half_life),
        )


@helper
def largest(values: Array) -> float:
    """The maximum, found among integers in the same order, since those loops vectorise."""
    top = -(2**63)
    for index in range(values.size):
        bits = np.float64(values[index]).view(np.int64)
        top = max(top, int(bits ^ ((bits >> 63) & (2**63 - 1))))
    return np.int64(top ^ ((top >> 63) & (2**63 - 1))).view(np.float64)


class ParzenEstimate(Estimate):
    is_compact: bool = False
    is_tuned: bool = False
    kernels: MergedKernels = part()
    bandwidths: Bandwidths = part()
    categories: Marginals = part()
    half_life: HalfLife = part()

    # Of the row last scored.
    dimensions: int = scratch(0)
    mass: Array = scratch(array(np.float64, CLASSES))  # relative to the class's highest kernel
    feature_slope: Array = scratch(array(np.float64, NUMBERS))
    class_slope: Array = scratch(array(np.float64, CLASSES))

    @compiled
    def score(self, row: Row) -> None:
        space, kernels, scores = row.space, self.kernels, row.scores[self.first_view]
        level = self._measure(row)
        first, nothing = 0, math.inf
        for label in range(space.classes):
            held = kernels.held[label]
            scores[label] = level
            self.mass[label] = 1.0
            if held and self.dimensions:
                scores[label] += self._sum_kernels(label, first, first + held)
                nothing = min(nothing, scores[label] - NEGLIGIBLE)
            first += held
        for label in range(space.classes):  # out of all reach, every class is as unlikely
            mass = self.mass[label]
            scores[label] = scores[label] + log(mass) if mass > 0 else nothing
        self.categories.add_to(row, self.first_view)

    @compiled
    def _measure(self, row: Row) -> float:
        """Find the distances, and return the log of the height of a kernel of unit variance."""
        dimensions, level = self.kernels.measure_row(row, self.bandwidths.sharpness)
        self.dimensions = dimensions
        if not self.is_compact:
            return level - dimensions * LOG_TWO_PI / 2
        volume = log_ball(dimensions) + dimensions / 2 * log(dimensions + 4)
        return level + log(1 + dimensions / 2) - volume

    @compiled
    def _sum_kernels(self, label: int, first: int, stop: int) -> float:
        """Fill a class's `mass` and its kernels' `steepness`, and return the log of their unit."""
        kernels, dimensions, is_compact = self.kernels, self.dimensions, self.is_compact
        distance, weight = kernels.search.distance[first:stop], kernels.weight[first:stop]
        narrowing, spread = kernels.narrowing[first:stop], kernels.spread[first:stop]
        height, steepness = kernels.height[first:stop], kernels.steepness[first:stop]
        per_radius = 1 / (dimensions + 4)  # an Epanechnikov kernel's variance over its radius^2
        variance = self.bandwidths.variance[label]
        variance *= per_radius if is_compact and self.bandwidths.fixed else 1.0
        falloff, total = 0.0 if is_compact else 0.5, 0.0
        for index in range(distance.size):
            precision = 1 / (variance * narrowing[index] + spread[index])
            peak = log(weight[index]) + dimensions / 2 * log(precision)
            height[index] = peak - falloff * precision * distance[index]
            steepness[index] = precision
            total += weight[index]
        top = largest(height)
        mass = 0.0
        for index in range(distance.size):
            own = exp(height[index] - top) if height[index] - top > -NEGLIGIBLE else 0.0
            rest = 1 - per_radius * steepness[index] * distance[index] if is_compact else 1.0
            mass += own * rest if rest > 0 else 0.0
            steepness[index] *= own * (2 * per_radius if is_compact else 1.0) if rest > 0 else 0.0
        self.mass[label] = mass
        return top - log(total)

    @compiled
    def tune(self, row: Row) -> None:
        """Climb the slope of the true class's log-posterior, plus a share of its log-density."""
        if row.is_repeat or not (self.is_tuned and self.dimensions):
            return
        space, first = row.space, 0
        row.infer(self.first_view, row.view_posterior)
        own = row.view_posterior[row.label]
        likelihood_share = 0.0 if self._is_known(row) else LIKELIHOOD_SHARE / self.dimensions**2
        is_missed = self.mass[row.label] == 0  # no slope shows that compact kernels fell short
        widening = max(MISS_SLOPE / self.dimensions, LEAST_MISS_SLOPE)
        self.feature_slope[:] = row.emphasis * widening if is_missed else 0.0
        for label in range(space.classes):
            stop = first + self.kernels.held[label]
            pull = ((label == row.label) - row.view_posterior[label]) * own / (own + STRAY_SHARE)
            pull += likelihood_share * (label == row.label)
            self.class_slope[label] = 0
            if abs(pull) > 1e-4 and self.mass[label] > 0 and not is_missed:
                self._add_slopes(space, label, first, stop, row.emphasis * pull)
            first = stop
        self.bandwidths.step(space, self.feature_slope, self.class_slope)

    @compiled
    def _is_known(self, row: Row) -> bool:
        """Whether the row has a kernel already, so that its density would flatter narrow ones."""
        distance, copies = self.kernels.search.distance[self.kernels.first(row.label) :], 0
        for index in range(self.kernels.held[row.label]):
            copies += distance[index] == 0
        return copies > 0

    @compiled
    def _add_slopes(self, space: Space, label: int, first: int, stop: int, pull: float) -> None:
        """Add `pull` times the slope of log f_i by each log-bandwidth."""
        kernels = self.kernels
        steepness = kernels.steepness[first:stop]
        for number in range(space.numbers):
            feature = space.number[number]
            if kernels.sharpness[feature] > 0:
                center, value = kernels.warped[feature, first:stop], kernels.point[feature]
                total = np.float32(0)
                for index in range(steepness.size):
                    total += steepness[index] * (center[index] - value) ** 2
                slope = total * kernels.sharpness[feature] / self.mass[label] - 1
                slope = pull * clip(slope, -LARGEST_SLOPE, LARGEST_SLOPE)
                self.feature_slope[number] += slope
                self.class_slope[label] += slope

    @compiled
    def learn(self, row: Row) -> None:
        space, kernels = row.space, self.kernels
        kernels.fade(row.label, self._summarize(row))
        slot = kernels.add(row)
        kernels.narrowing[slot] = self.bandwidths.narrowing(row.label, space)
        kernels.spread[slot] = 0
        if kernels.size == kernels.slots:
            self._use_every_feature(space)
            kernels.shed(space)

    @compiled
    def _summarize(self, row: Row) -> float:
        """Learn all but the kernel, and return the factor by which the row's class fades."""
        decay = self.half_life.decay(row)
        self.categories.fade(row.label, decay)
        self.categories.learn(row)
        self.bandwidths.learn(row, decay)
        self.bandwidths.refresh(row.space)
        return decay

    @compiled
    def relearn(self, row: Row) -> None:
        self._summarize(row)

    @compiled
    def _use_every_feature(self, space: Space) -> None:
        for number in range(space.numbers):
            self.kernels.sharpness[space.number[number]] = self.bandwidths.sharpness[number]

    @compiled
    def rescale(self, row: Row) -> None:
        self.kernels.rescale(row.space)
        self.categories.rescale(row)
        self.bandwidths.rescale(row)
        self.bandwidths.refresh(row.space)

    def upkeep(self, space: Space) -> None:
        self.kernels.make_room()

    def merge(self, other: ParzenEstimate, space: Space) -> None:
        self.categories.merge(other.categories)
        self.half_life.restart(space.rows)
        self.bandwidths.merge(other.bandwidths, space)
        self._use_every_feature(space)
        self.kernels.merge(other.kernels, space)
