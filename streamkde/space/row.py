"""The current row, in the forms that estimators want, and the scores that they give it."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, Array, State, array, compiled, flat, part, scratch
from streamkde.compiled.maths import clip, log, softmax
from streamkde.schema.cells import ABSENT
from streamkde.space.aspects import take
from streamkde.space.scaling import standardize
from streamkde.space.space import Space
from streamkde.space.store import RowStore
from streamkde.space.warp import SHAPE_SIZE, slope, unpacked, warp

LARGEST = 1e100  # values are clamped here, so that their squares are finite
BOUND = 6.0  # in warped units: twenty deviations
NEWCOMER_ROWS = 128
FAR_RANGES = 1.0  # widths of a feature's range, past its edge, where a value stops making sense


class Row(State):
    space: Space = part()

    raw: Array = scratch(array(np.float64, FEATURES))  # a number, a category's code, or NaN
    given: Array = scratch(array(np.float64, FEATURES))  # the same, before it was confined
    may_be_zero: Array = scratch(array(np.bool_, FEATURES))  # its key was absent
    value: Array = scratch(array(np.float64, FEATURES))  # with a sparse feature's zero filled in
    standard: Array = scratch(array(np.float64, FEATURES))  # 0 unless an active number
    warped: Array = scratch(array(np.float32, FEATURES))  # a category's code; NaN if missing
    bounded: Array = scratch(array(np.float32, FEATURES))  # warped numbers, clipped; otherwise 0
    active: Array = scratch(array(np.bool_, FEATURES))  # present, and able to tell rows apart
    log_slope: float = scratch(0.0)  # turns a density of `warped` into a density of `standard`

    is_confined: bool = scratch(False)  # a value was out of range, and is at its edge or missing
    is_lost: bool = scratch(False)  # every value was far out of range

    log_rarity: float = scratch(0.0)  # how unusual its tokens are, as a log-density
    log_unit: float = scratch(0.0)  # the part of log f(x) that moves with tuning, and not with x

    label: int = scratch(0)
    weight: float = scratch(1.0)
    emphasis: float = scratch(1.0)  # the weight of a tuning step: near 1 on average
    balance: float = scratch(1.0)  # what it counts for in tuning that leaves repeats out
    serial: int = scratch(0)  # how many rows were learned before it
    is_recalled: bool = scratch(False)  # from the sample, so estimators should leave it out
    has_record: bool = scratch(True)  # the space's record is this row's, tokens and all
    is_repeat: bool = scratch(False)  # an equal row has been learned, whatever its label
    is_within: bool = scratch(False)  # from a part of a sorted stream that has gone by
    in_long_run: bool = scratch(False)  # the stream seems to be sorted by class
    lacks_room: bool = scratch(False)  # the model has to grow before it can learn the row
    alarms: int = scratch(0)  # of a change of concept, which its label has set off
    rising_since: int = scratch(0)  # the row from which the loss behind the last of them rose

    scores: Array = scratch(array(np.float64, "views", CLASSES))  # log f_i(x), view by view
    posterior: Array = scratch(array(np.float64, CLASSES))  # of view 0, for `tune` and `learn`
    view_posterior: Array = scratch(array(np.float64, CLASSES))  # room for any other

    def __init__(self, space: Space, views: int) -> None:
        self.views = views
        super().__init__(space=space)

    @compiled
    def read(self, confine: bool) -> None:
        """Take up the current record. If told to, keep each number within the range learned."""
        space, record = self.space, self.space.record
        for feature in range(space.features):
            field = space.source[feature]
            raw = take(space.aspect[feature], record.cell[field], record.kind[field])
            self.raw[feature] = self.given[feature] = clip(raw, -LARGEST, LARGEST)
            self.may_be_zero[feature] = record.kind[field] == ABSENT
        self.is_confined = self.is_lost = False
        if confine:
            self._confine()
        self._scale()
        self.serial, self.is_recalled, self.has_record = space.rows, False, True

    @compiled
    def recall(self, sample: RowStore, slot: int) -> None:
        """Take up a stored row, with its label."""
        for feature in range(self.space.features):
            self.raw[feature], self.may_be_zero[feature] = sample.raw[slot, feature], True
        self._scale()
        self.label, self.weight = sample.label[slot], sample.weight[slot]
        self.serial, self.is_recalled, self.is_repeat = sample.serial[slot], True, False
        self.has_record, self.balance = False, 1.0

    @compiled
    def _confine(self) -> None:
        """No estimate knows what lies past the data, so take the edge or, far past it, nothing.

        A feature that has only just joined a long stream is left out too.
        """
        space, outside, far, present = self.space, 0, 0, 0
        for feature in range(space.features):
            raw, lowest, highest = self.raw[feature], space.lowest[feature], space.highest[feature]
            is_sparse = space.scaling.is_sparse[feature]
            lowest, highest = (min(lowest, 0), max(highest, 0)) if is_sparse else (lowest, highest)
            is_judged = (highest > lowest) & ~space.scaling.is_category[feature]
            excess = max(lowest - raw, raw - highest)
            is_far = is_judged & (excess > FAR_RANGES * (highest - lowest))
            age = space.rows - space.born[feature]
            is_newcomer = (
                is_judged & ~is_sparse & (age < min(NEWCOMER_ROWS, space.born[feature] / 4))
            )
            is_changed = (is_judged & (excess > 0)) | is_newcomer
            edge = math.nan if is_far | is_newcomer else clip(raw, lowest, highest)
            self.raw[feature] = edge if is_changed else raw
            outside, far, present = outside + is_changed, far + is_far, present + (raw == raw)
        self.is_confined = outside > 0
        self.is_lost = 0 < far == present and space.record.tokens.count == 0

    @compiled
    def _scale(self) -> None:
        """In several passes, since one that wrote to so many arrays would not be vectorised."""
        scaling, features, value = self.space.scaling, self.space.features, self.value
        for feature in range(features):
            raw = self.raw[feature]
            is_zero = math.isnan(raw) & self.may_be_zero[feature] & scaling.is_sparse[feature]
            value[feature] = 0.0 if is_zero else raw
        for feature in range(features):
            standard = standardize(value[feature], scaling.center[feature], scaling.scale[feature])
            self.standard[feature] = 0.0 if math.isnan(value[feature]) else standard
        log_slope, shapes = 0.0, flat(scaling.shape)
        for feature in range(features):
            shape, standard = unpacked(shapes, SHAPE_SIZE * feature), self.standard[feature]
            self.warped[feature], change = warp(shape, standard), log(slope(shape, standard))
            log_slope += 0.0 if math.isnan(value[feature]) else change
        self.log_slope = log_slope
        for feature in range(features):
            self.bounded[feature] = clip(self.warped[feature], -BOUND, BOUND)
        for feature in range(features):
            is_as_given = scaling.is_category[feature] | math.isnan(value[feature])
            given, warped = np.float32(value[feature]), self.warped[feature]
            self.warped[feature] = given if is_as_given else warped
        for feature in range(features):
            varies = scaling.is_category[feature] | (scaling.scale[feature] > 0)
            self.active[feature] = varies & (value[feature] == value[feature])

    @compiled
    def equals(self, raw: Array) -> bool:
        differs = False
        for feature in range(self.space.features):
            mine, theirs = self.raw[feature], raw[feature]
            differs |= (mine != theirs) & ~(math.isnan(mine) & math.isnan(theirs))
        return not differs

    @compiled
    def infer(self, view: int, posterior: Array) -> float:
        """Put one view's posterior in `posterior`, and return its log f(x)."""
        space = self.space
        for label in range(space.classes):
            posterior[label] = self.scores[view, label] + space.log_share[label]
        return softmax(posterior, space.classes)

    def log_scale(self) -> float:
        """What turns a log-density in the units of the data into one in standard units."""
        numbers = self.space.number[: self.space.numbers]
        return float(np.log(self.space.scaling.scale[numbers[self.active[numbers]]]).sum())
