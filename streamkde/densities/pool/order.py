"""Whether the rows have come sorted by a feature or by class, and a uniform sample of them if so.

Such a stream looks like one that drifts, and while it lasts every row lies past the last. A row
from *within* the range that has gone by is another matter: it calls for the members that remember
all of it. The pool learns which those are on the sample kept here.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, ROWS, Array, Sizes, State, array, compiled, part
from streamkde.compiled.maths import chance
from streamkde.schema.stored import MOST_RECORDS, StoredRecords
from streamkde.space import Row, RowStore, Space
from streamkde.space.aspects import AMOUNT, CODE

FEWEST_ROWS = 128  # in order, before that means anything
SHORTEST_RUNS = 16  # on average, of a category that the rows are sorted by
CONSTANT, RISING, FALLING, IN_RUNS, UNSORTED = range(5)


class Order(State):
    sample: RowStore = part()
    records: StoredRecords = part()  # the same rows, for the counts
    order: Array = array(np.int64, FEATURES)
    last: Array = array(np.float64, FEATURES, fill=math.nan)
    changes: Array = array(np.int64, FEATURES)
    last_label: int = -1
    classes_in_runs: bool = True  # each has come in one run
    is_sorted: bool = False
    has_tokens: bool = False
    may_be_sorted: bool = True

    def __init__(self) -> None:
        super().__init__(sample=RowStore(slots=MOST_RECORDS), records=StoredRecords())

    @compiled
    def learn(self, row: Row) -> None:
        space, sample = row.space, self.sample
        if row.is_repeat or not self.may_be_sorted:
            space.is_sorted = self.is_sorted
            return
        self.classes_in_runs &= row.label == self.last_label or space.class_rows[row.label] == 1
        self.last_label, self.may_be_sorted = row.label, self.classes_in_runs
        self.is_sorted = self.is_by_class(space)
        for feature in range(space.features):
            value = row.raw[feature]
            if self.order[feature] != UNSORTED and value != self.last[feature] and value == value:
                self._follow(space, feature, value)
            self.may_be_sorted |= self.order[feature] != UNSORTED
            self.is_sorted |= self._sorts(space, feature)
        space.is_sorted = self.is_sorted
        slot = (
            sample.size if sample.size < sample.slots else int(chance(space.rows, -1) * space.rows)
        )
        if slot < sample.slots:
            sample.put(slot, row)
            self.records.put(slot, space.record)
        has_tokens = space.record.tokens.count > 0
        if has_tokens > self.has_tokens or not self.may_be_sorted:
            space.ask_for_upkeep(space.rows)
        self.has_tokens |= has_tokens

    @compiled
    def recall(self, row: Row, turn: int) -> None:
        """Take up a random row of the sample."""
        slot = int(chance(row.space.rows, -3 - turn) * self.sample.size)
        row.recall(self.sample, slot)
        self.records.get(slot, row.space.record)
        row.has_record = True

    @compiled
    def is_by_class(self, space: Space) -> bool:
        return self.classes_in_runs and 1 < space.classes <= space.rows / SHORTEST_RUNS

    @compiled
    def _follow(self, space: Space, feature: int, value: float) -> None:
        """Note a value that differs from the last."""
        last, self.last[feature] = self.last[feature], value
        if math.isnan(last):
            return
        self.changes[feature] += 1
        order = UNSORTED
        if space.aspect[feature] == AMOUNT:
            order = RISING if value > last else FALLING
        elif space.aspect[feature] == CODE and not self._holds(feature, value):
            order = (
                IN_RUNS
                if self.changes[feature] * SHORTEST_RUNS < space.rows + FEWEST_ROWS
                else order
            )
        self.order[feature] = order if self.order[feature] in (CONSTANT, order) else UNSORTED

    @compiled
    def _sorts(self, space: Space, feature: int) -> bool:
        is_usual = space.present[feature] >= max(FEWEST_ROWS, space.rows // 2)
        return is_usual and CONSTANT < self.order[feature] < UNSORTED

    @compiled
    def _holds(self, feature: int, code: float) -> bool:
        for slot in range(self.sample.size):  # noqa: SIM110 (compiled code has no generators)
            if self.sample.raw[slot, feature] == code:
                return True
        return False

    @compiled
    def is_within(self, row: Row) -> bool:
        """Whether a row belongs to a part of a sorted stream that has gone by."""
        if not self.is_sorted:
            return False
        if self.is_by_class(row.space):
            return True
        for feature in range(row.space.features):
            value, last, order = row.given[feature], self.last[feature], self.order[feature]
            if self._sorts(row.space, feature) and value != last:
                is_behind = value < last if order == RISING else value > last
                if self._holds(feature, value) if order == IN_RUNS else is_behind:
                    return True
        return False

    def upkeep(self) -> None:
        if self.sample.size and not self.may_be_sorted:
            self.forget()
        elif self.may_be_sorted and self.has_tokens and not self.records.depth:
            self.records.make_room_for_tokens()

    def fit(self, sizes: Sizes) -> Sizes:
        """The sample is let go once the stream has proved to be in no order."""
        return sizes if self.may_be_sorted or self.sample.size else {**sizes, ROWS: 0}

    def reorder(self, axis: str, order: Array) -> None:
        if axis == CLASSES:  # the two stores would fall out of step
            self.forget()
        super().reorder(axis, order)

    def forget(self) -> None:
        """For a model that has not seen its rows in the order that they came."""
        with self.atomically():
            self.is_sorted = self.may_be_sorted = False
            self.sample.size = 0
            self.allocate()
