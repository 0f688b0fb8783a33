"""How well the data support a prediction, judged against the densities of recent rows."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import Array, State, array, compiled
from streamkde.compiled.maths import clip, exp

RECENT = 512  # rows that novelty is measured against
MEMORY = 128  # rows over which the usual log-density is averaged
LEAST_SPREAD = 0.8  # nats
MARGIN = 6.0  # in spreads; for one normal feature, the thin region starts past three deviations
LARGEST_STEP = 4.0  # in spreads, so that one wild row moves nothing


class Support(State):
    rows: int = 0
    usual: float = 0.0  # the mean of max_i log f_i(x), by which a rare class is not a thin region
    spread: float = LEAST_SPREAD  # its mean absolute deviation
    recent: Array = array(np.float64, RECENT)  # log f(x)

    @compiled
    def note(self, best: float, overall: float) -> None:
        self.recent[self.rows % RECENT] = overall
        self.rows += 1
        if self.rows == 1:
            self.usual = best
        spread = max(self.spread, LEAST_SPREAD)
        rate = 1 / min(1 + self.rows / 4, MEMORY)
        gap = clip(best - self.usual, -LARGEST_STEP * spread, LARGEST_STEP * spread)
        self.usual += rate * gap
        self.spread += rate * (abs(gap) - self.spread)

    @compiled
    def trust(self, best: float) -> float:
        """The posterior's share of a prediction: 1 among the data, falling to 0 away from it."""
        depth = (self.usual - best) / max(self.spread, LEAST_SPREAD) - MARGIN
        return exp(-depth) if depth > 0 else 1.0

    def novelty(self, overall: float) -> float:
        recent = self.recent[: self.rows]
        return float(np.mean(recent > overall)) if self.rows else 1.0
