"""What every format hands to the reader: cells as written, and where they stand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

Row = TypeVar("Row")

# The type of a column whose values differ in type. Each cell holds its value's JSON.
MIXED = pa.json_()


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
    """Consecutive rows of a source."""

    columns: dict[str, pa.Array]
    places: np.ndarray  # The line or row number of each row, for messages.
    unit: str = "line"
    separator: str | None = None  # Set where a cell is text whatever it means.
    all_columns: bool = True  # False where later rows may bring more.
    header_line: int = 1

    def head(self, rows: int) -> Cells:
        """The first rows."""
        columns = {name: column[:rows] for name, column in self.columns.items()}
        return self._replace(columns=columns, places=self.places[:rows])


class BadCell(ValueError):
    """A cell that cannot be read. The reader adds its line, column and value."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def gather(rows: Iterable[Row], build: Callable[[list[Row]], Cells]) -> Iterator[Cells]:
    """Build `rows` into cells. Rows before a faulty one come first, as --limit may stop there."""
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
