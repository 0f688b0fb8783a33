"""A weighted geometric mean of estimates, with weights learned online.

    q_i(x) ~ (N_i / n)^w_0 prod_e q_ei(x)^w_e        f_i(x) = q_i(x) f(x) / (N_i / n)

q_e is the posterior of view e, softly clipped, and the overall density f(x) is the first member's.
Each row is scored before it is learned, so the stream is its own cross-validation: the weights take
a Newton step on that score's log-loss, as a Kalman filter with a little process noise.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, Array, Group, array, compiled, flat, part, scratch
from streamkde.compiled.maths import log, softmax
from streamkde.densities.adaptive_parzen import AdaptiveParzen
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.gaussian import Gaussian
from streamkde.densities.histograms import Histograms
from streamkde.densities.naive import Naive
from streamkde.densities.recent_means import RecentMeans
from streamkde.densities.tilt import Tilt
from streamkde.space import Row, Space

SOFT_CLIP = 4.0  # nats, beyond which a view's certainty counts for less and less
FIRST_VARIANCE = 0.15
PROCESS_NOISE = 1e-5
SURE = 1e-4  # a miss this small teaches nothing
LEAST_PRIOR_WEIGHT = -0.3  # lower, and one stray label could take over


class Pool(Density):
    """Several estimators at once, each trusted as far as it has been predicting well.

    Parameters
    ----------
    members
        The estimators. With none, the default set: adaptive kernels with a long and a short memory,
        naive Bayes, Gaussians, recent means, a linear tilt and histograms.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Pool(Gaussian(), Naive()))
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    is_self_tuning = True

    def __init__(self, *members: Density) -> None:
        for member in members:
            if not isinstance(member, Density):
                raise TypeError(f"a pool's members must be Density objects, not {member!r}")
        self.members = members
        self.sample_rows = max(member.sample_rows for member in self._flattened())
        periods = [member.upkeep_every for member in self._flattened()]
        self.upkeep_every = int(np.gcd.reduce(periods))

    def _flattened(self) -> list[Density]:
        members = self.members or (
            AdaptiveParzen(),
            AdaptiveParzen(window=256),
            Naive(),
            Gaussian(),
            Gaussian("diagonal"),
            RecentMeans(),
            Tilt(),
            Histograms(),
        )
        nested = (m._flattened() if isinstance(m, Pool) else [m] for m in members)
        return [member for group in nested for member in group]

    def views(self) -> Mapping[str, View]:
        views = {"Class shares": View(0.0)}
        for index, member in enumerate(self._flattened(), start=1):
            for name, view in member.views().items():
                views[f"{name} ({index})" if name in views else name] = view
        return views

    def build(self, is_pooled: bool) -> Estimate:
        estimates, views = {}, 1
        for index, member in enumerate(self._flattened()):
            estimate = estimates[f"member{index}"] = member.build(is_pooled=True)
            estimate.first_view = views
            views += len(member.views())
        pool = PoolEstimate(views, Group(estimates))
        weights, doubts = np.transpose(list(self.views().values()))
        pool.weight[:] = weights / (min(1.0, weights.sum()) or 1.0)
        pool.covariance[:] = FIRST_VARIANCE * np.diag(doubts)
        return pool


class PoolEstimate(Estimate):
    """View 0 is its own. As an input, it stands for the class shares."""

    members: Group = part()
    weight: Array = array(np.float64, "views")
    covariance: Array = array(np.float64, "views", "views")

    vote: Array = scratch(array(np.float64, CLASSES, "views"))  # clipped log-posteriors
    posterior: Array = scratch(array(np.float64, CLASSES))
    lead: Array = scratch(array(np.float64, "views"))
    gain: Array = scratch(array(np.float64, "views"))

    def __init__(self, views: int, members: Group) -> None:
        self.views = views
        super().__init__(members=members)

    @compiled
    def score(self, row: Row) -> None:
        self.members.score(row)
        space, views = row.space, self.weight.size
        classes = space.classes
        for view in range(views):
            top = -np.inf
            for label in range(classes):
                top = max(top, row.scores[view, label] + space.log_share[label])
            for label in range(classes):
                self.vote[label, view] = top - row.scores[view, label] - space.log_share[label]
        votes = flat(self.vote[:classes])
        for index in range(votes.size):
            votes[index] = -SOFT_CLIP * log(1 + votes[index] / SOFT_CLIP)
        for label in range(classes):
            self.vote[label, 0] = space.log_share[label]
            total = 0.0
            for view in range(views):
                total += self.weight[view] * self.vote[label, view]
            self.posterior[label] = row.scores[0, label] = total
        level = row.believe(1, row.belief) - softmax(self.posterior, classes)
        for label in range(classes):
            row.scores[0, label] += level - space.log_share[label]

    @compiled
    def tune(self, row: Row) -> None:
        self.members.tune(row)
        views, covariance, lead, gain = self.weight.size, self.covariance, self.lead, self.gain
        for view in range(views):
            if covariance[view, view] < FIRST_VARIANCE:
                covariance[view, view] += PROCESS_NOISE
        own = self.posterior[row.label]
        rest = 1 - own
        if rest < SURE:
            return
        # How far each view puts the true class ahead of its rivals, as the pool weighs them.
        for view in range(views):
            lead[view] = self.vote[row.label, view]
        for label in range(row.space.classes):
            share = self.posterior[label] / rest
            for view in range(views if label != row.label and share > 1e-6 else 0):
                lead[view] -= share * self.vote[label, view]
        spread = 0.0
        for view in range(views):
            total = 0.0
            for other in range(views):
                total += covariance[view, other] * lead[other]
            gain[view] = total
            spread += total * lead[view]
        curvature = row.emphasis * rest * max(own, rest / 4)
        damping = 1 / (1 + curvature * spread)
        step = row.emphasis * rest * damping
        for view in range(views):
            self.weight[view] += step * gain[view]
            shrink = curvature * damping * gain[view]
            for other in range(views):
                covariance[view, other] -= shrink * gain[other]
        self.weight[0] = max(self.weight[0], LEAST_PRIOR_WEIGHT)

    @compiled
    def learn(self, row: Row) -> None:
        self.members.learn(row)

    @compiled
    def rescale(self, row: Row) -> None:
        self.members.rescale(row)

    @compiled
    def relearn(self, row: Row) -> None:
        self.members.relearn(row)

    def upkeep(self, space: Space) -> None:
        self.members.upkeep(space)

    def _estimates(self) -> list[Estimate]:
        return [state for state in self.members.parts().values() if isinstance(state, Estimate)]

    def merge(self, other: PoolEstimate, space: Space) -> None:
        for mine, theirs in zip(self._estimates(), other._estimates(), strict=True):
            mine.merge(theirs, space)
        # Each side's weights count as far as it is sure of them.
        gain = self.covariance @ np.linalg.inv(self.covariance + other.covariance)
        self.weight += gain @ (other.weight - self.weight)
        self.covariance = (self.covariance + other.covariance) / 2
