"""Each numeric feature's variance within classes: the natural unit of distances between rows."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import NUMBERS, Array, array, compiled, scratch
from streamkde.compiled.maths import clip
from streamkde.densities.shared.moments import Moments
from streamkde.space import Row, Space

LONGEST_REACH = 8.0  # in standard units from a class's mean, so that outliers count for little


class Spreads(Moments):
    variance: Array = array(np.float64, NUMBERS)  # in the units of the data
    sharpness: Array = array(np.float64, NUMBERS)  # its inverse in standard units; 0 if constant
    values: Array = scratch(array(np.float64, NUMBERS))

    @compiled
    def learn(self, row: Row) -> None:
        space = row.space
        for number in range(space.numbers):
            feature = space.number[number]
            value, mean = row.value[feature], self.mean[row.label, number]
            reach = LONGEST_REACH * space.scaling.scale[feature]
            is_first = self.weight[row.label, number] == 0
            tamed = value if is_first else clip(value, mean - reach, mean + reach)
            self.values[number] = math.nan if space.scaling.is_wild(feature, value) else tamed
        self.add(row.label, self.values, space.numbers, row.weight)

    @compiled
    def refresh(self, space: Space) -> None:
        """Work out `variance`. It is at least s^2 / n, for features that only the class moves."""
        for number in range(space.numbers):
            squares, weight = 0.0, 1e-300
            for label in range(space.classes):
                squares += self.squares[label, number]
                weight += self.weight[label, number]
            unit = space.scaling.scale[space.number[number]] ** 2
            variance = self.variance[number] = max(squares / weight, unit / space.rows)
            self.sharpness[number] = unit / variance if unit > 0 else 0.0
