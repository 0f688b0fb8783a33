"""Rows that have been read, as columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa


class Batch(NamedTuple):
    """Consecutive rows, ready for a model."""

    features: dict[str, pa.Array]  # Without the columns that have no value in these rows.
    classes: np.ndarray  # Of each row: its number in `Reader.labels`, or UNLABELLED.
    weights: np.ndarray

    @classmethod
    def empty(cls) -> Batch:
        return cls({}, np.empty(0, int), np.empty(0))

    @property
    def rows(self) -> int:
        return len(self.classes)

    def take(self, rows: slice | np.ndarray) -> Batch:
        """Some of the rows."""
        features = {
            name: column[rows] if isinstance(rows, slice) else column.take(rows)
            for name, column in self.features.items()
        }
        return Batch(features, self.classes[rows], self.weights[rows])

    def followed_by(self, later: Batch) -> Batch:
        """These rows, and then those of `later`."""
        features = {}
        for name in self.features | later.features:
            parts = [batch.features.get(name, pa.nulls(batch.rows)) for batch in (self, later)]
            features[name] = _join(parts)
        return Batch(
            features,
            np.concatenate([self.classes, later.classes]),
            np.concatenate([self.weights, later.weights]),
        )

    def table(self) -> pa.Table:
        """The features as a frame, which knows its length even if it has no columns."""
        return pa.table(self.features or {"": pa.nulls(self.rows)}).select(list(self.features))

    def dicts(self, more: dict[str, list[Any]] | None = None) -> Iterator[dict[str, Any]]:
        """Each row's features, and `more` columns, as plain values without the missing ones."""
        columns = {name: column.to_pylist() for name, column in self.features.items()}
        columns.update(more or {})
        for row in range(self.rows):
            yield {name: cells[row] for name, cells in columns.items() if cells[row] is not None}


def _join(parts: list[pa.Array]) -> pa.Array:
    """Types differ only where a column was empty, or whole numbers gave way to fractions."""
    types = {part.type for part in parts} - {pa.null()}
    common = types.pop() if len(types) == 1 else pa.float64()
    return pa.concat_arrays([part.cast(common, safe=False) for part in parts])
