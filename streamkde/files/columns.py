"""Settle what each column holds when it first shows values, and hold it to that afterwards."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from streamkde.files.cells import Cells, Spelling
from streamkde.files.kinds import PLACEHOLDERS, Booleans, Categories, Kind, Numbers, Times
from streamkde.files.numbers import decimal_mark
from streamkde.files.text import to_text, without
from streamkde.records import Role

# Distinct values of a column that have a say in its kind.
SAMPLE = 100


@dataclass
class Column:
    """How one column was understood."""

    role: Role
    kind: Kind | None = None  # None until it has shown a value.
    values: int = 0  # Cells that were not missing.

    def describe(self) -> str:
        if self.role in (Role.FEATURE, Role.CATEGORY):
            return self.kind.name if self.kind else "empty"
        return self.role.value

    def missing(self, rows: int) -> int:
        """How many of the `rows` read had no value here."""
        return 0 if self.role is Role.IGNORED else rows - self.values


class Recogniser:
    """Chooses the kinds of one file's columns, which share a decimal mark and a date format."""

    def __init__(self, spelling: Spelling) -> None:
        self._numbers = Numbers(spelling.decimal)
        self._times = Times(spelling.date_format)

    def study(self, cells: Cells, columns: Iterable[pa.Array]) -> None:
        """Look for the decimal mark in `columns`, which may hold numbers."""
        if self._numbers.mark is None:
            samples = [_sample(column) for column in columns if column.type == pa.string()]
            numeric = [sample for sample in samples if _mostly(self._numbers, sample)]
            mark = decimal_mark(text for sample in numeric for text in sample)
            self._numbers = Numbers(mark, point_in_doubt=cells.separator == ";")

    def numbers(self) -> Numbers:
        """A kind for one more column of numbers."""
        return dataclasses.replace(self._numbers)

    def recognise(self, cells: pa.Array, known_as: str | None) -> Kind | None:
        """The kind of a column, or None if it is empty. `known_as` is its kind in the model."""
        if cells.null_count == len(cells):
            return None
        if known_as == "category":
            return Categories()
        if cells.type == pa.bool_():
            return Booleans()
        if pa.types.is_temporal(cells.type):
            return self._times
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return self.numbers()
        if to_text(cells).null_count == len(cells):
            return None
        return self._recognise_text(_sample(cells), known_as)

    def _recognise_text(self, sample: dict[str, int], known_as: str | None) -> Kind:
        if sample and all(map(Booleans().fits, sample)):
            return Booleans()
        if _mostly(self._times, sample):
            return self._times
        if known_as == "number" or _mostly(self._numbers, sample):
            return self.numbers()
        return Categories()


def _sample(cells: pa.Array) -> dict[str, int]:
    """The first distinct values, each with its count."""
    counts = without(to_text(cells), PLACEHOLDERS).drop_null().value_counts()[:SAMPLE]
    return dict(zip(*(part.to_pylist() for part in counts.flatten()), strict=True))


def _mostly(kind: Numbers | Times, sample: dict[str, int]) -> bool:
    """Whether half the cells fit, or half the distinct values. The others are then errors."""
    fitting = [count for text, count in sample.items() if kind.fits(text)]
    shares = (len(fitting), len(sample)), (sum(fitting), sum(sample.values()))
    return bool(fitting) and any(2 * part >= whole for part, whole in shares)
