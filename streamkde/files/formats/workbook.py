"""A sheet of an .xlsx workbook, as the cells of text that a CSV file of it would hold."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Collection, Iterator
from datetime import date, time, timedelta
from typing import IO, Any

from streamkde.files.cells import Cells
from streamkde.files.formats.header import SEARCHED_ROWS, TextRow, find_header
from streamkde.files.formats.table import NumberedRow, TextTable

MAGIC = b"PK\x03\x04"
OLD_MAGIC = b"\xd0\xcf\x11\xe0"  # Of .xls, and of any workbook with a password.


def read_workbook(file: IO[bytes], expected: Collection[str], sheet: str | None) -> Iterator[Cells]:
    """The rows of `sheet`, or else of the one sheet that has a table with an expected name."""
    with contextlib.closing(_open(file)) as book:
        tops = {each.title: _first_rows(each) for each in book.worksheets}
        visible = [each.title for each in book.worksheets if each.sheet_state == "visible"]
        filled = [title for title in visible if tops[title]]
        named = [title for title in filled if any(row.holds(expected) for row in tops[title])]
        fitting = [title for title in tops if title == sheet] if sheet else named or filled
        if len(fitting) > 1 or (sheet and not fitting):
            raise ValueError(
                f"the sheets are {', '.join(map(repr, fitting or tops))}; "
                f"name one after the file, as in 'FILE.xlsx#{next(iter(fitting or tops))}'"
            )
        if fitting and (header := find_header([tops[fitting[0]]], expected)):
            width = len(header.row.cells)
            yield from TextTable(header, unit="row").read(
                (number, _padded(row, width))
                for number, row in _rows(book[fitting[0]])
                if number > header.row.last_line
            )


def _open(file: IO[bytes]) -> Any:
    import openpyxl  # Slow to import.

    warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and the like, which it skips.
    try:
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except (KeyError, OSError, TypeError):
        raise ValueError(
            "this zip archive is no sound .xlsx workbook; unpack it, or save the table as CSV"
        ) from None


def _first_rows(sheet: Any) -> list[TextRow]:
    rows = list(itertools.islice(_rows(sheet), SEARCHED_ROWS))
    width = max((len(row) for _, row in rows), default=0)
    return [TextRow(_padded(row, width), ",", number, number) for number, row in rows]


def _rows(sheet: Any) -> Iterator[NumberedRow]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table off.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(row := list(map(_text, values))):
            yield number, row


def _padded(row: list[str], width: int) -> list[str]:
    return row + [""] * (width - len(row))


def _text(value: Any) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    return "" if value is None else str(value).strip()
