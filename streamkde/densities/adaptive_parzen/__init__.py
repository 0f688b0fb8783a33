"""A kernel estimate that learns a bandwidth per feature, its tails and its own forgetting rate.

    p_i f_i(x) ~ sum of w (1 + D)^-beta over the kernels of class i among the nearest few

metric.py defines D and learns it. The heavy tail keeps thin regions sane, and means that the
estimate does not integrate to one. A pool gets three more views from the same search:

- the distance to each class's nearest kernel;
- the distance to the mean of each class's neighbours, which undoes the bias of a one-sided sample;
- a kernel sum of the pool's own past errors, which corrects it where it has been wrong.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, array, compiled, helper, part, scratch
from streamkde.compiled.maths import dot, exp, fill, log
from streamkde.densities.adaptive_parzen.kernels import Kernels
from streamkde.densities.adaptive_parzen.merging import merge_kernels
from streamkde.densities.adaptive_parzen.metric import Metric
from streamkde.densities.adaptive_parzen.neighbors import MOST_SLOTS, Neighbors
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.shared import settings
from streamkde.densities.shared.forgetting import ChangeAlarm
from streamkde.densities.shared.search import FAR, LANES, Search
from streamkde.space import Row, Space

NEIGHBORS, WINDOW_NEIGHBORS = 32, 16
LOG_AGEING, WINDOW_LOG_AGEING = -5.0, 4.0  # at the start, per `AGE_UNIT` rows
CHOOSE_EVERY = 32  # rows, the features that are searched by
AGE_UNIT = 1024
STRAY_SHARE = 0.05  # of the kernel sum, spread over all classes so that none is ruled out
ABSORB_ABOVE = 0.98  # a row predicted this well needs no kernel of its own
CORRECTION_STEP = 0.4
BLAME = 0.5  # what misleading a row costs a kernel, against 1 for helping one


class AdaptiveParzen(Density):
    """A self-tuning kernel estimate, which copes with irrelevant features and with drift.

    Parameters
    ----------
    max_points
        How many kernels to keep, up to 65,536. Once they are used, a well-predicted row joins its
        nearest kernel, and any other replaces a kernel of little use.
    window
        Keep this many of the latest rows instead, shared evenly among the classes.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(AdaptiveParzen())
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    is_self_tuning = True

    def __init__(self, max_points: int = 4096, window: int | None = None) -> None:
        settings.check_count("max_points", max_points, least=2, most=MOST_SLOTS)
        if window is not None:
            settings.check_count("window", window, least=2, most=MOST_SLOTS)
        self.max_points = max_points
        self.window = window

    def views(self) -> Mapping[str, View]:
        if self.window:
            return {
                "Recent kernels": View(0.0, is_recent=True),
                "Recent nearest kernel": View(0.2, variance=2, is_recent=True),
                "Recent local mean": View(0.0, is_recent=True),
                "Recent corrections": View(0.0, is_recent=True),
            }
        return {
            "Lasting kernels": View(0.1),
            "Lasting nearest kernel": View(0.3, variance=2),
            "Lasting local mean": View(0.6, variance=3),
            "Lasting corrections": View(0.2),
        }

    def build(self, is_pooled: bool) -> Estimate:
        slots = self.window or self.max_points
        return AdaptiveEstimate(
            is_pooled=is_pooled,
            is_window=self.window is not None,
            kernels=Kernels(slots=slots),
            search=Search(slots=slots),
            neighbors=Neighbors(wanted=WINDOW_NEIGHBORS if self.window else NEIGHBORS),
            metric=Metric(log_ageing=WINDOW_LOG_AGEING if self.window else LOG_AGEING),
            alarm=ChangeAlarm(),
        )


@helper
def closeness(log_ratio: float, tail: float) -> float:
    """A soft log-kernel of one distance against a shorter one."""
    return -2 * log(1 + log_ratio * tail / 4)


@helper
def usual_level(sharpness: Array, kernels: int, tail: float) -> float:
    """The log-kernel at an ordinary row's nearest, less log n, among n kernels in d features.

    That lies at about a third of n^(-2/d) times the sum of the sharpness.
    """
    total, features, log_kernels = 0.0, 1e-9, log(kernels + 1.0)
    for each in sharpness:
        total, features = total + each, features + (each > 0)
    return -tail * log(1 + total * exp(-2 * log_kernels / features) / 3) - log_kernels


