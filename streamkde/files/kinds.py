"""The kinds of column: how to recognise each, and how to read its cells.

Each `read` lets Arrow convert the whole column, and goes value by value only if Arrow cannot.
"""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from streamkde.files.cells import BadCell
from streamkde.files.numbers import read_number
from streamkde.files.text import convert_each, to_text, without
from streamkde.records import BOOLEANS, ISO_TIME, as_seconds

# These mean "no value" among numbers or dates, though they could name a category.
PLACEHOLDERS = frozenset({"-", "--", "\u2013", "\u2014", ".", "none"})
INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
OTHER_DATE = re.compile(
    r"(\d\d?/\d\d?/\d\d(\d\d)?|\d\d?[-.]\d\d?[-.]\d{4}|\d{4}[/.]\d\d?[/.]\d\d?"
    r"|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d\d(\d\d)?|[A-Z][a-z]{2,8} \d\d?, \d{4})( .*)?"
)
REMEDY = "fix the cell, or name the column in --categorical or --ignore"


class Categories:
    name = "category"

    def read(self, cells: pa.Array) -> pa.Array:
        return to_text(cells)


class Booleans:
    name = "true or false"

    def fits(self, text: str) -> bool:
        return text.lower() in BOOLEANS

    def read(self, cells: pa.Array) -> pa.Array:
        if cells.type == pa.bool_():
            return cells
        return convert_each(_values(cells), self._parse, pa.bool_())

    def _parse(self, text: str) -> bool:
        if not self.fits(text):
            raise ValueError(f"is not true or false like the rest; {REMEDY}")
        return BOOLEANS[text.lower()]


@dataclass
class Numbers:
    mark: str | None  # None if the file does not show its decimal mark.
    point_in_doubt: bool = False  # Whether 1.234 may then be a thousand and more.
    whole: bool = True  # Integers stay integers, so that a long id keeps its digits.

    @property
    def name(self) -> str:
        return "number, decimal comma" if self.mark == "," and not self.whole else "number"

    def fits(self, text: str) -> bool:
        return bool(read_number(text) or INFINITY.fullmatch(text))

    def read(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_integer(cells.type):
            return cells
        numbers = cells if cells.type == pa.float64() else self._from_text(cells)
        if pc.all(pc.is_finite(numbers), min_count=0).as_py():
            return numbers
        if (row := pc.index(pc.is_inf(numbers), True).as_py()) >= 0:
            raise BadCell(row, "is not a finite number; leave the cell empty if it has no value")
        return pc.if_else(pc.is_nan(numbers), None, numbers)

    def _from_text(self, cells: pa.Array) -> pa.Array:
        if cells.type == pa.string() and (numbers := self._cast(cells)) is not None:
            return numbers
        text = _values(cells)
        if (numbers := self._cast(text)) is not None:
            return numbers
        self.whole = False
        return convert_each(text, self._parse, pa.float64())

    def _cast(self, text: pa.Array) -> pa.Array | None:
        if self.whole:
            with contextlib.suppress(pa.ArrowInvalid):
                return text.cast(pa.int64())
        if self.mark == "," or (self.mark is None and self.point_in_doubt):
            if pc.any(pc.match_substring(text, ".")).as_py():
                return None
            text = pc.replace_substring(text, ",", ".") if self.mark else text
        with contextlib.suppress(pa.ArrowInvalid):
            numbers = text.cast(pa.float64())
            self.whole = False
            return numbers
        return None

    def _parse(self, text: str) -> float:
        if INFINITY.fullmatch(text):
            return float(text)
        readings = read_number(text)
        if not readings:
            raise ValueError(f"is not a number like the rest; {REMEDY}")
        if self.mark is None:
            return self._only_reading(text, readings)
        if self.mark not in readings:
            raise ValueError(f"does not fit the file's decimal mark {self.mark!r}; {REMEDY}")
        return readings[self.mark]

    def _only_reading(self, text: str, readings: dict[str, float]) -> float:
        first, *others = dict.fromkeys(readings.values())
        if others and ("," in text or self.point_in_doubt):
            raise ValueError(
                f"could be {first:g} or {others[0]:g}; give --decimal . or --decimal ,"
            )
        return first


@dataclass
class Times:
    date_format: str | None
    name = "time, in seconds"

    def fits(self, text: str) -> bool:
        if self.date_format:
            with contextlib.suppress(ValueError):
                return bool(datetime.strptime(text, self.date_format))
        return bool(ISO_TIME.fullmatch(text) or OTHER_DATE.fullmatch(text))

    def read(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
            unit = pa.duration("us") if pa.types.is_duration(cells.type) else pa.time64("us")
            return _seconds(cells.cast(unit, safe=False))
        if pa.types.is_temporal(cells.type):
            return _seconds(cells.cast(pa.timestamp("us"), safe=False))
        text = _values(cells)
        for zone in () if self.date_format else (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                return _seconds(text.cast(pa.timestamp("us", zone)))
        return convert_each(text, self._parse, pa.float64())

    def _parse(self, text: str) -> float:
        if self.date_format:
            with contextlib.suppress(ValueError):
                return as_seconds(datetime.strptime(text, self.date_format))
        if ISO_TIME.fullmatch(text):
            with contextlib.suppress(ValueError):
                return as_seconds(datetime.fromisoformat(text))
        raise ValueError(
            f"is not a date like {self.date_format or '2024-01-31 12:00'}; give its --date-format, "
            "such as %d/%m/%Y, or name the column in --categorical or --ignore"
        )


Kind = Categories | Booleans | Numbers | Times


def _values(cells: pa.Array) -> pa.Array:
    return without(to_text(cells), PLACEHOLDERS)


def _seconds(microseconds: pa.Array) -> pa.Array:
    return pc.divide(microseconds.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
