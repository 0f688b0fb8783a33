"""A kernel estimate that learns a bandwidth per feature, its tails and its own forgetting rate.

    p_i f_i(x) ~ sum of w (1 + D)^-beta over the kernels of class i among the 16 nearest

parts/metric.py defines D and learns it. The heavy tail keeps thin regions sane, and means that the
estimate does not integrate to one. A pool gets three views from one search: the sum above, a
flatter one, and the distance to each class's nearest kernel.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, array, compiled, part, scratch
from streamkde.compiled.maths import exp, log
from streamkde.densities.base import Density, Estimate
from streamkde.densities.parts import settings
from streamkde.densities.parts.forgetting import ChangeAlarm
from streamkde.densities.parts.kernels import Kernels
from streamkde.densities.parts.metric import Metric
from streamkde.densities.parts.search import FAR, Search
from streamkde.space import Row, Space

NEIGHBORS = 16
STRAY_SHARE = 0.05  # of the kernel sum, spread evenly so that no class is ruled out
ABSORB_ABOVE = 0.9  # a row predicted this well needs no kernel of its own
LOG_AGEING = -5.0  # at the start, per `AGE_UNIT` rows
LOG_WINDOW_AGEING = 1.8
AGE_UNIT = 1024


class AdaptiveParzen(Density):
    """A self-tuning kernel estimate, which copes with irrelevant features and with drift.

    Parameters
    ----------
    max_points
        How many kernels to keep. Once they are used, a well-predicted row joins its nearest kernel,
        and any other replaces a kernel of little use.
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

    def __init__(self, max_points: int = 2048, window: int | None = None) -> None:
        settings.check_count("max_points", max_points, least=NEIGHBORS)
        if window is not None:
            settings.check_count("window", window, least=NEIGHBORS)
        self.max_points = max_points
        self.window = window

    def first_weights(self) -> Mapping[str, float]:
        name, weights = ("Recent", (0.1, 0, 0)) if self.window else ("Adaptive", (0.3, 0.2, 0))
        views = ("kernels", "flat kernels", "nearest kernel")
        return {f"{name} {view}": weight for view, weight in zip(views, weights, strict=True)}

    def build(self, is_pooled: bool) -> Estimate:
        slots = self.window or self.max_points
        return AdaptiveEstimate(
            is_pooled=is_pooled,
            is_window=self.window is not None,
            kernels=Kernels(slots=slots),
            search=Search(slots, NEIGHBORS),
            metric=Metric(log_ageing=LOG_WINDOW_AGEING if self.window else LOG_AGEING),
            alarm=ChangeAlarm(),
        )


