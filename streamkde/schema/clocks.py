"""Fields that only grow, and whether they show that some labels take longer than others.

If they do, the rows of a slow class are always older than the rest when they are learned, and the
clock tells the classes apart perfectly. A new row is never that old, so the clock must not be used.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, FIELDS, Array, State, array, compiled
from streamkde.schema.cells import number_of

MEMORY = 256  # rows of a class over which its lag is averaged
FEWEST_ROWS = 4  # of a class, for its lag to be judged
IN_STEP = 16.0  # rows' worth of a clock's advance: a smaller lag is none
SURE = 5.0  # standard errors between the lags of two classes
NUMBER_ADVANCES = 0.25  # the share of rows that must raise a plain number for it to be a clock


class Clocks(State):
    first: Array = array(np.float64, FIELDS, fill=math.nan)
    highest: Array = array(np.float64, FIELDS, fill=-math.inf)
    advances: Array = array(np.int64, FIELDS)  # rows that raised `highest`
    rows: Array = array(np.int64, CLASSES)
    lag: Array = array(np.float64, CLASSES, FIELDS)  # behind `highest`
    variance: Array = array(np.float64, CLASSES, FIELDS)
    is_staggered: Array = array(np.bool_, FIELDS)

    @compiled
    def learn(self, cells: Array, kinds: Array, fields: int, label: int) -> None:
        self.rows[label] += 1
        rate, lag, variance = (
            1 / min(self.rows[label], MEMORY),
            self.lag[label],
            self.variance[label],
        )
        for field in range(fields):
            value, highest = number_of(cells[field], kinds[field]), self.highest[field]
            self.first[field] = value if math.isnan(self.first[field]) else self.first[field]
            self.advances[field] += value > highest
            self.highest[field] = value if value > highest else highest
            gap = min(self.highest[field] - value, 1e100) - lag[field] if value == value else 0.0
            lag[field] += rate * gap
            variance[field] += rate * ((1 - rate) * gap * gap - variance[field])

    def review(self, present: Array, is_time: Array) -> None:
        """Flag the clocks that differ by class, unless one shows that labels come in order."""
        count, judged = len(present), np.flatnonzero(self.rows >= FEWEST_ROWS)
        least = np.where(is_time, 8 + 2 * np.log(present + 1), 32 + NUMBER_ADVANCES * present)
        clocks = np.flatnonzero(self.advances[:count] > least)  # by chance there are log(rows)
        if not len(clocks) or len(judged) < 2:
            return
        step = (self.highest[clocks] - self.first[clocks]) / present[clocks]
        lag, variance = (values[np.ix_(judged, clocks)] for values in (self.lag, self.variance))
        error = np.sqrt(variance / self.rows[judged, None].clip(max=MEMORY))
        gap = (lag - SURE * error).max(axis=0) - (lag + SURE * error).min(axis=0)
        if (lag.max(axis=0) > IN_STEP * step).all():
            self.is_staggered[clocks[gap > IN_STEP * step]] = True
