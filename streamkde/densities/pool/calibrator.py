"""The last step of a pool: how far to follow each of three forecasts.

A mixer's weights have met each row's neighbours by the time that they are tuned on it. These three
see only what was forecast earlier, so they find out how much of that holds. Where the stream
wanders in ways that cannot be foreseen, they fall back on the steady view.
"""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, VIEWS, Array, Sizes, State, array, compiled, part, scratch
from streamkde.compiled.maths import softmax
from streamkde.densities.pool.kalman import Kalman

# The terms of a forecast, by class: the log of its share, and what each forecast adds to that.
SHARE, STEADY, LASTING, LIVE = range(4)
TERMS = 4
FIRST_VARIANCE = 0.008
NOISE = 2e-5  # a row, as a share of that


class Calibrator(Kalman):
    posterior: Array = scratch(array(np.float64, CLASSES))

    def __init__(self, live_share: float) -> None:
        super().__init__()
        variances = FIRST_VARIANCE * np.array([0, 1, 1, live_share > 0])
        self.start(0, np.array([1, 0, 1 - live_share, live_share]), variances)

    def fit(self, sizes: Sizes) -> Sizes:
        return {**sizes, VIEWS: TERMS}

    def reorder(self, axis: str, order: Array) -> None:
        """Its terms are always the same."""

    @compiled
    def conclude(self, terms: Array) -> None:
        """Fill `posterior`. `terms` has a line for each class that was known."""
        for each in range(len(terms)):
            self.posterior[each] = self.weigh(terms[each])
        softmax(self.posterior, len(terms))

    @compiled
    def tune(self, terms: Array, label: int, emphasis: float) -> None:
        weight = self.weight
        self.loosen(NOISE)
        self.conclude(terms)
        self.step(terms, self.posterior[: len(terms)], label, emphasis)
        for term in range(TERMS):
            if weight[term] < 0:  # a bet on a run of luck: take the nearest weights without it
                excess = weight[term] / self.covariance[term, term]
                for other in range(TERMS):
                    weight[other] = max(weight[other] - excess * self.covariance[term, other], 0)


class Calibrators(State):
    """One for new rows, and one for repeats, of which members are rightly surer."""

    new: Calibrator = part()
    repeat: Calibrator = part()

    def __init__(self, live_share: float) -> None:
        super().__init__(new=Calibrator(live_share), repeat=Calibrator(live_share))

    @compiled
    def of(self, is_repeat: bool) -> Calibrator:
        return self.repeat if is_repeat else self.new
