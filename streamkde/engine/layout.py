"""The shape of a model: its classes, its fields and their dense features, and how they change.

Every change is all or nothing, so a lack of memory leaves the model as it was.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, FIELDS, LEVELS, NUMBERS, ROWS, Array
from streamkde.densities.pool import PoolEstimate
from streamkde.engine.driver import Driver
from streamkde.schema import cells
from streamkde.schema.fields import Fields, name_hash
from streamkde.schema.labels import Labels
from streamkde.space import aspects

Column = tuple[int, int]  # a field, and one aspect of it

# Values of categories that a dense estimator can count, over all features: alone, and beside
# `Counts`, which is there for the rest.
LEVEL_ENTRIES, FEWER_LEVEL_ENTRIES = 8192, 2048
FIRST_ROWS = 64
JUDGED_ROWS = 128  # values of a feature from which it can be told to be an id or a clock
ID_SHARE = 0.9  # of distinct values
CLOCK_ORDER = 0.9  # the correlation of a time with its place in the stream


def room_for(count: int, step: int) -> int:
    """A length with some to spare, so that growing one by one takes linear time."""
    step = max(step, 2 ** (count.bit_length() - 3)) if count else step
    return -(-count // step) * step


def rows_room(rows: int) -> int:
    """For so many rows and one more."""
    return max(FIRST_ROWS, 4 ** -(-rows.bit_length() // 2))


class Layout:
    def __init__(self, driver: Driver, fields: Fields, labels: Labels) -> None:
        self.driver, self.fields, self.labels = driver, fields, labels
        self.record, self.space = driver.record, driver.row.space
        self.sizes = dict.fromkeys((ROWS, FIELDS, FEATURES, NUMBERS, LEVELS, CLASSES), 0)

    def add(
        self,
        names: Sequence[Hashable] = (),
        columns: Sequence[Column] = (),
        labels: Sequence[Hashable] = (),
    ) -> None:
        """Make a place for new fields, features and classes."""
        record, space = self.record, self.space
        numbers = space.numbers + sum(aspect != aspects.CODE for _, aspect in columns)
        classes = space.classes + len(labels)
        with self.driver.atomically():
            self._fit(record.fields + len(names), space.features + len(columns), numbers, classes)
        for name in names:
            record.add_field(name_hash(name))
        for column in columns:
            space.add_feature(*column)
        space.classes = classes
        self.labels.add(labels)
        if names:
            self.fields.arrange([*self.fields.names, *names])
        self.settle()

    def add_for_row(
        self, names: Sequence[Hashable], values: Sequence[float], labels: Sequence[Hashable]
    ) -> None:
        """Add a row's class, and its new fields with the features that their cells need."""
        kinds = enumerate(map(cells.kind_of_cell, values), start=self.record.fields)
        columns = [(field, a) for field, kind in kinds for a in aspects.BY_KIND.get(kind, ())]
        self.add(names, columns, labels)
        if not self.record.fields:  # no field's first value will call for a plan
            self.plan()

    def prepare_for(self, unready: list[tuple[int, int]]) -> None:
        """Make room for one more row, and for what the first values of some kind need."""
        if unready:
            self._prepare_fields(unready)
        self.expect_rows(self.space.rows)
        self.driver.estimate.make_room()
        self.driver.is_scored = False

    def _prepare_fields(self, unready: list[tuple[int, int]]) -> None:
        known, ready = set(self.space.columns()), self.record.ready.tolist()
        wanted = (
            (field, aspect)
            for field, kind in unready
            for aspect in aspects.BY_KIND.get(kind, ())
            if not ready[field] & aspects.SETTLED_BY[aspect]
        )
        self.add(columns=[column for column in wanted if column not in known])
        with self.driver.atomically():
            self.record.ready = self.record.ready.copy()
            for field, kind in unready:
                self.record.ready[field] |= 1 << kind
            self.plan()
        self.settle()

    def expect_rows(self, rows: int) -> None:
        """Let the stores of rows take so many, and one more."""
        if rows >= self.sizes[ROWS]:
            with self.driver.atomically():
                self.resize(self.sizes | {ROWS: rows_room(rows)})

    def plan(self) -> None:
        if isinstance(self.driver.estimate, PoolEstimate):
            with self.driver.atomically():
                self.driver.estimate.plan(self.space)
            self.driver.is_scored = False

    def retire(self, fields: Array, classes: Array) -> None:
        """Drop what is flagged, and any feature that has proved to be an id or a clock."""
        record = self.record
        record.clocks.review(record.present(), record.are_times())
        is_unused = fields | (record.clocks.is_staggered[: record.fields] & self.driver.is_compiled)
        features = is_unused[self.space.source[: self.space.features]]
        if self.driver.is_compiled:  # a user's own estimator may count on every feature
            features[self._misleading()] = True
        if fields.any() or features.any() or classes.any():
            self.select(*(np.flatnonzero(~flags) for flags in (fields, features, classes)))

    def select(self, fields: Array, features: Array, classes: Array) -> None:
        """Keep just these fields, features and classes, in this order."""
        driver, space = self.driver, self.space
        number_of = {feature: n for n, feature in enumerate(space.number[: space.numbers].tolist())}
        numbers = np.array([number_of[f] for f in features.tolist() if f in number_of], int)
        orders = {FIELDS: fields, FEATURES: features, NUMBERS: numbers, CLASSES: classes}
        weights = space.class_weight.tolist()
        counts = [self.record.fields, space.features, space.numbers, space.classes]
        with driver.atomically():
            for (axis, order), count in zip(orders.items(), counts, strict=True):
                if not np.array_equal(order, np.arange(count)):
                    driver.reorder(axis, order)
            self._fit(*map(len, orders.values()))
        self.record.fields, space.features, space.numbers, space.classes = map(len, orders.values())
        self.fields.arrange(self.fields.names[field] for field in fields)
        self.labels.select(classes.tolist(), weights)
        driver.follow_layout()
        self.settle()

    def settle(self) -> None:
        """Bring what is derived from the layout up to date."""
        names, record = self.fields.names, self.record
        self.space.names = [
            f"{names[field]}.{aspects.SUFFIXES[aspect]}"
            if aspect in aspects.SUFFIXES
            else names[field]
            for field, aspect in self.space.columns()
        ]
        wordless = record.is_wordless[: record.fields].tolist()
        self.fields.drop_words(frozenset(itertools.compress(names, wordless)))
        self.driver.is_scored = False

    def resize(self, sizes: dict[str, int]) -> None:
        if sizes != self.sizes:
            self.driver.resize(sizes)
            self.driver.row_limit = sizes[ROWS]
            self.sizes = sizes

    def _fit(self, fields: int, features: int, numbers: int, classes: int) -> None:
        entries = FEWER_LEVEL_ENTRIES if self.fields.keeps_tokens else LEVEL_ENTRIES
        self.resize(
            {
                ROWS: max(rows_room(self.space.rows), self.sizes[ROWS]),
                FIELDS: room_for(fields, 4),
                FEATURES: room_for(features, 4),
                NUMBERS: room_for(numbers, 4),
                LEVELS: (self.sizes[LEVELS] or entries) if features > numbers else 0,
                CLASSES: room_for(classes, 2 if classes <= 2 else 4 if classes <= 16 else 16),
            }
        )

    def _misleading(self) -> list[int]:
        """Times that only grow and, if tokens are counted, categories that seldom come again."""
        space, sample, found = self.space, self.space.sample, []
        times = (self.record.seen[cells.DATE] + self.record.seen[cells.TIME]).tolist()
        for feature, (field, aspect) in enumerate(space.columns()):
            is_time = aspect == aspects.AMOUNT and times[field] > 0
            if not (is_time or (aspect == aspects.CODE and self.fields.keeps_tokens)):
                continue
            column = sample.raw[: sample.size, feature]
            is_present = ~np.isnan(column)
            values = column[is_present]
            if len(values) < JUDGED_ROWS:
                continue
            if (
                _is_clock(values, sample.serial[: sample.size][is_present])
                if is_time
                else _is_id(values)
            ):
                found.append(feature)
        return found


def _is_id(codes: Array) -> bool:
    return len(np.unique(codes)) > ID_SHARE * len(codes)


def _is_clock(seconds: Array, serials: Array) -> bool:
    return bool(np.ptp(seconds)) and abs(np.corrcoef(seconds, serials)[0, 1]) > CLOCK_ORDER
