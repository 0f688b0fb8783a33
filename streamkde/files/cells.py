"""What the formats hand to the reader: cells or records as written, and where they stand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

Row = TypeVar("Row")
Built = TypeVar("Built")

SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Spelling:
    """How a file writes things, where the file itself cannot say."""

    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is . or , and not {self.decimal!r}")


class Cells(NamedTuple):
    """Consecutive rows of a table."""

    columns: dict[str, pa.Array]
    places: np.ndarray  # The line or row number of each row, for messages.
    unit: str = "line"
    separator: str | None = None  # Set where a cell is text whatever it means.
    header_line: int = 1
    row_names: Collection[str] = ()  # Columns that only number or name the rows, as pandas' index.
    passed_over: tuple[str, ...] = ()  # For each row that is no data, what it is.

    def head(self, rows: int) -> Cells:
        """The first rows."""
        columns = {name: column[:rows] for name, column in self.columns.items()}
        return self._replace(columns=columns, places=self.places[:rows])


class Records(NamedTuple):
    """Consecutive records, each with its own keys. Nested objects have dotted names."""

    records: list[Mapping[str, Any]]
    places: np.ndarray
    unit: str = "line"

    def head(self, rows: int) -> Records:
        """The first records."""
        return Records(self.records[:rows], self.places[:rows], self.unit)


class BadCell(ValueError):
    """A cell that cannot be read, by its position in its block."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row

    def located(self, block: Cells | Records, name: str, value: Any) -> ValueError:
        """The error with its line, column and value."""
        place = f"{block.unit} {block.places[self.row]}, column {name!r}"
        return ValueError(f"{place}: {repr(value)[:SHOWN_CHARACTERS]} {self}")


def check_distinct(names: Collection[str], place: str = "") -> None:
    """Refuse columns that share a name."""
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"{place}{count} columns are named {name!r}")


def gather(rows: Iterable[Row], build: Callable[[list[Row]], Built]) -> Iterator[Built]:
    """Build `rows` into a block. Rows before a faulty one come first, as --limit may stop there."""
    good: list[Row] = []
    fault = None
    try:
        good.extend(rows)
    except ValueError as error:
        fault = error
    if good:
        yield build(good)
    if fault:
        raise fault
