"""The exponents of a pool's views."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, part, scratch
from streamkde.compiled.maths import exp, softmax
from streamkde.densities.pool.kalman import Kalman

LEAST_PRIOR_WEIGHT = -0.3  # lower, and one stray label could take over
LIVE_NOISE = 7e-5  # a row, as a share of the first variance
LEVEL_STEP, LEVEL_FADING = 3e-4, 5e-5  # a memory of some thousands of rows
SWING_STEP, SWING_FADING = 0.13, 0.02  # and of some dozens
LEAST_VARIANCE = 0.02  # of a class's indicator; a rarer one's level would jump at each row


class Mixer(State):
    """Members are surer of a row that they have learned before, so repeats get a correction."""

    new: Kalman = part()
    repeat: Kalman = part()
    posterior: Array = scratch(array(np.float64, CLASSES))

    def __init__(self) -> None:
        super().__init__(new=Kalman(), repeat=Kalman())

    def start(self, first: int, weights: Array, variances: Array) -> None:
        self.new.start(first, weights, variances)
        self.repeat.start(first, 0 * weights, variances)

    @compiled
    def weigh(self, votes: Array, is_repeat: bool) -> float:
        """The logit of one class's votes."""
        return self.new.weigh(votes) + (self.repeat.weigh(votes) if is_repeat else 0.0)

    @compiled
    def _step(self, votes: Array, is_repeat: bool, label: int, emphasis: float) -> None:
        """From `posterior`. `votes` has a line for each class that was known."""
        side = self.repeat if is_repeat else self.new
        side.step(votes, self.posterior[: len(votes)], label, emphasis)
        self.new.weight[0] = max(self.new.weight[0], LEAST_PRIOR_WEIGHT)


class LiveMixer(Mixer):
    """Its weights keep moving, to follow the stream."""

    @compiled
    def tune(self, votes: Array, is_repeat: bool, label: int, emphasis: float) -> None:
        for each in range(len(votes)):
            self.posterior[each] = self.weigh(votes[each], is_repeat)
        softmax(self.posterior, len(votes))
        (self.repeat if is_repeat else self.new).loosen(LIVE_NOISE)
        self._step(votes, is_repeat, label, emphasis)

    def start_from(self, other: Mixer) -> None:
        self.new.weight[:], self.repeat.weight[:] = other.new.weight, other.repeat.weight


class LastingMixer(Mixer):
    """Its weights settle, and two offsets take up what no view explains.

    A class may be more common for a while. Left alone, that would be put down to whichever views
    happen to stand still. `level` follows the slow part, and belongs in a forecast. `swing` follows
    the fast part, and is only there to keep it from the weights.
    """

    level: Array = array(np.float64, CLASSES)
    swing: Array = array(np.float64, CLASSES)

    @compiled
    def follow_level(self, votes: Array, forecast: Array, label: int, emphasis: float) -> None:
        """Learn from a forecast with these weights, at the same pace for rare classes as others."""
        for each in range(len(votes)):
            share = exp(votes[each, 0])
            miss = ((each == label) - forecast[each]) / max(share * (1 - share), LEAST_VARIANCE)
            self.level[each] += emphasis * (LEVEL_STEP * miss - LEVEL_FADING * self.level[each])

    @compiled
    def tune(self, votes: Array, is_repeat: bool, label: int, emphasis: float) -> None:
        classes, posterior = len(votes), self.posterior
        for each in range(classes):
            posterior[each] = (
                self.weigh(votes[each], is_repeat) + self.level[each] + self.swing[each]
            )
        softmax(posterior, classes)
        rows = min(emphasis, 1 / SWING_STEP)  # more at once would overshoot
        for each in range(classes):
            miss = (each == label) - posterior[each]
            self.swing[each] += rows * (SWING_STEP * miss - SWING_FADING * self.swing[each])
        self._step(votes, is_repeat, label, emphasis)

    def merge(self, other: LastingMixer, views: int, share: float) -> None:
        """`share` is the other's part of the rows."""
        self.new.merge(other.new, views, share)
        self.repeat.merge(other.repeat, views, share)
        self.level += share * (other.level - self.level)
