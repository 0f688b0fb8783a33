"""An exponential tilt of the overall density: p_i f_i(x) ~ f(x) exp(b_i + a_i . z).

The slopes take gradient steps of steady size, so they follow a boundary that drifts slowly, and the
offsets follow classes that fade or grow. A second view takes their means over the whole stream, in
which whatever comes and goes cancels out.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, array, compiled, flat
from streamkde.compiled.maths import dot
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.shared.steps import paced
from streamkde.space import Row, Space

STEP = 0.2
STEP_MEMORY = 0.999
DISBELIEF = 0.3  # a label much less probable than this is likely to be noise, and moves little
NEGLIGIBLE = 1e-3


class Tilt(Density):
    """A linear boundary in the numeric features. It has no density of its own, and needs a pool."""

    def views(self) -> Mapping[str, View]:
        return {"Linear tilt": View(0.0, is_recent=True), "Steady tilt": View(0.0, is_steady=True)}

    def build(self, is_pooled: bool) -> Estimate:
        return TiltEstimate(is_pooled=is_pooled)


class TiltEstimate(Estimate):
    slope: Array = array(np.float32, CLASSES, FEATURES)
    offset: Array = array(np.float64, CLASSES)
    squares: Array = array(np.float64, CLASSES)
    steps: int = 0
    mean_slope: Array = array(np.float32, CLASSES, FEATURES)
    mean_offset: Array = array(np.float64, CLASSES)

    @compiled
    def score(self, row: Row) -> None:
        for label in range(row.space.classes):
            tilt = dot(self.slope[label], row.bounded, row.space.features)
            row.scores[self.first_view, label] = self.offset[label] + tilt
            tilt = dot(self.mean_slope[label], row.bounded, row.space.features)
            row.scores[self.first_view + 1, label] = self.mean_offset[label] + tilt

    @compiled
    def tune(self, row: Row) -> None:
        row.infer(self.first_view, row.view_posterior)
        own = row.view_posterior[row.label]
        emphasis = row.emphasis * own / (own + DISBELIEF)
        for label in range(row.space.classes):
            miss = emphasis * ((label == row.label) - row.view_posterior[label])
            pace, self.squares[label] = paced(miss, self.squares[label], STEP_MEMORY, 1.0)
            if abs(miss) > NEGLIGIBLE:
                step = np.float32(STEP * pace)
                self.offset[label] += step
                for feature in range(row.space.features):
                    self.slope[label, feature] += step * row.bounded[feature]
        self._average(row.space)

    @compiled
    def _average(self, space: Space) -> None:
        self.steps += 1
        rate = np.float32(1 / self.steps)
        for label in range(space.classes):
            self.mean_offset[label] += rate * (self.offset[label] - self.mean_offset[label])
        slope, mean = flat(self.slope[: space.classes]), flat(self.mean_slope)
        for index in range(slope.size):
            mean[index] += rate * (slope[index] - mean[index])

    @compiled
    def learn(self, row: Row) -> None:
        """All that it learns, it learns by tuning, which pauses on a sorted stream."""

    def merge(self, other: TiltEstimate, space: Space) -> None:
        self.steps += other.steps
        share = other.steps / max(self.steps, 1)
        for name in ("slope", "offset", "mean_slope", "mean_offset"):
            getattr(self, name)[:] += share * (getattr(other, name) - getattr(self, name))