class AdaptiveEstimate(Estimate):
    views = 3
    is_window: bool = False
    kernels: Kernels = part()
    search: Search = part()
    metric: Metric = part()
    alarm: ChangeAlarm = part()

    # Of the row last scored, by neighbour and by class.
    ageing: float = scratch(0.0)
    sharpness: Array = scratch(array(np.float32, FEATURES))
    log_reach: Array = scratch(array(np.float64, NEIGHBORS))  # log(1 + D)
    height: Array = scratch(array(np.float64, NEIGHBORS))
    mass: Array = scratch(array(np.float64, NEIGHBORS))  # weight times height
    total: float = scratch(0.0)
    share: Array = scratch(array(np.float64, CLASSES))

    @compiled
    def _find_neighbors(self, row: Row) -> None:
        space, kernels, search = row.space, self.kernels, self.search
        for feature in range(space.features):
            self.sharpness[feature] = self.metric.sharpness[feature] if row.active[feature] else 0
        self.ageing = exp(self.metric.log_ageing) * space.classes / AGE_UNIT
        ageing = np.float32(self.ageing)
        for slot in range(kernels.size):
            search.distance[slot] = ageing * kernels.age[slot]
        for slot in range(kernels.size if row.is_recalled else 0):
            if kernels.serial[slot] == row.serial:
                search.distance[slot] = FAR
        search.measure(kernels, space, row.warped, self.sharpness)
        search.select(kernels.size)

    @compiled
    def score(self, row: Row) -> None:
        self._find_neighbors(row)
        space, kernels, search = row.space, self.kernels, self.search
        classes, found, tail = space.classes, search.found, exp(self.metric.log_tail)
        for index in range(found):
            self.log_reach[index] = search.distance[search.nearest[index]]
        for index in range(found):
            self.log_reach[index] = log(1 + self.log_reach[index])
        closest = self.log_reach[0]
        for index in range(found):
            self.height[index] = exp((closest - self.log_reach[index]) * tail / 4)

        view = self.first_view
        sharp, flat, nearest = row.scores[view], row.scores[view + 1], row.scores[view + 2]
        farthest = self.log_reach[max(found - 1, 0)]
        for label in range(classes):
            self.share[label], flat[label], nearest[label] = 0.0, 0.0, farthest
        total = flat_total = 1e-300
        for index in range(found - 1, -1, -1):
            slot = search.nearest[index]
            label, flat_mass = kernels.label[slot], kernels.weight[slot] * self.height[index]
            self.mass[index] = flat_mass * self.height[index] ** 3
            self.share[label] += self.mass[index]
            flat[label] += flat_mass
            nearest[label] = self.log_reach[index]
            total += self.mass[index]
            flat_total += flat_mass
        self.total = total

        level = log(total / max(space.total_weight, 1e-300)) - tail * closest + row.log_slope
        level += self.metric.log_height(row.active, space.features)
        for label in range(classes):
            stray = STRAY_SHARE * space.spread(label, self.is_pooled)
            self.share[label] /= total
            log_share = space.log_share[label]
            sharp[label] = log(self.share[label] + stray) - log_share + level
            flat[label] = log(flat[label] / flat_total + stray) - log_share
            nearest[label] = -2 * log(1 + (nearest[label] - closest) * tail / 4) - log_share

    @compiled
    def tune(self, row: Row) -> None:
        space, kernels, search, metric = row.space, self.kernels, self.search, self.metric
        own, stray = self.share[row.label], STRAY_SHARE / space.classes
        if not self.is_window and self.alarm.rings(row, -log(own + stray)):
            metric.loosen(space.features)
            kernels.weight[:] = space.total_weight / space.rows
            kernels.utility[:] = 0
        if not 0 < own < 1 - 1e-9:
            return
        tail = exp(metric.log_tail)
        scale = row.emphasis * tail * own / (own + stray) / self.total
        tail_slope = ageing_slope = 0.0
        metric.slope[:] = 0
        for index in range(search.found):
            slot = search.nearest[index]
            pull = scale * self.mass[index] * (1 - (kernels.label[slot] == row.label) / own)
            tail_slope += pull * self.log_reach[index]
            pull /= 1 + search.distance[slot]
            ageing_slope += pull * self.ageing * kernels.age[slot]
            for feature in range(space.features if abs(pull) > 1e-5 else 0):
                gap = (kernels.warped[feature, slot] - row.warped[feature]) ** 2
                gap = min(gap, np.float32(1)) if space.scaling.is_category[feature] else gap
                metric.slope[feature] += np.float32(pull) * gap
        for feature in range(space.features):
            slope = metric.slope[feature] * self.sharpness[feature]
            metric.slope[feature] = slope if row.active[feature] else 0
        metric.step(space.features, tail_slope, ageing_slope)

    @compiled
    def learn(self, row: Row) -> None:
        kernels, search, own = self.kernels, self.search, self.share[row.label]
        kin = -1  # the nearest kernel of the row's class
        for index in range(search.found - 1, -1, -1):
            slot = search.nearest[index]
            if kernels.label[slot] == row.label:
                kin = slot
                kernels.utility[slot] += (
                    self.mass[index] / self.total * (1 - own) / max(own, 1e-300)
                )
        is_full = kernels.size == kernels.slots
        kernels.grow_older(row.label)
        if kin >= 0 and not self.is_window:
            is_plain = is_full and kin == search.nearest[0] and own > ABSORB_ABOVE
            if is_plain or row.equals(kernels.raw[kin]):
                kernels.absorb(kin, row)
                return
        if not is_full:
            slot = kernels.size
        elif self.is_window:
            slot = kernels.oldest_of_largest(row.space, row.label)
        else:
            slot = kernels.least_useful(row.space, self.ageing)
        kernels.place(slot, row, 1 - own)
        if kin >= 0:
            kernels.fill_gaps(slot, kin, row)

    @compiled
    def rescale(self, row: Row) -> None:
        self.kernels.rescale(row.space)
        self.metric.apply(row.space.features)

    def merge(self, other: AdaptiveEstimate, space: Space) -> None:
        mine, theirs = self.kernels.weight.sum(), other.kernels.weight.sum()
        self.metric.merge(other.metric, theirs / (mine + theirs), space.features)
        self.kernels.merge(other.kernels, self.is_window)
