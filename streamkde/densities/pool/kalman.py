"""Weights on votes, learned by a Kalman filter: each step is Newton's, on one row's log-loss."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import VIEWS, Array, State, array, compiled, scratch
from streamkde.compiled.maths import dot, fill

RIDGE = 1e-7  # more than rounding can take from a variance
SURE = 1e-4  # a miss this small teaches nothing


class Kalman(State):
    """Votes are zero past the views in use, so that whole vectors can be worked on."""

    weight: Array = array(np.float32, VIEWS)
    covariance: Array = array(np.float32, VIEWS, VIEWS)
    first_variance: Array = array(np.float32, VIEWS)
    lead: Array = scratch(array(np.float32, VIEWS))
    gain: Array = scratch(array(np.float32, VIEWS))

    def start(self, first: int, weights: Array, variances: Array) -> None:
        """Set what the views from `first` on begin with."""
        views = np.arange(first, first + len(weights))
        self.weight[views], self.first_variance[views] = weights, variances
        self.covariance[views, views] = variances

    def reorder(self, axis: str, order: Array) -> None:
        if axis == VIEWS and self.weight.any():
            is_dropped = self.first_variance > 0
            is_dropped[order] = False
            self.weight, self.covariance = self.weight.copy(), self.covariance.copy()  # to undo
            self.hand_over(is_dropped)
        super().reorder(axis, order)

    @compiled
    def hand_over(self, is_dropped: Array) -> None:
        """Take some weights to be 0, so that the others stand in for them as far as they can."""
        for view in range(is_dropped.size):
            if is_dropped[view]:
                for other in range(self.gain.size):
                    self.gain[other] = self.covariance[view, other]
                sureness = 1 / (max(self.gain[view], 0) + RIDGE)
                self._move(-self.weight[view] * sureness, sureness)

    @compiled
    def _move(self, step: float, shrinkage: float) -> None:
        """Move the weights along `gain`, and grow surer of them in that direction."""
        gain = self.gain
        for view in range(gain.size):
            self.weight[view] += step * gain[view]
            line, shrink = self.covariance[view], np.float32(shrinkage * gain[view])
            for other in range(gain.size):
                line[other] -= shrink * gain[other]

    @compiled
    def _project(self) -> None:
        """`gain` is the covariance times `lead`. Four lines a pass save loads and stores."""
        gain, lead, covariance = self.gain, self.lead, self.covariance
        fill(gain, 0)
        for view in range(0, gain.size, 4):
            a, b, c, d = lead[view], lead[view + 1], lead[view + 2], lead[view + 3]
            of_a, of_b = covariance[view], covariance[view + 1]
            of_c, of_d = covariance[view + 2], covariance[view + 3]
            for other in range(gain.size):
                gain[other] += a * of_a[other] + b * of_b[other] + c * of_c[other] + d * of_d[other]

    @compiled
    def weigh(self, votes: Array) -> float:
        """The logit of one class's votes."""
        return dot(self.weight, votes, votes.size)

    @compiled
    def loosen(self, noise: float) -> None:
        """Let the weights wander, by a share of the variance that they started with."""
        for view in range(self.weight.size):
            if self.covariance[view, view] < self.first_variance[view]:
                self.covariance[view, view] += noise * self.first_variance[view]

    @compiled
    def step(self, votes: Array, posterior: Array, label: int, emphasis: float) -> None:
        """Learn from a row's votes by class, and the posterior that came of them."""
        own, rest = posterior[label], 1 - posterior[label]
        if rest < SURE:
            return
        # How far each view puts the true class ahead of its rivals, as the posterior weighs them.
        views, lead, gain = self.weight.size, self.lead, self.gain
        fill(lead, 0)
        for rival in range(posterior.size):
            share = np.float32(posterior[rival] / rest)
            if rival != label and share > 1e-6:
                for view in range(votes.shape[1]):
                    lead[view] += share * (votes[label, view] - votes[rival, view])
        self._project()
        curvature = emphasis * rest * max(own, rest / 4)
        damping = 1 / (1 + curvature * max(dot(gain, lead, views), 0.0))
        self._move(emphasis * rest * damping, curvature * damping)

    def merge(self, other: Kalman, views: int, share: float) -> None:
        """Each side's weights count as far as it is sure of them, and by its `share` of rows."""
        mine, theirs = (side.covariance[:views, :views].astype(float) for side in (self, other))
        gain = mine @ np.linalg.pinv(share * mine + (1 - share) * theirs, hermitian=True)
        self.weight[:views] += share * gain @ (other.weight - self.weight)[:views]
        covariance = gain @ theirs
        self.covariance[:views, :views] = (covariance + covariance.T) / 2
