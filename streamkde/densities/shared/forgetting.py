"""Two ways to let go of the past: steadily, by a half-life, or at once, after a change."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled
from streamkde.compiled.maths import exp
from streamkde.space import Row, Space

LEAST_WEIGHT = 1e-200  # fading stops here, so that shares of weight stay defined
LOSS_MEMORY = 2000  # rows over which the usual loss is averaged
WARM_UP = 50  # rows before the usual loss is trusted
SLACK = 0.1  # in standard deviations: a smaller rise of the loss is not a change
LARGEST_STEP = 3.0  # in standard deviations, so that a few odd rows raise no alarm
LIMIT = 40.0
KEPT_PER_CLASS = 30  # rows' worth of weight that survives an alarm


class HalfLife(State):
    """Exponential forgetting, paid by a class when its next row comes.

    Until then all its weights would shrink alike, which leaves its density as it is.
    """

    rate: float = 0.0
    latest: Array = array(np.int64, CLASSES)

    def __init__(self, half_life: float | None) -> None:
        super().__init__(rate=math.log(2) / half_life if half_life else 0.0)

    @compiled
    def decay(self, row: Row) -> float:
        """The factor by which the past of the row's class fades."""
        if self.rate == 0:
            return 1.0
        elapsed = max(row.serial - self.latest[row.label], 0)
        self.latest[row.label] = row.serial
        return exp(-self.rate * elapsed)

    def restart(self, rows: int) -> None:
        """Count from here, as after a merge."""
        self.latest[:] = rows


class ChangeAlarm(State):
    """Page's CUSUM on an estimator's own loss. It also reports to the row, for the whole model."""

    rows: int = 0
    mean: float = 0.0
    variance: float = 0.0
    excess: float = 0.0
    rising_since: int = 0  # the last row at which there was no excess

    @compiled
    def rings(self, row: Row, loss: float) -> bool:
        if row.is_recalled:
            return False
        if self.excess == 0:
            self.rising_since = row.serial
        self.rows += 1
        rate = 1 / min(self.rows, LOSS_MEMORY)
        rise = loss - self.mean
        self.mean += rate * rise
        self.variance += rate * (rise * (loss - self.mean) - self.variance)
        if self.rows > WARM_UP:
            step = min(LARGEST_STEP, rise / math.sqrt(self.variance + 1e-3))
            self.excess = max(0.0, self.excess + step - SLACK)
        if self.excess <= LIMIT:
            return False
        self.restart()
        row.alarms, row.rising_since = row.alarms + 1, self.rising_since
        return True

    @compiled
    def restart(self) -> None:
        """Learn the usual loss afresh."""
        self.rows, self.excess = 0, 0.0

    @compiled
    def survival(self, space: Space, held: float) -> float:
        """The factor by which to fade, after an alarm, statistics of this total weight."""
        return KEPT_PER_CLASS * space.classes * space.mean_weight() / held
