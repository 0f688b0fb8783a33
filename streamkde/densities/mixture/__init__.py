"""A mixture of normal densities per class, fitted by online EM (Cappe and Moulines, 2009).

    f_i(x) = sum over components k of  N_ik / N_i  normal(x; mean_ik, covariance_ik)

Each row joins the components of its class in proportion to how well they explain it. Early rows
were shared out by a poor model, so a class's row j counts in proportion to j. EM finds only a
local optimum, so while the space's sample still holds most of a class, k-means starts it afresh at
every doubling of its rows. Later, idle components are put back to work.

Missing features are integrated out. Categories multiply in as in naive Bayes.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, NUMBERS, Array, array, compiled, part, scratch
from streamkde.compiled.maths import exp, log, softmax
from streamkde.densities.base import Density, Estimate
from streamkde.densities.mixture.clusters import Clusters
from streamkde.densities.mixture.components import Components
from streamkde.densities.shared import settings
from streamkde.densities.shared.forgetting import LEAST_WEIGHT, HalfLife
from streamkde.densities.shared.marginals import Marginals
from streamkde.space import Row, Space

SAMPLE_ROWS = 2048
MOST_COMPONENTS = 16  # unless the user asks for a number
GROWTH = 0.5  # components, per square root of a class's rows
LEAST_SHARE = 0.01  # of a row: a component that explains less of it is left as it is
LARGEST_BOOST = 1.05  # fading is saved up to this, since it makes a class's factors stale
IDLE_BELOW = 0.5  # rows' worth of weight
STRANGE = 4.0  # standard deviations of the squared distance, beyond which a row is unexplained
CROWDED = 1.5  # times an even share of the class
SPLIT_STEP = 0.5  # standard deviations
AIM_SHARE, LONGEST_WAIT = 1 / 16, 256  # rows between new targets: a share of all rows, or this


class Mixture(Density):
    """A few normal densities per class. It suits classes made of blobs, and needs few rows.

    Parameters
    ----------
    components
        How many each class has. By default the number grows with its rows, up to 16. With more
        than 32 numeric features, their covariances are diagonal.
    half_life
        Learned rows after which a row counts half. By default nothing is forgotten.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Mixture())
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    sample_rows = SAMPLE_ROWS

    def __init__(self, components: int | None = None, half_life: float | None = None) -> None:
        settings.check_optional_count("components", components, most=SAMPLE_ROWS)
        settings.check_half_life(half_life)
        self.components = components
        self.half_life = half_life

    def build(self, is_pooled: bool) -> Estimate:
        each = self.components or MOST_COMPONENTS
        return MixtureEstimate(
            is_pooled=is_pooled,
            each=each,
            grows=self.components is None,
            components=Components(each),
            clusters=Clusters(SAMPLE_ROWS, each),
            categories=Marginals(is_pooled),
            half_life=HalfLife(self.half_life),
        )


