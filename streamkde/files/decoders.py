"""Turn a column of text into plain values: 1.234,5 into a number, 31/01/2024 into ISO 8601.

A cell that is not what its column usually holds stays as it is, for the model to make sense of.
Each `read` lets Arrow convert the whole column, and goes value by value only if Arrow cannot.
"""

from __future__ import annotations

import contextlib
import math
import re
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamkde.files.dates import Times
from streamkde.files.numbers import NO_UNIT, Unit, read_number
from streamkde.files.text import PLACEHOLDERS, distinct, holds, trimmed, without
from streamkde.records import BOOLEANS

INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
NOT_FINITE = "is not a finite number; leave the cell empty if it has no value"
# Digits that a number would not keep: leading zeros, hexadecimal, and more than 64 bits hold.
CODE = r"^[-+]?(0[0-9]+$|0[xX]|[0-9]{19,}$)"


class AsWritten:
    name = "category"

    def read(self, cells: pa.Array) -> pa.Array:
        return trimmed(cells)


class Booleans:
    name = "true or false"

    def fits(self, text: str) -> bool:
        return text.lower() in BOOLEANS

    def read(self, cells: pa.Array) -> pa.Array:
        text = trimmed(cells)
        values, indices = distinct(text, lambda cell: BOOLEANS.get(cell.lower()))
        return text if None in values else pa.array(values, pa.bool_()).take(indices)


@dataclass
class Numbers:
    """Gives numbers or, where other cells stand among them, text in which numbers are plain."""

    mark: str | None = None  # None while the file has not shown its decimal mark.
    point_in_doubt: bool = False  # Whether 1.234 may then be a thousand and more.
    unit: Unit = NO_UNIT
    strict: bool = False  # Whether the user has said that every cell is a number.
    whole: bool = True  # Integers stay integers, so that a long id keeps its digits.
    others: int = 0  # Cells that were no numbers.
    example: str = ""  # The first of them.

    @property
    def name(self) -> str:
        comma = ", decimal comma" * (self.mark == "," and not self.whole)
        return "number" + comma + f", without {''.join(self.unit)!r}" * (self.unit != NO_UNIT)

    def fits(self, text: str) -> bool:
        return bool(read_number(self.unit.remove(text)) or INFINITY.fullmatch(text))

    def read(self, cells: pa.Array) -> pa.Array:
        if (numbers := self._cast(cells)) is not None:
            return numbers
        text = without(trimmed(cells), PLACEHOLDERS)
        if (numbers := self._cast(text)) is not None:
            return numbers
        values, indices = distinct(text, self.decode)
        self.whole &= float not in map(type, values)
        if str not in map(type, values):
            plain = values if self.whole else list(map(float, values))
            return pa.array(plain).take(indices)
        others = text.filter(pa.array([type(value) is str for value in values]).take(indices))
        self.others, self.example = self.others + len(others), self.example or others[0].as_py()
        return pa.array(map(str, values), pa.string()).take(indices)

    def decode(self, text: str) -> int | float | str:
        """The number that `text` spells, or else `text`."""
        if not self.strict and re.match(CODE, text):
            return text
        if INFINITY.fullmatch(text):
            raise ValueError(NOT_FINITE)
        if re.fullmatch(r"[-+]?[0-9]{1,18}", bare := self.unit.remove(text)):
            return int(bare)
        value = self._choose(bare, read_number(bare))
        if value is not None and math.isfinite(value):
            return value
        if self.strict:
            raise ValueError("is not a number" + " with the file's decimal mark" * self.fits(text))
        return text

    def _choose(self, text: str, readings: dict[str, float]) -> float | None:
        if self.mark or not readings:
            return readings.get(self.mark or "")
        first, *others = dict.fromkeys(readings.values())
        if others and ("," in text or self.point_in_doubt):
            raise ValueError(
                f"could be {first:g} or {others[0]:g}; give --decimal . or --decimal ,"
            )
        return first

    def _cast(self, text: pa.Array) -> pa.Array | None:
        if not self.strict and holds(text, CODE):
            return None
        if self.whole:
            with contextlib.suppress(pa.ArrowInvalid):
                return text.cast(pa.int64())
        if self.mark == "," or (self.mark is None and self.point_in_doubt):
            if holds(text, r"\."):
                return None
            text = pc.replace_substring(text, ",", ".") if self.mark else text
        with contextlib.suppress(pa.ArrowInvalid):
            numbers = text.cast(pa.float64())
            if pc.all(pc.is_finite(numbers), min_count=0).as_py():
                self.whole = False
                return numbers
        return None


Decoder = AsWritten | Booleans | Numbers | Times


def plain_number(value: Any) -> Any:
    """A number that `Numbers` had to leave in a column of text, as a number again."""
    if not isinstance(value, str) or re.match(CODE, value):
        return value
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if str(number := kind(value)) == value:
                return number
    return value
