"""Decode the cells of a table."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from streamkde.files.cells import BadCell, Cells, Spelling
from streamkde.files.columns import Column, Notation
from streamkde.files.decoders import Numbers, plain_number
from streamkde.files.fields import Fields
from streamkde.files.labels import UNLABELLED, Labels
from streamkde.files.rows import objects
from streamkde.records import Role


class TableDecoder:
    """Decodes one block after another. `features`, `classes` and `weights` are the latest one's."""

    def __init__(self, fields: Fields, labels: Labels, spelling: Spelling) -> None:
        self._fields = fields
        self._labels = labels
        self._notation = Notation(spelling)

    def read(self, cells: Cells) -> None:
        """Decode the next block."""
        names = tuple(self._fields.respell(cells.columns))
        self._cells = dict(zip(names, cells.columns.values(), strict=True))
        self._fields.check(names)
        self._fields.meet(names, cells.row_names)
        columns = {name: self._fields.columns[name] for name in names}
        wanted = {name: column for name, column in columns.items() if column.role != Role.IGNORED}
        self._notation.study(
            [(c, self._cells[name]) for name, c in wanted.items() if c.role is not Role.LABEL],
            point_in_doubt=cells.separator == ";",
        )
        rows = len(cells.places)
        self.classes, self.weights = np.full(rows, UNLABELLED), np.ones(rows)
        self._values: dict[str, pa.Array] = {}
        for name, column in wanted.items():
            raw = self._cells[name]
            try:
                if column.role is Role.LABEL:
                    self.classes = self._labels.read(raw, from_text=bool(cells.separator))
                    column.values += int(np.count_nonzero(self.classes != UNLABELLED))
                elif column.role is Role.WEIGHT:
                    self.weights = _weights(column, raw)
                else:
                    self._values[name] = column.read(raw)
            except BadCell as bad:
                raise bad.located(cells, name, raw[bad.row].as_py()) from None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._cells)

    @property
    def features(self) -> pa.Table | np.ndarray:
        values = self._values
        if values and not any(pa.types.is_map(column.type) for column in values.values()):
            return pa.table(values)
        return objects(_rows({name: _listed(values[name]) for name in values}, len(self.classes)))

    def written(self, name: str) -> list[Any]:
        """A column's cells as they stand in the file."""
        return _listed(self._cells[name])

    def column(self, name: str) -> pa.Array:
        """A column's values if it is a feature, and otherwise its cells."""
        return self._values.get(name, self._cells[name])

    def records(self) -> Iterator[dict[str, Any]]:
        """The rows with their labels and weights, in values that JSON has."""
        plain = {}
        for name in self._cells:
            column = self._fields.columns[name]
            if column.role is Role.LABEL:
                plain[name] = self._labels.lookup(self.classes).tolist()
            elif column.role is Role.WEIGHT:
                plain[name] = self.weights.tolist()
            elif name in self._values:
                plain[name] = _listed(self._values[name])
                if isinstance(column.decoder, Numbers) and column.decoder.others:
                    plain[name] = list(map(plain_number, plain[name]))
        return _rows(plain, len(self.classes))


def _weights(column: Column, cells: pa.Array) -> np.ndarray:
    weights = column.read(cells).cast(pa.float64(), safe=False).fill_null(1).to_numpy()
    if (weights < 0).any():
        raise BadCell(int(np.argmax(weights < 0)), "is negative, and a weight cannot be")
    return weights


def _listed(values: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
        return [moment and datetime.isoformat(moment) for moment in values.to_pylist()]
    return values.to_pylist(maps_as_pydicts="lossy")


def _rows(columns: dict[str, list[Any]], rows: int) -> Iterator[dict[str, Any]]:
    return ({name: values[row] for name, values in columns.items()} for row in range(rows))
