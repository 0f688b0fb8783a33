"""Choose how each column of a table is decoded."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from streamkde.files.cells import BadCell, Spelling
from streamkde.files.dates import Times
from streamkde.files.decoders import NOT_FINITE, AsWritten, Booleans, Decoder, Numbers
from streamkde.files.numbers import LEAST_WITH_UNIT, decimal_mark, shared_unit
from streamkde.files.text import PLACEHOLDERS, holds, trimmed, without
from streamkde.records import Role

# Distinct values of a column that have a say in how it is decoded.
SAMPLE = 100
SPARSE = 0.1
NOT_FEATURES = (Role.LABEL, Role.WEIGHT, Role.IGNORED)


@dataclass
class Column:
    """How one column, or one key of JSON records, was read."""

    role: Role
    known_as: str | None = None  # Its kind in a trained model.
    purpose: str | None = None  # Why it is no feature, where its role does not say.
    decoder: Decoder | None = None  # For text, once it has shown a value.
    stored_as: str = "empty"  # For values that come with a type.
    is_key: bool = False  # Of JSON records, which need not all have it.
    values: int = 0  # Cells that were not missing.
    sample: Counter[str] = field(default_factory=Counter)

    def describe(self) -> str:
        """What it was read as, in a word or two."""
        if self.role in NOT_FEATURES:
            return self.purpose or self.role.value
        if self.role is not Role.FEATURE and not isinstance(self.decoder, Numbers):
            return self.role.value
        return self.decoder.name if self.decoder else self.stored_as

    def is_sparse(self, rows: int) -> bool:
        """Whether it is a key that few of the `rows` read had, such as a word."""
        return self.is_key and self.role is Role.FEATURE and self.values < SPARSE * rows

    def missing(self, rows: int) -> int:
        """How many of the `rows` read had no value here."""
        return 0 if self.role is Role.IGNORED else rows - self.values

    def read(self, cells: pa.Array) -> pa.Array:
        """The plain values of `cells`."""
        if cells.type != pa.string():
            values = _from_typed(cells)
            self.stored_as = _kind_of(values.type) or self.stored_as
        else:
            values = (self.decoder or AsWritten()).read(cells)
        self.values += len(values) - values.null_count
        return values if values.null_count < len(values) else pa.nulls(len(values))


class Notation:
    """Gives decoders to the columns of a source, which share a date format and a decimal mark."""

    def __init__(self, spelling: Spelling) -> None:
        self._decimal = spelling.decimal
        self._date_format = spelling.date_format

    def study(self, columns: list[tuple[Column, pa.Array]], point_in_doubt: bool) -> None:
        """Look at the next cells of `columns`. One that has held only words may yet hold more."""
        unmarked, marks = [], Counter[str]()
        for column, cells in columns:
            if cells.type != pa.string():
                continue
            if len(column.sample) < SAMPLE and not isinstance(column.decoder, Numbers | Times):
                column.sample.update(_sample(cells))
                column.decoder = self._choose(column)
            if isinstance(numbers := column.decoder, Numbers):
                if numbers.mark is None and holds(cells, "[.,]"):
                    numbers.mark = decimal_mark(map(numbers.unit.remove, _sample(cells)))
                    unmarked += [numbers] * (numbers.mark is None)
                marks.update(numbers.mark or "")
        for numbers in unmarked:
            numbers.mark = max(marks, key=marks.__getitem__, default=None)
            numbers.point_in_doubt = point_in_doubt

    def _choose(self, column: Column) -> Decoder | None:
        sample, strict = column.sample, column.role in (Role.NUMBER, Role.WEIGHT)
        if column.role in (Role.CATEGORY, Role.TEXT):
            return AsWritten()
        if not sample:
            return None
        if not strict and all(map(Booleans().fits, sample)):
            return Booleans()
        fitting = sum(count for text, count in sample.items() if Numbers().fits(text))
        # Numbers among many more words, such as "unknown", are a category to the model too.
        among_words = 0 < 2 * fitting < sample.total()
        if not strict and column.known_as in ("category", "text") and not among_words:
            return AsWritten()
        if not strict and mostly(times := Times(self._date_format), sample):
            return times
        expected = strict or column.known_as == "number"
        unit = shared_unit(sample, least=1 if expected else LEAST_WITH_UNIT)
        numbers = Numbers(self._decimal, unit=unit, strict=strict)
        return numbers if expected or mostly(numbers, sample) else AsWritten()


def _sample(cells: pa.Array) -> dict[str, int]:
    """The first distinct values, each with its count."""
    counts = without(trimmed(cells), PLACEHOLDERS).drop_null().value_counts()[:SAMPLE]
    return dict(zip(*(part.to_pylist() for part in counts.flatten()), strict=True))


def mostly(decoder: Numbers | Times, sample: dict[str, int]) -> bool:
    """Whether half the cells fit, or half the distinct values."""
    fitting = [count for text, count in sample.items() if decoder.fits(text)]
    shares = (len(fitting), len(sample)), (sum(fitting), sum(sample.values()))
    return bool(fitting) and any(2 * part >= whole for part, whole in shares)


def _from_typed(cells: pa.Array) -> pa.Array:
    """Durations and times of day become seconds, and NaN is missing."""
    kind = cells.type
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        unit = pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
        microseconds = cells.cast(unit, safe=False).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)
    if pa.types.is_temporal(kind):
        return cells.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    if not pa.types.is_floating(kind):
        return cells
    if (row := pc.index(pc.is_inf(cells), True).as_py()) >= 0:
        raise BadCell(row, NOT_FINITE)
    return pc.if_else(pc.is_nan(cells), None, cells)


def _kind_of(kind: pa.DataType) -> str | None:
    if pa.types.is_null(kind):
        return None
    if pa.types.is_nested(kind):
        return "list"
    if pa.types.is_temporal(kind):
        return Times.name
    return Booleans.name if pa.types.is_boolean(kind) else "number"
