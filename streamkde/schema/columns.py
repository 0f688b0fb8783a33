"""A table's values as cells, column by column, and the way from those to lines."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from streamkde.compiled import Array
from streamkde.schema import cells, lines, nesting
from streamkde.schema.fields import Fields
from streamkde.schema.lines import CELLS, START, STOP, WORD_BYTES
from streamkde.schema.tables import Table, Values, may_be_rounded
from streamkde.schema.values import Read

PLAIN_NUMBERS = {float, int, bool, type(None)}  # NumPy converts these as `read_any` does


class Columns(NamedTuple):
    names: list[Hashable]
    cells: Array  # by row and column
    contents: dict[int, list[bytes]]  # for each column that has text, its characters by row

    def content(self, row: int, column: int) -> bytes:
        return self.contents[column][row] if column in self.contents else b""

    def strangers(self, fields: Fields) -> list[int]:
        """The columns that have no field."""
        return [column for column, name in enumerate(self.names) if name not in fields.index]

    def are_present(self, rows: range | Array, columns: list[int]) -> Array:
        return cells.kinds_of(self.cells[np.asarray(rows)[:, None], columns]) != cells.MISSING

    def assemble(self, rows: range, fields: Fields) -> tuple[Array, Array]:
        """The lines of some rows, without their actions, and their chunks."""
        part = slice(rows.start, rows.stop)
        field_of = np.array([fields.index.get(name, -1) for name in self.names])
        table = np.zeros((len(rows), CELLS + len(fields.names)))
        table[:, CELLS:] = cells.ABSENT_CELL
        table[:, CELLS + field_of[field_of >= 0]] = self.cells[part, field_of >= 0]
        chunked = list({*self.contents, *np.flatnonzero(field_of < 0).tolist()})
        if not (chunked and fields.keeps_tokens):
            return table, np.zeros(0, np.uint32)
        by_row: list[list[bytes]] = [[] for _ in rows]
        for line, index in np.argwhere(self.are_present(rows, chunked)).tolist():
            row, column = rows.start + line, chunked[index]
            reading = self.cells.item(row, column), self.content(row, column)
            by_row[line] += fields.chunks_of(self.names[column], *reading, lines.CHARACTERS)
        joined = [b"".join(sorted(chunks)) for chunks in by_row]
        table[:, STOP] = np.cumsum(list(map(len, joined))) // WORD_BYTES
        table[1:, START] = table[:-1, STOP]
        return table, np.frombuffer(b"".join(joined), np.uint32)

    def record(self, row: int, fields: Fields) -> dict[Hashable, Any]:
        """One row, as values that have been read already. A gap counts only in a field."""
        x = dict.fromkeys(filter(fields.index.__contains__, self.names))
        for column in np.flatnonzero(cells.kinds_of(self.cells[row]) != cells.MISSING).tolist():
            cell = self.cells.item(row, column)
            x[self.names[column]] = cell if cell == cell else Read(cell, self.content(row, column))
        return x


def read_columns(table: Table, fields: Fields) -> Columns | None:
    """Every column, or None if any is nested. A bad value raises."""
    declared, (numeric, block) = fields.declared, table.numbers()
    block = cells.number_cells(block)
    exact = {n for n in table.names if declared and declared.kind_of(n) not in (None, "numeric")}
    plain = set(itertools.compress(numeric, ~may_be_rounded(block))) - exact
    if len(plain) == table.width:
        return Columns(numeric, block, {})
    names = list(dict.fromkeys([*numeric, *table.names]))
    columns = Columns(names, np.empty((table.rows, table.width), order="F"), {})
    columns.cells[:, : len(numeric)] = block
    for column, name in enumerate(names):
        if name not in plain:
            read = _read(name, table.values(name, name in exact), fields, name in exact)
            if read is None:
                return None
            columns.cells[:, column], contents = read
            if fields.keeps_tokens and any(contents):
                columns.contents[column] = contents
    return columns


def _read(
    name: Hashable, values: Values, fields: Fields, exact: bool
) -> tuple[Array, list[bytes]] | None:
    if isinstance(values, list):
        kinds = set(map(type, values))
        if any(issubclass(kind, nesting.NESTED_TYPES) for kind in kinds):
            return None
        if not exact and kinds <= PLAIN_NUMBERS:
            with contextlib.suppress(OverflowError):  # an int too large for a float
                numbers = np.array(values, dtype=float)
                values = values if may_be_rounded(numbers) else cells.number_cells(numbers)
    if isinstance(values, np.ndarray):
        return values, []
    readings = fields.read_all(name, values, are_strings=kinds == {str})
    column = np.array([cell for cell, _ in readings], float)
    contents = [text for _, text in readings]
    if not fields.keeps_tokens:
        for row in np.flatnonzero(cells.kinds_of(column) == cells.TEXT)[:1]:
            fields.chunks_of(name, column[row], contents[row], lines.CHARACTERS)
    return column, contents
