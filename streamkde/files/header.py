"""Find the header of a delimited file, and with it the separator.

The header is the first row that holds an expected name, such as the target's. Where no name is
expected, or none is found, it is the first row as wide as the table.
"""

from __future__ import annotations

import csv
import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from streamkde.files.numbers import read_number
from streamkde.records import fold

SEPARATORS = ",;\t|"
# Titles and notes above a table are a few lines long.
SEARCHED_ROWS = 100


class Header(NamedTuple):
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

    def names(self) -> list[str]:
        """A name for each column. An empty cell gives `column N`."""
        names = [cell or f"column {number}" for number, cell in enumerate(self.cells, 1)]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"line {self.first_line}: {count} columns are named {name!r}")
        return names


def find_header(lines: list[str], expected: Collection[str]) -> Header | None:
    """The header among a file's first `lines`, or None if they are blank."""
    tables = [rows for separator in SEPARATORS if (rows := list(_rows(lines, separator)))]
    if not tables:
        return None
    wanted = set(map(fold, expected))
    widest = _first_full_row(max(tables, key=_regularity))
    named = [
        row
        for row in itertools.chain(*tables)
        if wanted.intersection(map(fold, row.cells)) and not _is_data_below(widest, row)
    ]
    # A title may be the target's name and no more, so a row with company comes first.
    return min(
        named, key=lambda row: (row.filled == 1, row.first_line, -row.filled), default=widest
    )


def _first_full_row(table: list[Header]) -> Header:
    width = _usual_width(table)
    extent = max(row.extent for row in table if len(row.cells) == width)
    return next(row for row in table if row.extent >= extent)


def _is_data_below(header: Header, row: Header) -> bool:
    """Whether `row` holds a name only by chance, as when a label is given for the target."""
    return row.first_line > header.first_line and row.words < header.words


def _rows(lines: list[str], separator: str) -> Iterator[Header]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_line = 1
    try:
        for cells in itertools.islice(reader, SEARCHED_ROWS):
            row = Header([cell.strip() for cell in cells], separator, first_line, reader.line_num)
            if row.filled:
                yield row
            first_line = reader.line_num + 1
    except csv.Error:
        return  # Not this separator, or a fault that reading the rows will name.


def _usual_width(rows: list[Header]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _regularity(rows: list[Header]) -> tuple[bool, int, int]:
    """The right separator gives several columns, and the same number of them in most rows."""
    width = _usual_width(rows)
    return width > 1, sum(len(row.cells) == width for row in rows), width
