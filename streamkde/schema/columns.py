"""A table's values as cells, column by column, and the way from those to lines."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamkde.compiled import Array
from streamkde.schema import cells, lines, nesting
from streamkde.schema.fields import Fields
from streamkde.schema.lines import CELLS, START, STOP, WORD_BYTES
from streamkde.schema.tables import Table, Values, may_be_rounded
from streamkde.schema.values import Read

PLAIN_NUMBERS = {float, int, bool, type(None)}  # NumPy converts these as `read_any` does


class Column(NamedTuple):
    cells: Array
    contents: Sequence[bytes] = ()  # by row, the characters of a text; empty if no row has any


def is_present(column: Array) -> Array:
    return cells.kinds_of(column) != cells.MISSING


def read_columns(table: Table, fields: Fields) -> dict[Hashable, Column] | None:
    """Every column, or None if any is nested. A bad value raises."""
    columns = {}
    for name in table.names:
        exact = fields.declared.kind_of(name) not in (None, "numeric")
        column = _read(name, table.values(name, exact), fields, exact)
        if column is None:
            return None
        columns[name] = column
    return columns


def _read(name: Hashable, values: Values, fields: Fields, exact: bool) -> Column | None:
    if isinstance(values, list):
        kinds = set(map(type, values))
        if any(issubclass(kind, nesting.NESTED_TYPES) for kind in kinds):
            return None
        if not exact and kinds <= PLAIN_NUMBERS:
            with contextlib.suppress(OverflowError):  # an int too large for a float
                numbers = np.array(values, dtype=float)
                values = values if may_be_rounded(numbers) else numbers
    if isinstance(values, np.ndarray):
        return Column(values)
    readings = fields.read_all(name, values, are_strings=kinds == {str})
    column = Column(np.array([cell for cell, _ in readings], float), [text for _, text in readings])
    if not fields.keeps_tokens:
        for row in np.flatnonzero(cells.kinds_of(column.cells) == cells.TEXT)[:1]:
            fields.chunks_of(name, column.cells[row], column.contents[row], lines.CHARACTERS)
    return column if fields.keeps_tokens and any(column.contents) else Column(column.cells)


def assemble(columns: dict[Hashable, Column], fields: Fields, rows: range) -> tuple[Array, Array]:
    """The lines of some rows, without their actions, and their chunks."""
    table, part = np.zeros((len(rows), CELLS + len(fields.names))), slice(rows.start, rows.stop)
    for place, name in enumerate(fields.names, start=CELLS):
        table[:, place] = columns[name].cells[part] if name in columns else cells.ABSENT_CELL
    chunked = [
        (name, column)
        for name, column in columns.items()
        if fields.keeps_tokens and (column.contents or name not in fields.index)
    ]
    if not chunked:
        return table, np.zeros(0, np.uint32)
    by_row: list[list[Any]] = [[] for _ in rows]
    for name, column in chunked:
        own, contents = column.cells[part], column.contents[part] or [b""] * len(rows)
        for row in np.flatnonzero(is_present(own)).tolist():
            by_row[row] += fields.chunks_of(name, own[row], contents[row], lines.CHARACTERS)
    joined = [b"".join(sorted(chunks)) for chunks in by_row]
    table[:, STOP] = np.cumsum(list(map(len, joined))) // WORD_BYTES
    table[1:, START] = table[:-1, STOP]
    return table, np.frombuffer(b"".join(joined), np.uint32)


def record_of(columns: dict[Hashable, Column], row: int) -> dict[Hashable, Any]:
    """One row, as values that have been read already."""
    return {
        name: Read(float(column.cells[row]), column.contents[row] if column.contents else b"")
        for name, column in columns.items()
    }
