"""CSV and its kin, as cells of text.

Arrow parses a block in which each line is one full row. Any other block goes row by row through
the csv module, which knows the line of each row.
"""

from __future__ import annotations

import csv
import itertools
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamkde.files.cells import Cells, gather
from streamkde.files.header import Header, find_header
from streamkde.files.lines import Lines, split_lines

# Characters in a block. Python's cost is per column and block, so wide files get larger blocks.
BLOCK = 1 << 20
BLOCK_PER_COLUMN = 1 << 13

NumberedRow = tuple[int, list[str]]


def read_delimited(lines: Lines, expected: Collection[str]) -> Iterator[Cells]:
    """The rows below the header, without the blank ones."""
    header = find_header(lines.peek(BLOCK), expected)
    if header is None:
        return
    lines.skip(header.last_line)
    table = _Table(header)
    size = max(BLOCK, BLOCK_PER_COLUMN * len(header.cells))
    while True:
        first_line = lines.count + 1
        if not (block := lines.block(size)):
            return
        if cells := table.parse_regular(block, np.arange(first_line, lines.count + 1)):
            yield cells
        else:
            yield from gather(table.parse_rows(block, first_line, lines), table.from_rows)


class _Table:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.names = header.names()
        self.unnamed = {
            name for name, cell in zip(self.names, header.cells, strict=True) if not cell
        }

    def parse_regular(self, block: bytes, places: np.ndarray) -> Cells | None:
        """Parse a block whose lines are its rows, or return None."""
        separator = self.header.separator
        ends_in_quotes = block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
        if ends_in_quotes or (b'"' in block and f'{separator} "'.encode() in block):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block), column_names=self.names
                ),
                pyarrow.csv.ParseOptions(delimiter=separator),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(places) or _has_blank_row(table):
            return None
        return self._cells([column.combine_chunks() for column in table.columns], places)

    def parse_rows(self, block: bytes, first_line: int, rest: Lines) -> Iterator[NumberedRow]:
        """Parse any block, reading on in `rest` if it ends inside a quoted cell."""
        own = split_lines(block.decode())
        source = itertools.chain(own, rest, ["\n"])
        reader = csv.reader(source, delimiter=self.header.separator, skipinitialspace=True)
        while reader.line_num < len(own):
            line = first_line + reader.line_num
            try:
                row = next(reader)
            except csv.Error as error:
                raise ValueError(f"line {line}: {error}; is a quote left open?") from None
            if first_line + reader.line_num - 1 > rest.count:  # It took the newline at the end.
                raise ValueError(f"line {line}: a quote is opened and never closed")
            if any(map(str.strip, row)):
                yield line, row if len(row) == len(self.names) else self._fit(row, line)

    def from_rows(self, rows: list[NumberedRow]) -> Cells:
        """Turn rows into columns."""
        places, cells = zip(*rows, strict=True)
        columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
        return self._cells(columns, np.array(places))

    def _fit(self, row: list[str], line: int) -> list[str]:
        """Make up for trailing separators that only the header has, or only the row."""
        width = len(self.names)
        if len(row) < self.header.extent or any(map(str.strip, row[width:])):
            raise ValueError(
                f"line {line} has {len(row)} cell{'s' * (len(row) > 1)} where the header on line "
                f"{self.header.first_line} has {width}: {self.header.separator.join(row)[:60]!r}"
            )
        return (row + [""] * width)[:width]

    def _cells(self, columns: list[pa.Array], places: np.ndarray) -> Cells:
        kept = {
            name: column
            for name, column in zip(self.names, columns, strict=True)
            if name not in self.unnamed or not pc.all(_is_blank(column)).as_py()
        }
        return Cells(
            kept, places, separator=self.header.separator, header_line=self.header.first_line
        )


def _is_blank(column: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True)


def _has_blank_row(table: pa.Table) -> bool:
    blank = pa.scalar(True)
    for column in table.columns:
        blank = pc.and_(blank, _is_blank(column))
        if not pc.any(blank).as_py():
            return False
    return True