class AdaptiveEstimate(Estimate):
    is_window: bool = False
    kernels: Kernels = part()
    search: Search = part()
    neighbors: Neighbors = part()
    metric: Metric = part()
    alarm: ChangeAlarm = part()

    # Of the row last scored.
    ageing: float = scratch(0.0)
    tail: float = scratch(0.0)
    sharpness: Array = scratch(array(np.float32, FEATURES))  # 0 for a missing feature
    searched: Array = scratch(array(np.float32, FEATURES))  # the same, in two parts
    unsearched: Array = scratch(array(np.float32, FEATURES))
    share: Array = scratch(array(np.float64, CLASSES))  # of the kernel sum
    mean_gap: Array = scratch(array(np.float32, FEATURES))

    # By neighbour.
    log_reach: Array = scratch(array(np.float64, NEIGHBORS))  # log(1 + D)
    root: Array = scratch(array(np.float32, NEIGHBORS))  # the fourth root of the kernel
    mass: Array = scratch(array(np.float64, NEIGHBORS))  # its share of the kernel sum
    staleness: Array = scratch(array(np.float32, NEIGHBORS))  # the part of D that is due to age
    influence: Array = scratch(array(np.float64, NEIGHBORS))  # on the correction
    pull: Array = scratch(array(np.float32, NEIGHBORS))

    @compiled
    def _find_neighbors(self, row: Row) -> None:
        space, kernels, metric = row.space, self.kernels, self.metric
        distance = self.search.distance
        for feature in range(space.features):
            sharpness = self.sharpness[feature] = metric.sharpness[feature] * row.active[feature]
            self.searched[feature] = sharpness * metric.is_searched[feature]
            self.unsearched[feature] = sharpness - self.searched[feature]
        self.ageing = 0.0 if row.is_within else exp(metric.log_ageing) * space.classes / AGE_UNIT
        ageing = np.float32(self.ageing)
        for slot in range(kernels.size):
            distance[slot] = ageing * kernels.age[slot]
        if row.is_recalled:
            for slot in range(kernels.size):
                if kernels.serial[slot] == row.serial:
                    distance[slot] = FAR
        self.search.measure(kernels, space, row.warped, self.searched)
        self.neighbors.pick(kernels, distance)
        self.neighbors.measure_gaps(kernels.lines, row, self.unsearched)

    @compiled
    def score(self, row: Row) -> None:
        self._find_neighbors(row)
        space, kernels, neighbors = row.space, self.kernels, self.neighbors
        classes, found, ageing = space.classes, neighbors.found, self.ageing
        tail = self.tail = exp(self.metric.log_tail)
        closest, total = log(1 + neighbors.least), 1e-300
        for index in range(found):
            self.log_reach[index] = log(1 + neighbors.distance[index])
            root = exp((closest - self.log_reach[index]) * tail / 4)
            self.root[index], self.mass[index] = root, (root * root) ** 2
        for index in range(found):
            self.staleness[index] = ageing * kernels.age[neighbors.slot[index]]
            self.mass[index] *= kernels.weight[neighbors.slot[index]]
            total += self.mass[index]
        fill(self.share, 0)
        for index in range(found):
            self.mass[index] /= total
            self.share[neighbors.label[index]] += self.mass[index]

        level = log(total / max(space.total_weight, 1e-300)) - tail * closest + row.log_slope
        log_height = self.metric.log_height(row.active, space.features)
        level += log_height
        if self.first_view <= 1:  # f(x) is this estimate's
            sharpness = self.sharpness[: space.features]
            row.log_unit = log_height + usual_level(sharpness, kernels.size, tail)
        scores, evenly = row.scores[self.first_view], self.is_pooled
        for label in range(classes):
            share = self.share[label] + STRAY_SHARE * space.spread(label, evenly)
            scores[label] = log(share) - space.log_share[label] + level
        if self.is_pooled:
            self._score_distances(row)
            self._score_corrections(row)

    @compiled
    def _score_distances(self, row: Row) -> None:
        """A class with no neighbour counts as far as the farthest."""
        space, neighbors, tail = row.space, self.neighbors, self.tail
        nearest, local = row.scores[self.first_view + 1], row.scores[self.first_view + 2]
        farthest = np.float32(0)
        for index in range(neighbors.found):
            farthest = max(farthest, neighbors.distance[index])
        fill(nearest, farthest)
        for index in range(neighbors.found):
            label = neighbors.label[index]
            nearest[label] = min(nearest[label], neighbors.distance[index])
        closest = best = np.float64(farthest)
        for label in range(space.classes):
            local[label] = self._to_local_mean(space, label) if self.share[label] else farthest
            closest, best = min(closest, nearest[label]), min(best, local[label])
        for label in range(space.classes):
            log_share = space.log_share[label]
            nearest[label] = closeness(log((1 + nearest[label]) / (1 + closest)), tail) - log_share
            local[label] = closeness(log((1 + local[label]) / (1 + best)), tail) - log_share

    @compiled
    def _to_local_mean(self, space: Space, label: int) -> float:
        neighbors, pull, found = self.neighbors, self.pull, self.neighbors.found
        total = np.float32(0)
        for index in range(found):
            weight = self.root[index] ** 2 + np.float32(1e-15)
            pull[index] = weight if neighbors.label[index] == label else np.float32(0)
            total += pull[index]
        mean_gap, squares = self.mean_gap[: space.features], np.float32(0)
        fill(mean_gap, 0)
        for index in range(found):
            if pull[index]:
                share, gap = pull[index] / total, neighbors.gap[index]
                for feature in range(mean_gap.size):
                    mean_gap[feature] += share * gap[feature]
        for feature in range(mean_gap.size):
            squares += self.sharpness[feature] * mean_gap[feature] * mean_gap[feature]
        return float(squares + dot(pull, self.staleness, found) / total)

    @compiled
    def _score_corrections(self, row: Row) -> None:
        neighbors, scores = self.neighbors, row.scores[self.first_view + 3]
        squares = 1e-9
        for index in range(neighbors.found):
            self.influence[index] = self.root[index] ** 3
            squares += self.influence[index] ** 2
        for label in range(row.space.classes):
            scores[label] = -row.space.log_share[label]
        for index in range(neighbors.found):
            self.influence[index] *= squares**-0.5
            correction = self.kernels.correction[neighbors.slot[index]]
            scores[neighbors.label[index]] += self.influence[index] * correction

    @compiled
    def tune(self, row: Row) -> None:
        space, metric = row.space, self.metric
        own, stray = self.share[row.label], STRAY_SHARE / space.classes
        if not self.is_window and self.alarm.rings(row, -log(own + stray)):
            metric.loosen(space.features)
            if not space.is_sorted:  # where each part seems a change, and none is over
                self.kernels.level(space.mean_weight())
        if row.is_repeat:  # its own kernel would make the narrowest bandwidths look best
            return
        self._credit_neighbors(row)
        self._tune_metric(row)

    @compiled
    def _tune_metric(self, row: Row) -> None:
        space, neighbors, metric, pull = row.space, self.neighbors, self.metric, self.pull
        label, own, stray = row.label, self.share[row.label], STRAY_SHARE / space.classes
        if not 1e-30 < own < 1 - 1e-6:
            return
        scale = row.emphasis * self.tail / (own + stray)
        tail_slope = 0.0
        for index in range(neighbors.found):
            slope = scale * self.mass[index] * (own - (neighbors.label[index] == label))
            tail_slope += slope * self.log_reach[index]
            pull[index] = slope / (1 + neighbors.distance[index])
        slopes = metric.slope[: space.features]
        fill(slopes, 0)
        for index in range(neighbors.found):
            each, gap = pull[index], neighbors.gap[index]
            for feature in range(slopes.size):
                slopes[feature] += each * self.sharpness[feature] * gap[feature] * gap[feature]
        # A class of repeats gets no fresh kernels, which does not make old ones less true.
        ageing_slope = dot(pull, self.staleness, neighbors.found)
        metric.step(space.features, tail_slope, min(ageing_slope, row.balance * ageing_slope))

    @compiled
    def _credit_neighbors(self, row: Row) -> None:
        kernels, neighbors, own = self.kernels, self.neighbors, self.share[row.label]
        credit, step = (1 - own) / max(own, 1e-300), CORRECTION_STEP * row.emphasis
        for index in range(neighbors.found):
            slot, label = neighbors.slot[index], neighbors.label[index]
            kernels.utility[slot] += self.mass[index] * (
                credit if label == row.label else -BLAME * own
            )
            miss = (label == row.label) - row.posterior[label]
            kernels.correction[slot] += step * self.influence[index] * miss

    @compiled
    def learn(self, row: Row) -> None:
        kernels, posterior = self.kernels, row.posterior[row.label]
        kin, is_nearest = self.neighbors.nearest_of(row.label)
        is_full = kernels.size == kernels.slots
        if row.serial % CHOOSE_EVERY == 0 and kernels.size > LANES:
            self.metric.choose_searched(row.space, self.neighbors.mean_distance())
        if is_full and row.is_repeat and self.is_pooled and not self.is_window:
            return  # it has had its chance of a place, and would only upset the balance
        kernels.grow_older(row.label)
        if kin >= 0 and not self.is_window:
            is_plain = is_full and is_nearest and posterior > ABSORB_ABOVE
            if is_plain or row.equals(kernels.raw[kin]):
                kernels.absorb(kin, row)
                return
        if not is_full:
            slot = kernels.size
        elif self.is_window:
            slot = kernels.oldest_of_largest(row.space, row.label)
        else:
            slot = kernels.least_useful(row.space, 0.0 if row.space.is_sorted else self.ageing)
        utility = 1 - self.share[row.label]  # with more, noisy rows would crowd out the rest
        correction = CORRECTION_STEP * (1 - posterior)
        kernels.place(slot, row, kin, utility, correction)

    @compiled
    def rescale(self, row: Row) -> None:
        self.kernels.follow_scale(row.space)
        self.metric.apply(row.space.features)

    def merge(self, other: AdaptiveEstimate, space: Space) -> None:
        self.metric.merge(other.metric, space.other_share, space.features)
        merge_kernels(self, other, space)
