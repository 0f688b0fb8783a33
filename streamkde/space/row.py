"""The row in hand, in the forms that estimators want, and the scores that they give it."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, State, array, compiled, part, scratch
from streamkde.compiled.maths import clip, log, softmax
from streamkde.space.space import Space
from streamkde.space.warp import slope, warp

LARGEST = 1e100  # values are clamped here, so that their squares are finite
BOUND = 6.0  # in warped units: twenty deviations


class Row(State):
    space: Space = part()

    raw: Array = scratch(array(np.float64, FEATURES))  # a number, a category's code, or NaN
    value: Array = scratch(array(np.float64, FEATURES))  # with a sparse feature's zero filled in
    standard: Array = scratch(array(np.float64, FEATURES))  # 0 unless an active number
    warped: Array = scratch(array(np.float32, FEATURES))  # a category's code; NaN if missing
    bounded: Array = scratch(array(np.float32, FEATURES))  # warped numbers, clipped; otherwise 0
    active: Array = scratch(array(np.bool_, FEATURES))  # present, and able to tell rows apart
    log_slope: float = scratch(0.0)  # turns a density of `warped` into a density of `standard`

    label: int = scratch(0)
    weight: float = scratch(1.0)
    emphasis: float = scratch(1.0)  # the weight of a tuning step: near 1 on average
    serial: int = scratch(0)  # how many rows were learned before it
    is_recalled: bool = scratch(False)  # from the sample, so estimators should leave it out
    in_long_run: bool = scratch(False)  # the stream seems to be sorted by class

    scores: Array = scratch(array(np.float64, "views", CLASSES))  # log f_i(x), view by view
    posterior: Array = scratch(array(np.float64, CLASSES))  # of view 0, for `tune` and `learn`
    belief: Array = scratch(array(np.float64, CLASSES))  # room for any other

    def __init__(self, space: Space, views: int) -> None:
        self.views = views
        super().__init__(space=space)

    @compiled
    def load(self, raw: Array) -> bool:
        """Take up a new row, and tell whether all its values are finite or missing."""
        scaling = self.space.scaling
        log_slope, is_infinite = 0.0, False
        for feature in range(self.space.features):
            is_infinite |= abs(raw[feature]) == math.inf
            self.raw[feature] = clip(raw[feature], -LARGEST, LARGEST)
            value = self.value[feature] = scaling.fill(feature, self.raw[feature])
            present = np.bool_(value == value)
            standard = scaling.standardize(feature, value) if present else 0.0
            self.standard[feature] = standard
            warped = warp(scaling.shape[feature], standard)
            self.warped[feature] = value if scaling.is_category[feature] | ~present else warped
            self.bounded[feature] = clip(warped, -BOUND, BOUND)
            varies = scaling.is_category[feature] | (scaling.scale[feature] > 0)
            self.active[feature] = present & varies
            log_slope += log(slope(scaling.shape[feature], standard)) if present else 0.0
        self.log_slope = log_slope
        self.serial, self.is_recalled = self.space.rows, False
        return not is_infinite

    @compiled
    def recall(self, slot: int) -> None:
        """Take up a row of the sample, with its label."""
        sample = self.space.sample
        self.load(sample.raw[slot])
        self.label, self.weight = sample.label[slot], sample.weight[slot]
        self.serial, self.is_recalled = sample.serial[slot], True

    @compiled
    def equals(self, raw: Array) -> bool:
        differs = False
        for feature in range(self.space.features):
            mine, theirs = self.raw[feature], raw[feature]
            differs |= (mine != theirs) & ~(math.isnan(mine) & math.isnan(theirs))
        return not differs

    @compiled
    def believe(self, view: int, belief: Array) -> float:
        """Put one view's posterior in `belief`, and return its log f(x)."""
        space = self.space
        for label in range(space.classes):
            belief[label] = self.scores[view, label] + space.log_share[label]
        return softmax(belief, space.classes)

    def log_scale(self) -> float:
        """What turns a log-density in the units of the data into one in standard units."""
        scaling = self.space.scaling
        return float(np.log(scaling.scale[self.active & ~scaling.is_category]).sum())
