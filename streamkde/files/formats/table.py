"""Rows of text below a header, as columns. CSV, workbooks and ARFF share this."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkde.files.cells import SHOWN_CHARACTERS, Cells, check_distinct, gather
from streamkde.files.formats.header import Header
from streamkde.files.limits import check_width

NumberedRow = tuple[int, list[str]]

CELLS_IN_A_BLOCK = 1 << 18
BYTE_ORDER_MARK = "\ufeff"  # Each of several joined files may start with one.


class TextTable:
    """Names the columns, fits rows to them, and passes over rows that are more header."""

    def __init__(self, header: Header, unit: str = "line") -> None:
        self.header = header.row
        cells = self.header.cells
        check_width(len(cells))
        self.names = [cell or f"column {number}" for number, cell in enumerate(cells, 1)]
        check_distinct(self.names, f"{unit} {self.header.first_line}: ")
        self._unit = unit
        self._unnamed = {name for name, cell in zip(self.names, cells, strict=True) if not cell}
        self._no_data = {tuple(cells): "the header again"}
        if header.units:
            self._no_data[tuple(self._fit(header.units.cells, header.units.first_line))] = "units"
        # Only a row that starts with one of these needs a closer look.
        self.openings = {*cells, *(row[0] for row in self._no_data)}
        self.openings |= {BYTE_ORDER_MARK + cell for cell in self.openings}
        self.openings.add(f'{BYTE_ORDER_MARK}"{cells[0]}"')
        self._passed_over: list[str] = []

    def read(self, rows: Iterator[NumberedRow]) -> Iterator[Cells]:
        """`rows`, none of them blank, in blocks."""
        size = max(CELLS_IN_A_BLOCK // len(self.names), 256)
        for first in rows:
            block = itertools.chain([first], itertools.islice(rows, size))
            fitted = ((line, self._fit(row, line)) for line, row in block)
            yield from gather(itertools.filterfalse(self._is_header, fitted), self._from_rows)

    def cells(self, columns: list[pa.Array], places: np.ndarray) -> Cells:
        """A block with these `columns`, less those that have neither a name nor a value."""
        kept = {
            name: column
            for name, column in zip(self.names, columns, strict=True)
            if name not in self._unnamed or not pc.all(is_blank(column)).as_py()
        }
        index = self._unnamed.intersection(self.names[:1])  # As pandas and R write it.
        passed_over, self._passed_over = tuple(self._passed_over), []
        header = self.header
        return Cells(
            kept, places, self._unit, header.separator, header.first_line, index, passed_over
        )

    def _from_rows(self, rows: list[NumberedRow]) -> Cells:
        places, cells = zip(*rows, strict=True)
        columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
        return self.cells(columns, np.array(places))

    def _fit(self, row: list[str], line: int) -> list[str]:
        """Make up for trailing separators that only the header has, or only the row."""
        width, header = len(self.names), self.header
        if len(row) == width:
            return row
        if len(row) < header.extent or any(map(str.strip, row[width:])):
            raise ValueError(
                f"{self._unit} {line} has {len(row)} cell{'s' * (len(row) > 1)} where the header "
                f"on {self._unit} {header.first_line} has {width}: "
                f"{header.separator.join(row)[:SHOWN_CHARACTERS]!r}"
            )
        return (row + [""] * width)[:width]

    def _is_header(self, numbered: NumberedRow) -> bool:
        line, row = numbered
        if row[0].strip() not in self.openings:
            return False
        cells = tuple(cell.removeprefix(BYTE_ORDER_MARK).strip().strip('"') for cell in row)
        if cells in self._no_data:
            self._passed_over.append(self._no_data[cells])
        elif sorted(cells) == sorted(self.header.cells):
            raise ValueError(
                f"{self._unit} {line} is a second header, with the columns in another order; "
                "give the files apart, as a folder or a list"
            )
        return cells in self._no_data


def is_blank(column: pa.Array) -> pa.Array:
    """Whether each cell is empty or all padding."""
    return pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True)
