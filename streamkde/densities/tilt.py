"""An exponential tilt of the overall density: p_i f_i(x) ~ f(x) exp(b_i + a_i . z).

The slopes take gradient steps of steady size, so they follow a boundary that drifts slowly, and the
offsets follow classes that fade or grow.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, array, compiled
from streamkde.compiled.maths import dot
from streamkde.densities.base import Density, Estimate, View
from streamkde.space import Row, Space

STEP = 0.15
STEP_MEMORY = 0.999
DISBELIEF = 0.3  # a label much less probable than this is likely to be noise, and moves little
NEGLIGIBLE = 1e-3


class Tilt(Density):
    """A linear boundary in the numeric features. It has no density of its own, and needs a pool."""

    def views(self) -> Mapping[str, View]:
        return {"Linear tilt": View(0.0)}

    def build(self, is_pooled: bool) -> Estimate:
        return TiltEstimate(is_pooled=is_pooled)


class TiltEstimate(Estimate):
    slope: Array = array(np.float32, CLASSES, FEATURES)
    offset: Array = array(np.float64, CLASSES)
    squares: Array = array(np.float64, CLASSES)

    @compiled
    def score(self, row: Row) -> None:
        for label in range(row.space.classes):
            tilt = dot(self.slope[label], row.bounded, row.space.features)
            row.scores[self.first_view, label] = self.offset[label] + tilt

    @compiled
    def tune(self, row: Row) -> None:
        row.believe(self.first_view, row.belief)
        own = row.belief[row.label]
        emphasis = row.emphasis * own / (own + DISBELIEF)
        for label in range(row.space.classes):
            miss = emphasis * ((label == row.label) - row.belief[label])
            self.squares[label] = self.squares[label] * STEP_MEMORY + miss * miss
            if abs(miss) > NEGLIGIBLE:
                step = np.float32(STEP * miss / math.sqrt(self.squares[label] + 1))
                self.offset[label] += step
                for feature in range(row.space.features):
                    self.slope[label, feature] += step * row.bounded[feature]

    @compiled
    def learn(self, row: Row) -> None:
        """All that it learns, it learns by tuning, which pauses on a sorted stream."""

    def merge(self, other: TiltEstimate, space: Space) -> None:
        self.slope = (self.slope + other.slope) / 2
        self.offset = (self.offset + other.offset) / 2
