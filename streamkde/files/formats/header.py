"""Find the header of a table of text, and with it the separator.

The header is the first row that holds an expected name, such as the target's. Where no name is
expected, or none is found, it is the first row as wide as the table.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from streamkde.files.limits import check_width
from streamkde.files.numbers import read_number
from streamkde.files.text import PLACEHOLDERS
from streamkde.records import MISSING, fold

# Titles and notes above a table are a few lines long.
SEARCHED_ROWS = 100
# Rows of data that it takes to tell a row of units from them.
TELLING_ROWS = 3


class TextRow(NamedTuple):
    """One of a table's first rows, without padding."""

    cells: list[str]
    separator: str
    first_line: int
    last_line: int  # A quoted name may hold a line break.

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return sum(map(bool, self.cells))

    @property
    def words(self) -> int:
        """How many cells are neither empty nor numbers."""
        return sum(bool(cell) and not read_number(cell) for cell in self.cells)

    @property
    def extent(self) -> int:
        """How many cells there are, up to the last that is not empty."""
        return max(number for number, cell in enumerate(self.cells, 1) if cell)

    def holds(self, names: Collection[str]) -> bool:
        """Whether a cell is one of `names`, in any letter case."""
        return not set(map(fold, names)).isdisjoint(map(fold, self.cells))


class Header(NamedTuple):
    row: TextRow
    units: TextRow | None = None  # The row below, if it is more of the header.


def find_header(readings: list[list[TextRow]], expected: Collection[str]) -> Header | None:
    """The header among the first rows that are not blank, as each separator splits them."""
    tables = {rows[0].separator: rows for rows in readings if rows}
    if not tables:
        return None
    regular = max(tables.values(), key=_regularity)
    check_width(_usual_width(regular))
    widest = _first_full_row(regular)
    named = (
        row
        for row in itertools.chain(*tables.values())
        if row.holds(expected) and not _is_data_below(widest, row)
    )
    # A title may be the target's name and no more, so a row with company comes first.
    row = min(named, key=lambda row: (row.filled == 1, row.first_line, -row.filled), default=widest)
    below = [
        other
        for other in tables[row.separator]
        if other.first_line > row.first_line and other.cells != row.cells
    ]
    if _is_data(row, below, expected):
        raise ValueError(
            f"line {row.first_line} looks like data, and no header stands above it; "
            "add a first line that names the columns"
        )
    named_columns = [row._replace(cells=[cell]).holds(expected) for cell in row.cells]
    has_units = len(below) > TELLING_ROWS and _is_units(below[0], below[1:], named_columns)
    return Header(row, below[0] if has_units else None)


def _first_full_row(table: list[TextRow]) -> TextRow:
    width = _usual_width(table)
    extent = max(row.extent for row in table if len(row.cells) == width)
    return next(row for row in table if row.extent >= extent)


def _is_data_below(header: TextRow, row: TextRow) -> bool:
    """Whether `row` holds a name only by chance, as when a label is given for the target."""
    return row.first_line > header.first_line and row.words < header.words


def _is_data(row: TextRow, below: list[TextRow], expected: Collection[str]) -> bool:
    """Whether `row` is like the rows below: its numbers above numbers, and its words among words.

    Names may be numbers too, as positions and years are, but then they rise from left to right.
    """
    columns = _columns(row, below)
    above_numbers = [cell for cell, column in columns if _holds_numbers(column)]
    numbers = [number for cell in above_numbers if (number := _number(cell)) is not None]
    recurring = [cell for cell, column in columns if cell in column]
    if not above_numbers:
        return bool(recurring and expected) and not row.holds(expected)
    are_positions = len(numbers) > 1 and all(b == a + 1 for a, b in itertools.pairwise(numbers))
    if len(numbers) < len(above_numbers) or are_positions:
        return False
    if row.holds(expected):
        return row._replace(cells=recurring).holds(expected)
    return len(numbers) < 2 or bool(recurring and expected) or numbers != sorted(set(numbers))


def _is_units(row: TextRow, below: list[TextRow], named_columns: list[bool]) -> bool:
    """Whether `row` has words above columns of numbers, and nothing in common with the data.

    A dash says nothing, except in a column that was asked for by name, where it may be a label.
    """
    columns = _columns(row, below)
    above_numbers = [cell for cell, column in columns if _holds_numbers(column)]
    telling = (
        (cell, column)
        for (cell, column), is_named in zip(columns, named_columns, strict=False)
        if _has_value(cell) or (is_named and cell and not _holds_numbers(column))
    )
    return (
        any(map(_has_value, above_numbers))
        and not any(map(read_number, above_numbers))
        and not any(cell in column for cell, column in telling)
    )


def _columns(row: TextRow, below: list[TextRow]) -> list[tuple[str, tuple[str, ...]]]:
    """Each cell of `row`, with the cells below it."""
    columns = itertools.zip_longest(*(other.cells for other in below), fillvalue="")
    return list(zip(row.cells, columns, strict=False))


def _holds_numbers(column: tuple[str, ...]) -> bool:
    first = list(itertools.islice(filter(_has_value, column), TELLING_ROWS))
    return bool(first) and all(map(read_number, first))


def _has_value(cell: str) -> bool:
    return cell.lower() not in MISSING and cell.lower() not in PLACEHOLDERS


def _number(cell: str) -> float | None:
    return next(iter(read_number(cell).values()), None)


def _usual_width(rows: list[TextRow]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _regularity(rows: list[TextRow]) -> tuple[bool, int, int]:
    """The right separator gives several columns, and the same number of them in most rows."""
    width = _usual_width(rows)
    return width > 1, sum(len(row.cells) == width for row in rows), width
