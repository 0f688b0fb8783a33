"""A recursive kernel estimate of each numeric feature, held on a grid of the warped axis.

Row n of a class spreads its weight by an Epanechnikov kernel of half-width 2 n^(-1/5), and the
density between grid points is interpolated. A value beyond the grid counts at its edge.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import (
    CLASSES,
    NUMBERS,
    Array,
    State,
    array,
    compiled,
    flat,
    helper,
    scratch,
)
from streamkde.compiled.maths import clip, exp, fill, log
from streamkde.space import Row

BINS = 64
PER_UNIT = 6.0  # grid points per unit of the warped axis, which they span to 14 deviations
MIDDLE = BINS / 2
FIRST_REACH = 2.0 * PER_UNIT
TAIL_RATE = 2.0  # per bin: the tail past the edge then holds what half a bin would


@helper
def position(warped: float) -> float:
    return clip(warped * PER_UNIT + MIDDLE, 0.0, BINS - 1.000001)


class Bins(State):
    weight: Array = array(np.float64, NUMBERS, BINS, CLASSES)
    old: Array = scratch(array(np.float64, BINS))
    spare: Array = scratch(array(np.float32, BINS))

    @compiled
    def measure(self, row: Row, mass: Array) -> None:
        space = row.space
        for number in range(space.numbers):
            feature = space.number[number]
            if row.active[feature]:
                place = position(row.warped[feature])
                left = int(place)
                beyond = abs(row.warped[feature] * PER_UNIT + MIDDLE - place)
                height = PER_UNIT * exp(-TAIL_RATE * beyond) if beyond > 1e-3 else PER_UNIT
                upper = height * (place - left)
                below, above = self.weight[number, left], self.weight[number, left + 1]
                for label in range(space.classes):
                    mass[label, feature] = (height - upper) * below[label] + upper * above[label]

    @compiled
    def learn(self, row: Row) -> None:
        space = row.space
        rows = row.serial / space.classes + 1
        reach = max(1.0, FIRST_REACH * exp(-log(rows) / 5))
        for number in range(space.numbers):
            feature = space.number[number]
            if not math.isnan(row.value[feature]):
                place = position(row.warped[feature])
                first, last = max(math.ceil(place - reach), 0), min(int(place + reach), BINS - 1)
                count, middle = last - first + 1, (first + last) / 2
                total = count * (reach**2 - (middle - place) ** 2 - (count**2 - 1) / 12)
                grid, share = self.weight[number], row.weight / total
                for point in range(np.uint64(first), np.uint64(last + 1)):
                    grid[point, np.uint64(row.label)] += share * max(
                        reach**2 - (point - place) ** 2, 0.0
                    )

    @compiled
    def fade(self, label: int, factor: float) -> None:
        for grid in self.weight:
            for point in range(BINS):
                grid[point, label] *= factor

    @compiled
    def rescale(self, row: Row) -> None:
        space = row.space
        for number in range(space.numbers):
            feature = space.number[number]
            if space.forgotten[feature]:
                fill(flat(self.weight[number]), 0)
            elif space.scaling.moved[feature]:
                self._regrid(row, number)

    @compiled
    def _regrid(self, row: Row, number: int) -> None:
        """Carry each grid point's weight to where that point lies on the new scale."""
        space = row.space
        places = self.spare
        for point in range(BINS):
            warped = space.scaling.reproject(space.number[number], (point - MIDDLE) / PER_UNIT)
            places[point] = min(position(warped), BINS - 1.001)
        for label in range(space.classes):
            grid, old = self.weight[number, :, label], self.old
            for point in range(BINS):
                old[point], grid[point] = grid[point], 0
            for point in range(BINS):
                left = int(places[point])
                grid[left] += old[point] * (1 + left - places[point])
                grid[left + 1] += old[point] * (places[point] - left)

    def merge(self, other: Bins) -> None:
        self.weight += other.weight