class MixtureEstimate(Estimate):
    each: int = 0
    grows: bool = False
    components: Components = part()
    clusters: Clusters = part()
    categories: Marginals = part()
    half_life: HalfLife = part()
    boost: Array = array(np.float64, CLASSES, fill=1)  # new rows count more, in place of fading
    next_aim: int = 0

    values: Array = scratch(array(np.float64, NUMBERS))
    share: Array = scratch(array(np.float64, CLASSES, "each"))  # of the row last scored

    @compiled
    def score(self, row: Row) -> None:
        space, components = row.space, self.components
        for number in range(space.numbers):
            feature = space.number[number]
            self.values[number] = row.standard[feature] if row.active[feature] else math.nan
        components.measure(self.values, space)
        for label in range(space.classes):
            first, share, total = label * self.each, self.share[label], 0.0
            mass, distance = components.moments.mass[first:], components.distance[first:]
            log_peak = components.log_peak[first:]
            for index in range(share.size):
                height = log(mass[index]) + log_peak[index] - distance[index] / 2
                share[index] = height if mass[index] > 0 else -1e300
                total += mass[index]
            score = softmax(share, share.size) - log(total)
            row.scores[self.first_view, label] = score if total > 0 else 0.0
        self.categories.add_to(row, self.first_view)

    @compiled
    def learn(self, row: Row) -> None:
        space, label = row.space, row.label
        rows = space.class_rows[label]
        ageing = rows / (rows + 1) if self.each > 1 else 1.0
        self._fade(label, ageing * self._count_categories(row))
        is_doubled = rows & (rows - 1) == 0 and self.each > 1
        if is_doubled and 2 * min(space.sample.held[label], SAMPLE_ROWS) >= rows:
            self._restart(space, label)
            self.next_aim = 0
        else:
            self._share_out(row)
        if space.rows >= self.next_aim:
            self._aim(space)

    @compiled
    def _count_categories(self, row: Row) -> float:
        """Returns the factor by which the row's class fades."""
        decay = self.half_life.decay(row)
        self.categories.fade(row.label, decay)
        self.categories.learn(row)
        return decay

    @compiled
    def _fade(self, label: int, factor: float) -> None:
        self.boost[label] /= factor
        if self.boost[label] > LARGEST_BOOST:
            self._scale(label, 1 / self.boost[label])

    @compiled
    def _scale(self, label: int, factor: float) -> None:
        for component in range(label * self.each, (label + 1) * self.each):
            self.components.moments.scale(component, factor)
            self.components.is_fresh[component] = False
        self.boost[label] = 1

    @compiled
    def _aim(self, space: Space) -> None:
        self.components.aim(space)
        self.next_aim = space.rows + min(1 + int(space.rows * AIM_SHARE), LONGEST_WAIT)

    @compiled
    def _allowed(self, space: Space, label: int) -> int:
        grown = math.ceil(GROWTH * math.sqrt(space.class_rows[label]))
        return min(grown, self.each) if self.grows else self.each

    @compiled
    def _share_out(self, row: Row) -> None:
        """One step of EM."""
        first, share = row.label * self.each, self.share[row.label]
        weight = row.weight * self.boost[row.label]
        if self._take_values(row.space, row.raw) and self._revive(row.space, row.label, weight):
            return
        least, total = LEAST_SHARE / max(1, self.each / MOST_COMPONENTS), 0.0
        for index in range(share.size):
            total += share[index] if share[index] >= least else 0.0
        for index in range(share.size):
            if share[index] >= least:
                self._add(row.space, first + index, weight * share[index] / total)

    @compiled
    def _revive(self, space: Space, label: int, weight: float) -> bool:
        """Give an idle component a row that none explains, or half of a crowded component."""
        components, allowed = self.components, self._allowed(space, label)
        mass, distance = components.moments.mass, components.distance
        idle = nearest = label * self.each
        total = 0.0
        for component in range(idle, idle + allowed):
            idle = component if mass[component] < mass[idle] else idle
            if mass[component] > 0 and (total == 0 or distance[component] < distance[nearest]):
                nearest = component
            total += mass[component]
        if allowed == 1 or mass[idle] >= IDLE_BELOW * space.mean_weight():
            return False
        if distance[nearest] > space.numbers + STRANGE * math.sqrt(2 * space.numbers):
            components.moments.scale(idle, 0.0)
        elif mass[nearest] > CROWDED * max(total / allowed, 2 * weight) and distance[nearest] > 1:
            step = SPLIT_STEP / math.sqrt(distance[nearest])
            components.moments.split(nearest, idle, self.values, space.numbers, step)
            components.is_fresh[nearest] = False
        else:
            return False
        self._add(space, idle, weight)
        return True

    @compiled
    def _take_values(self, space: Space, raw: Array) -> bool:
        """Put a row in `values` without its wild ones, and tell whether it had none."""
        is_tame = True
        for number in range(space.numbers):
            feature = space.number[number]
            value = space.scaling.fill(feature, raw[feature])
            is_wild = space.scaling.is_wild(feature, value)
            self.values[number] = math.nan if is_wild else value
            is_tame &= not is_wild
        return is_tame

    @compiled
    def _add(self, space: Space, component: int, weight: float) -> None:
        moments = self.components.moments
        moments.add(component, self.values, space.numbers, weight)
        moments.mass[component] += weight
        self.components.is_fresh[component] = False

    @compiled
    def _restart(self, space: Space, label: int) -> None:
        """Fit a class afresh to its rows in the sample."""
        sample, clusters = space.sample, self.clusters
        clusters.find(space, label, self._allowed(space, label))
        self._scale(label, 0.0)
        latest = 0
        for index in range(clusters.size):
            latest = max(latest, sample.serial[clusters.slot[index]])
        for index in range(clusters.size):
            slot = clusters.slot[index]
            faded = exp(self.half_life.rate * (sample.serial[slot] - latest))
            self._take_values(space, sample.raw[slot])
            component = label * self.each + clusters.cluster[index]
            self._add(space, component, max(sample.weight[slot] * faded, LEAST_WEIGHT))

    @compiled
    def relearn(self, row: Row) -> None:
        self._count_categories(row)

    @compiled
    def rescale(self, row: Row) -> None:
        space = row.space
        self.categories.rescale(row)
        self.components.moments.forget(space, space.classes * self.each)
        if space.rebuilding:
            for label in range(space.classes):
                self._restart(space, label)
        self._aim(space)

    def merge(self, other: MixtureEstimate, space: Space) -> None:
        for side in (self, other):
            for label in range(space.classes):
                side._scale(label, 1 / side.boost[label])
        self.components.merge(other.components, space)
        self.categories.merge(other.categories)
        self.half_life.restart(space.rows)
