"""How well the data support a prediction, judged against the densities of recent rows."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, rows_up_to
from streamkde.compiled.maths import clip, exp
from streamkde.space import Row

RECENT = 512  # rows that novelty is measured against
MEMORY = 128  # rows over which a usual log-density is averaged
LEAST_SPREAD = 0.8  # nats
MARGIN = 8.0  # in spreads; for one normal feature, the thin region starts at 3.7 deviations
LARGEST_STEP = 4.0  # in spreads, so that one wild row moves nothing
LOWEST_PER_FEATURE = -20.0  # nats; the same for a class's first row


class Support(State):
    """A row is judged by the class whose density is highest there, against that class's own past.

    So a class that is rare, broad or far from the others is not taken for a thin region.
    """

    room = rows_up_to(RECENT)

    rows: Array = array(np.int64, CLASSES)
    usual: Array = array(np.float64, CLASSES)  # the mean of log f_i(x) where it was the highest
    spread: Array = array(np.float64, CLASSES, fill=LEAST_SPREAD)  # its mean absolute deviation
    noted: int = 0
    recent: Array = array(np.float64, "room")  # of `_level`

    @compiled
    def note(self, row: Row) -> None:
        densest = self._densest(row)
        self.recent[self.noted % RECENT] = self._level(row)
        self.noted += 1
        self.rows[densest] += 1
        score = row.scores[0, densest]
        if self.rows[densest] == 1:
            self.usual[densest] = max(score, LOWEST_PER_FEATURE * row.space.features)
        limit = LARGEST_STEP * max(self.spread[densest], LEAST_SPREAD)
        rate = 1 / min(1 + self.rows[densest] / 4, MEMORY)
        gap = clip(score - self.usual[densest], -limit, limit)
        self.usual[densest] += rate * gap
        self.spread[densest] += rate * (abs(gap) - self.spread[densest])

    @compiled
    def _level(self, row: Row) -> float:
        """log f(x), in a unit that holds from one row to the next."""
        return row.infer(0, row.view_posterior) - row.log_unit

    @compiled
    def trust(self, row: Row) -> float:
        """The posterior's share of a prediction: 1 among the data, falling to 0 away from it."""
        densest = self._densest(row)
        usual = self.usual[densest] if self.rows[densest] else -2.0 * row.space.features
        depth = (usual - row.scores[0, densest]) / max(self.spread[densest], LEAST_SPREAD) - MARGIN
        return exp(-depth) if depth > 0 else 1.0

    @compiled
    def _densest(self, row: Row) -> int:
        """The class with the highest f_i(x)."""
        densest = 0
        for label in range(1, row.space.classes):
            if row.space.class_rows[label] and row.scores[0, label] > row.scores[0, densest]:
                densest = label
        return densest

    def novelty(self, row: Row) -> float:
        return float(np.mean(self.recent[: self.noted] > self._level(row))) if self.noted else 1.0

    def merge(self, other: Support) -> None:
        wiser = other.rows > self.rows
        for name in ("rows", "usual", "spread"):
            getattr(self, name)[wiser] = getattr(other, name)[wiser]
