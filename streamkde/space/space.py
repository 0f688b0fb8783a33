"""The class counts, a sample of the latest rows, and the schedule on which the scaling follows it.

A feature is *sparse* if rows leave it out to mean zero, as one-hot and bag-of-words dicts do. That
is assumed where it has never been 0 or None, and either is sometimes absent and has one value only,
or is absent from most rows and its values are not far from zero. Any other gap is a missing value.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from streamkde.compiled import (
    CLASSES,
    FEATURES,
    FIELDS,
    NUMBERS,
    ROWS,
    Array,
    State,
    array,
    compiled,
    link,
    part,
    scratch,
)
from streamkde.compiled.maths import chance, log
from streamkde.schema.cells import ABSENT
from streamkde.schema.record import Record
from streamkde.space.aspects import CODE
from streamkde.space.scaling import Scaling
from streamkde.space.store import RowStore

if TYPE_CHECKING:
    from streamkde.space import Row

YOUTH = 256  # up to this row the sample holds the whole stream, and summaries can be rebuilt
RESCALE_EVERY = 4096  # rows, once the doubling schedule has reached it
AT_ONCE = 32  # features that are scaled at one row of the schedule
NEWCOMER_EVERY = 64  # rows between looks at features that have varied only a few times
FAIR_SHARE = 0.7  # of a class's proportional share of a store, which no other class may take
LANDMARK_SHARE = 0.5  # of a store
SPARSE_BELOW, DENSE_ABOVE = 0.4, 0.6  # shares of rows present; the gap stops a flicker
NEAR_ZERO = 8.0  # values whose mean is more deviations than this from zero are not counts
FLAG_ROWS = 4
COLLAPSE = 8.0  # a newcomer's scale that shrinks by this factor had been set by a wild value


class Space(State):
    record: Record = link()
    features: int = 0
    numbers: int = 0
    classes: int = 0
    rows: int = 0
    total_weight: float = 0.0
    is_sorted: bool = False  # by a feature or by class, as far as a pool can tell
    next_upkeep: int = 0  # the count of rows at which the driver hands back to Python
    source: Array = array(np.int64, FEATURES, holds=FIELDS)  # the field that a feature is from
    aspect: Array = array(np.int64, FEATURES)  # what it takes from that field
    number: Array = array(np.int64, NUMBERS, holds=FEATURES)  # which features are numeric
    class_rows: Array = array(np.int64, CLASSES)
    class_weight: Array = array(np.float64, CLASSES)
    class_first: Array = array(np.int64, CLASSES)  # rows learned before its first, and its last
    class_last: Array = array(np.int64, CLASSES)
    log_share: Array = array(np.float64, CLASSES)  # log N_i / n

    scaling: Scaling = part()
    sample: RowStore = part()
    cursor: int = 0  # the sample's slot that was written last

    # Each feature's history.
    born: Array = array(np.int64, FEATURES)  # the row at which it was first seen
    first: Array = array(np.float64, FEATURES, fill=math.nan)  # its first value
    lowest: Array = array(np.float64, FEATURES, fill=math.inf)
    highest: Array = array(np.float64, FEATURES, fill=-math.inf)
    present: Array = array(np.int64, FEATURES)
    varied: Array = array(np.int64, FEATURES)  # values other than the first
    varied_before: Array = array(np.int64, FEATURES)  # the same, when it was last scaled

    due: Array = scratch(array(np.bool_, FEATURES))
    forgotten: Array = scratch(array(np.bool_, FEATURES))  # summaries of it no longer hold
    rebuilding: bool = scratch(False)  # all are forgotten, and are to be made again from the sample
    column: Array = scratch(array(np.float64, "room"))

    def __init__(self, sample_rows: int, record: Record | None = None) -> None:
        self.sample_rows = sample_rows
        self.names: list[Hashable] = []  # of the features, for estimators in plain Python
        self.other_share = 0.0  # during a merge, the other model's part of the rows
        sample = RowStore(slots=sample_rows, gap=math.nan)
        super().__init__(record=record or Record(), scaling=Scaling(), sample=sample)

    @property
    def room(self) -> int:
        return min(self.sample_rows, self.size_of(ROWS))

    def add_feature(self, field: int, aspect: int) -> None:
        feature = self.features
        self.source[feature], self.aspect[feature] = field, aspect
        self.scaling.is_category[feature] = aspect == CODE
        self.born[feature] = self.rows
        self.features += 1
        if aspect != CODE:
            self.number[self.numbers] = feature
            self.numbers += 1

    def columns(self) -> list[tuple[int, int]]:
        """Each feature's field and aspect."""
        count = self.features
        return list(zip(self.source[:count].tolist(), self.aspect[:count].tolist(), strict=True))

    @compiled
    def ask_for_upkeep(self, rows: int) -> None:
        """Have `Estimate.upkeep` called once so many rows have been learned, if not before."""
        self.next_upkeep = min(self.next_upkeep, rows)

    @compiled
    def is_protected(self, store: RowStore, label: int) -> bool:
        """Whether a class is down to the slots of a store that it is entitled to."""
        share = FAIR_SHARE * self.class_rows[label] / self.rows
        least = (1 - FAIR_SHARE) / max(2 * self.classes, 16)
        return store.held[label] <= store.slots * (share + least)

    @compiled
    def is_landmark(self, store: RowStore, slot: int) -> bool:
        """Whether a stored row is one of a uniform sample, which a sorted stream must not lose."""
        draw = chance(store.serial[slot], -1)
        return self.is_sorted and draw * self.rows < LANDMARK_SHARE * store.slots

    @compiled
    def mean_weight(self) -> float:
        return self.total_weight / self.rows if self.rows else 1.0

    @compiled
    def spread(self, label: int, evenly: bool) -> float:
        """A class's part of a probability that is spread over all: evenly, or by their shares."""
        return (
            1 / self.classes
            if evenly
            else self.class_weight[label] / max(self.total_weight, 1e-300)
        )

    @compiled
    def learn(self, row: Row) -> None:
        """Count the row, and put it in the sample in place of the oldest that can be spared."""
        self.class_last[row.label] = self.rows
        if not self.class_rows[row.label]:
            self.class_first[row.label] = self.rows
        self.rows += 1
        self.class_rows[row.label] += 1
        self.total_weight += row.weight
        self.class_weight[row.label] += row.weight
        total = self.total_weight
        for label in range(self.classes):
            self.log_share[label] = log(self.class_weight[label] / total)

        sample = self.sample
        slot = sample.size
        if slot == sample.slots:
            slot = self.cursor
            for turn in range(2 * sample.slots):
                slot = slot + 1 if slot + 1 < sample.slots else 0
                label = sample.label[slot]
                can_go = label == row.label or not self.is_protected(sample, label)
                if can_go and (turn >= sample.slots or not self.is_landmark(sample, slot)):
                    break
        self.cursor = slot
        sample.put(slot, row)

    @compiled
    def watch(self, row: Row) -> bool:
        """Note the row's features, and tell whether any is due for a new scale."""
        scaling, rows = self.scaling, self.rows
        newcomers = rows % NEWCOMER_EVERY == 0
        any_due = False
        is_scheduled = False
        for feature in range(self.features):
            if feature % AT_ONCE == 0:  # a wide row's features take turns, or it would stall
                turn = rows - (feature // AT_ONCE if rows > YOUTH else 0)
                is_scheduled = turn & (turn - 1) == 0 or turn % RESCALE_EVERY == 0
            raw, varied = row.raw[feature], self.varied[feature]
            is_spelled_out = self.record.is_spelled_out[self.source[feature]]
            if math.isnan(raw):
                due = self._is_flag(feature) and not (scaling.is_sparse[feature] or is_spelled_out)
            else:
                self.lowest[feature] = min(self.lowest[feature], raw)
                self.highest[feature] = max(self.highest[feature], raw)
                self.present[feature] += 1
                due = self.present[feature] == 1
                if due:
                    self.first[feature] = raw
                elif raw != self.first[feature]:
                    self.varied[feature] = varied + 1
                    due = varied == 0
                due |= scaling.is_wild(feature, raw) & ~scaling.is_category[feature]
            due |= scaling.is_sparse[feature] & is_spelled_out
            due |= is_scheduled | (newcomers & (varied > 2 * self.varied_before[feature]))
            self.due[feature] = due
            any_due |= due
        return any_due

    @compiled
    def rescale(self) -> bool:
        """Scale the features that are due, flag what that changes, and tell if anything did."""
        scaling, has_changed = self.scaling, False
        rebuilding = self.rebuilding = self.rows <= YOUTH and self.rows & (self.rows - 1) == 0
        for feature in range(self.features):
            scaling.remember(feature)
            self.forgotten[feature] = rebuilding
            if self.due[feature]:
                self._rescale_feature(feature, rebuilding or self.present[feature] == 1)
            has_changed |= scaling.moved[feature] | self.forgotten[feature]
        return has_changed

    @compiled
    def _rescale_feature(self, feature: int, afresh: bool) -> None:
        scaling, sample = self.scaling, self.sample
        size = 0
        for slot in range(sample.size):
            self.column[size] = sample.raw[slot, feature]
            size += not math.isnan(self.column[size])
        was_sparse, is_sparse = scaling.is_sparse[feature], self._looks_sparse(feature, size)
        scaling.is_sparse[feature] = is_sparse
        scaling.moved[feature] = is_sparse != was_sparse or self.present[feature] == 1
        if is_sparse:
            self.column[size : sample.size] = 0.0
            size = sample.size
        is_forgotten = was_sparse and not is_sparse
        if size and not scaling.is_category[feature]:
            scaling.estimate(feature, self.column, size, afresh or is_forgotten)
            collapsed = COLLAPSE * scaling.scale[feature] < scaling.old_scale[feature]
            is_forgotten |= collapsed and self.varied[feature] <= YOUTH and not is_sparse
        self.forgotten[feature] |= is_forgotten
        self.varied_before[feature] = self.varied[feature]

    @compiled
    def _is_flag(self, feature: int) -> bool:
        """Whether a feature is absent or else has one value, and not just for want of a second."""
        is_settled = self.first[feature] == 1 or self.present[feature] >= FLAG_ROWS
        has_been_absent = self.record.seen[ABSENT, self.source[feature]] > 0
        return self.varied[feature] == 0 and is_settled and has_been_absent

    @compiled
    def _looks_sparse(self, feature: int, size: int) -> bool:
        """Judge a feature by its history, and by its `size` values in `column`."""
        if self.record.is_spelled_out[self.source[feature]]:
            return False
        if self.varied[feature] == 0:
            return self._is_flag(feature)
        was_sparse = self.scaling.is_sparse[feature]
        share = self.present[feature] / (self.rows - self.born[feature])
        if self.scaling.is_category[feature] or share > (
            DENSE_ABOVE if was_sparse else SPARSE_BELOW
        ):
            return False
        mean = deviation = 0.0
        for index in range(size):
            mean += self.column[index] / size
        for index in range(size):
            deviation = max(deviation, abs(self.column[index] - mean))
        return was_sparse if deviation == 0 else abs(mean) <= NEAR_ZERO * deviation

    def merge(self, other: Space) -> None:
        """Add the counts and the sample of a space with the same features, and scale afresh."""
        self.rows, self.is_sorted = self.rows + other.rows, False
        self.total_weight += other.total_weight
        self.class_first[:], self.class_last[:] = 0, self.rows
        self.class_rows += other.class_rows
        self.class_weight += other.class_weight
        self.log_share[: self.classes] = np.log(
            self.class_weight[: self.classes] / self.total_weight
        )
        self.sample.keep_latest(other.sample)

        differ = np.abs(self.first - other.first) > 0
        self.varied += np.where(differ, other.present, other.varied)
        self.first = np.where(np.isnan(self.first), other.first, self.first)
        self.lowest = np.minimum(self.lowest, other.lowest)
        self.highest = np.maximum(self.highest, other.highest)
        self.present += other.present
        self.born += other.born
        scaling, unscaled = self.scaling, self.scaling.scale == 0
        for name in ("center", "scale", "shape", "low", "high"):
            getattr(scaling, name)[unscaled] = getattr(other.scaling, name)[unscaled]
        self.due[:] = True
        self.rescale()
        scaling.moved[:] = True
        self.sample.rescale(self)

    def adopt_scaling(self, other: Space) -> None:
        """Take another space's scaling, and flag the change as `rescale` would."""
        scaling = self.scaling
        scaling.old_center[:], scaling.old_scale[:] = scaling.center, scaling.scale
        scaling.old_shape[:], was_sparse = scaling.shape, scaling.is_sparse.copy()
        scaling.restore(other.scaling.arrays())
        scaling.moved[:] = (
            (scaling.center != scaling.old_center)
            | (scaling.scale != scaling.old_scale)
            | (scaling.shape != scaling.old_shape).any(axis=1)
            | (scaling.is_sparse != was_sparse)
        )
