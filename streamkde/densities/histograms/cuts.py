"""Finds the cut of a cell that leaves its classes purest, by Gini's measure on binned values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from streamkde.compiled import (
    CLASSES,
    Array,
    State,
    array,
    compiled,
    flat,
    helper,
    rows_up_to,
    scratch,
)
from streamkde.compiled.bits import lowest_bit, matches
from streamkde.compiled.maths import chance, clip, fill
from streamkde.densities.histograms.forest import NEITHER
from streamkde.space import Space

WINDOW = 4096  # rows that trees are grown from
BINS = 16
MISSING = BINS - 1  # the last bin
TRIES = 1.8  # times the root of the number of features, and at most half of them
MOST_TRIES = 32
SMALLEST_GAIN = 0.3  # in rows; a cut that gains less is noise
REFINE_ABOVE = 32  # rows; with fewer, the first bins are as fine as the data


@helper
def _share_tried(features: int) -> float:
    return min(0.5, TRIES / math.sqrt(features), MOST_TRIES / features)


class Cutter(State):
    room = rows_up_to(WINDOW)

    # The best cut so far.
    purity: float = scratch(0.0)
    feature: int = scratch(0)
    cut: float = scratch(0.0)
    missing_side: int = scratch(0)
    bin_width: float = scratch(0.0)

    # The current cell. Its classes are numbered afresh, as kinds, so that absent ones cost nothing.
    kinds: int = scratch(0)
    kind_of: Array = scratch(array(np.int32, CLASSES))
    count: Array = scratch(array(np.float32, CLASSES))
    kind: Array = scratch(array(np.uint32, "room"))
    values: Array = scratch(array(np.float32, "room"))
    bin: Array = scratch(array(np.uint32, "room"))
    histogram: Array = scratch(array(np.int32, CLASSES, BINS))
    running: Array = scratch(array(np.float32, BINS))
    sums: Array = scratch(array(np.float32, 3, BINS))
    codes: Array = scratch(array(np.uint32, BINS))  # by bin, one more than its category

    @compiled
    def choose(self, space: Space, cell: Array, seed: int) -> bool:
        """Try a random part of the features on a cell's slots, and tell whether a cut was found."""
        self._count_kinds(space, cell)
        if self.kinds < 2:
            return False
        least = SMALLEST_GAIN
        for kind in range(self.kinds):
            least += self.count[kind] ** 2 / cell.size
        self.purity = least
        share = 1.0 if space.features <= 2 else _share_tried(space.features)
        for turn in range(space.features + 1):
            feature, reach, draw = turn, math.inf, chance(seed, turn)
            if turn < space.features:
                is_tried = draw < share
            else:  # once more, finely, around the best cut
                feature, reach = self.feature, self.bin_width
                is_tried = self.purity > least and reach > 0 and cell.size > REFINE_ABOVE
            if is_tried:
                self._try(space, cell, feature, reach, draw / share % 1)
        return self.purity > least

    @compiled
    def _count_kinds(self, space: Space, cell: Array) -> None:
        fill(self.kind_of, -1)
        kinds = 0
        for index in range(cell.size):
            label = np.uint32(space.sample.label[cell[index]])
            if self.kind_of[label] < 0:
                self.kind_of[label], self.count[kinds] = kinds, 0
                kinds += 1
            self.kind[index] = self.kind_of[label]
            self.count[self.kind[index]] += 1
        self.kinds = kinds

    @compiled
    def _try(self, space: Space, cell: Array, feature: int, reach: float, shift: float) -> None:
        """Judge the cuts of one feature within `reach` of the best cut, on a shifted grid."""
        stored, is_category = space.sample.warped[feature], space.scaling.is_category[feature]
        values, size = self.values, cell.size
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for index in range(size):
            value = values[index] = stored[cell[index]]
            low = value if value < low else low
            high = value if value > high else high
        low, high = max(low, np.float32(self.cut - reach)), min(high, np.float32(self.cut + reach))
        if not high > low:
            return
        per_unit: Any = np.float32((MISSING - 1) / (high - low))
        origin = np.float32(low - shift / per_unit)
        if is_category:
            self._bin_categories(size)
        else:
            for index in range(size):
                place = clip(
                    (values[index] - origin) * per_unit, np.float32(0), np.float32(MISSING - 1)
                )
                self.bin[index] = np.int32(place if place < MISSING else np.float32(MISSING))

        histogram = flat(self.histogram[: self.kinds])
        fill(histogram, 0)
        for index in range(size):
            histogram[self.kind[index] * np.uint32(BINS) + self.bin[index]] += 1
        best = self._best_bin(size, is_category)
        if best >= 0:
            self.feature, self.bin_width = feature, 0.0 if is_category else 1 / per_unit
            self.cut = self.codes[best] - 1.0 if is_category else origin + (best + 1) / per_unit

    @compiled
    def _bin_categories(self, size: int) -> None:
        """Give a bin each to the first codes met. Rarer ones count as missing."""
        codes, used = self.codes, 0
        fill(codes, 0)
        for index in range(size):
            code = np.uint32(np.int32(self.values[index]) + 1 if self.values[index] >= 0 else 0)
            places = matches(codes, 0, int(code)) if code else 1 << MISSING
            if not places and used < MISSING:
                codes[used], places = code, 1 << used
                used += 1
            self.bin[index] = lowest_bit(places | 1 << MISSING)

    @compiled
    def _best_bin(self, size: int, is_category: bool) -> int:
        """The last bin (or the one category) to go left, if it beats the best cut; otherwise -1."""
        rows, left, right = self.sums[0], self.sums[1], self.sums[2]
        running, missing, best = self.running, 0, -1
        for kind in range(self.kinds):
            missing += self.histogram[kind, MISSING]
        for missing_left in range(2 if missing else 1):
            fill(flat(self.sums), 0)
            for kind in range(self.kinds):
                histogram, count = self.histogram[kind], self.count[kind]
                below = carried = histogram[MISSING] * missing_left
                for place in range(MISSING):
                    below = (carried if is_category else below) + histogram[place]
                    running[place] = below
                for place in range(running.size):
                    rows[place] += running[place]
                    left[place] += running[place] ** 2
                    right[place] += (count - running[place]) ** 2
            for place in range(running.size):
                running[place] = left[place] / rows[place] + right[place] / (size - rows[place])
            for place in range(MISSING):
                if running[place] > self.purity and 0 < rows[place] < size:
                    self.purity, best = running[place], place
                    self.missing_side = 1 - missing_left if missing else NEITHER
        return best
