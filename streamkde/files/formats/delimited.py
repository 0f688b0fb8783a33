"""CSV and its kin, as cells of text.

Arrow parses a block in which each line is one full row of data. Any other block goes row by row
through the csv module, which knows the line of each row.
"""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamkde.files.cells import Cells
from streamkde.files.formats.header import SEARCHED_ROWS, TextRow, find_header
from streamkde.files.formats.lines import Lines, split_lines
from streamkde.files.formats.table import NumberedRow, TextTable, is_blank
from streamkde.files.limits import MAX_LINE

SEPARATORS = ",;\t|"
# Characters in a block. Python's cost is per column and block, so wide files get larger blocks.
BLOCK = 1 << 20
BLOCK_PER_COLUMN = 1 << 13


def read_delimited(lines: Lines, expected: Collection[str]) -> Iterator[Cells]:
    """The rows below the header, without the blank ones."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    opening = lines.peek(BLOCK, lines=2)
    header = find_header([list(_first_rows(opening, mark)) for mark in SEPARATORS], expected)
    if header is None:
        if opening.count("\n") > SEARCHED_ROWS:
            raise ValueError(f"there is no header within the limit of {SEARCHED_ROWS} lines")
        return
    lines.skip(header.row.last_line)
    table = TextTable(header)
    size = min(max(BLOCK, BLOCK_PER_COLUMN * len(table.names)), MAX_LINE)
    while True:
        first_line = lines.count + 1
        if not (block := lines.block(size)):
            return
        if cells := _parse_regular(table, block.encode(), np.arange(first_line, lines.count + 1)):
            yield cells
        else:
            yield from table.read(_parse_rows(block, table.header.separator, first_line, lines))


def _first_rows(opening: str, separator: str) -> Iterator[TextRow]:
    reader = csv.reader(io.StringIO(opening), delimiter=separator, skipinitialspace=True)
    first_line = 1
    try:
        for cells in itertools.islice(reader, SEARCHED_ROWS):
            row = TextRow([cell.strip() for cell in cells], separator, first_line, reader.line_num)
            if row.filled:
                yield row
            first_line = reader.line_num + 1
    except csv.Error:
        return  # Not this separator, or a fault that reading the rows will name.


def _parse_regular(table: TextTable, block: bytes, places: np.ndarray) -> Cells | None:
    """Parse a block whose lines are its rows, or return None."""
    separator = table.header.separator
    ends_in_quotes = block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
    if ends_in_quotes or (b'"' in block and f'{separator} "'.encode() in block):
        return None
    try:
        parsed = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block), column_names=table.names
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(table.names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(parsed) != len(places) or _has_blank_row(parsed):
        return None
    openings = pa.array(list(table.openings))
    if pc.any(pc.is_in(pc.utf8_trim_whitespace(parsed.column(0)), openings)).as_py():
        return None
    return table.cells([column.combine_chunks() for column in parsed.columns], places)


def _parse_rows(block: str, separator: str, first_line: int, rest: Lines) -> Iterator[NumberedRow]:
    """Parse any block, reading on in `rest` if it ends inside a quoted cell."""
    own, following = split_lines(block), rest.one_by_one()
    source = itertools.chain(own, following, ["\n"])
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    while reader.line_num < len(own):
        line = first_line + reader.line_num
        try:
            row = next(reader)
        except csv.Error as error:
            raise ValueError(f"line {line}: {error}; is a quote left open?") from None
        if first_line + reader.line_num - 1 > rest.count:  # It took the newline at the end.
            raise ValueError(f"line {line}: a quote is opened and never closed")
        if any(map(str.strip, row)):
            yield line, row
        else:
            rest.count_blank()
    following.close()


def _has_blank_row(table: pa.Table) -> bool:
    blank = pa.scalar(True)
    for column in table.columns:
        blank = pc.and_(blank, is_blank(column))
        if not pc.any(blank).as_py():
            return False
    return True
