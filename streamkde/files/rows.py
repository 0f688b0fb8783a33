"""Rows that have been read, ready for a model."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Rows(NamedTuple):
    """Some rows of a stream. Each field has an entry for each row."""

    features: pa.Table | np.ndarray  # A table, or dicts where a row has keys of its own.
    classes: np.ndarray  # Numbers in `Reader.labels`, or UNLABELLED.
    weights: np.ndarray
    numbers: np.ndarray  # In the stream, from 1.
    places: np.ndarray  # In the row's file.
    ids: np.ndarray
    times: np.ndarray  # Unix seconds, or NaN.
    label_times: np.ndarray

    @classmethod
    def empty(cls) -> Rows:
        whole, real = np.empty(0, int), np.empty(0)
        return cls(objects([]), whole, real, whole, whole, objects([]), real, real)

    @property
    def size(self) -> int:
        return len(self.classes)

    def take(self, rows: slice | np.ndarray) -> Rows:
        """The rows in a slice, or at some positions."""
        if isinstance(rows, slice) or isinstance(self.features, np.ndarray):
            features = self.features[rows]
        else:
            features = self.features.take(rows)
        return Rows(features, *(field[rows] for field in self[1:]))

    def followed_by(self, later: Rows) -> Rows:
        """These rows, and then those of `later`."""
        if not self.size or not later.size:
            return self if self.size else later
        others = (np.concatenate(pair) for pair in zip(self[1:], later[1:], strict=True))
        return Rows(self._join_features(later), *others)

    def table(self) -> pa.Table | list[dict[str, Any]]:
        """The features, as `process_many` takes them."""
        return self.features if isinstance(self.features, pa.Table) else self.features.tolist()

    def dicts(self) -> list[dict[str, Any]]:
        """The features of each row, as `learn_one` takes them."""
        features = self.features
        return features.to_pylist() if isinstance(features, pa.Table) else features.tolist()

    def column(self, name: str) -> list[Any]:
        """One feature's value in each row, or None."""
        if not isinstance(self.features, pa.Table):
            return [x.get(name) for x in self.features]
        has_it = name in self.features.schema.names
        return self.features[name].to_pylist() if has_it else [None] * self.size

    def shortened(self, characters: int) -> Rows:
        """The same rows, with no longer texts."""
        if not isinstance(self.features, pa.Table):
            cut = (
                {name: v[:characters] if type(v) is str else v for name, v in x.items()}
                for x in self.features
            )
            return self._replace(features=objects(cut))
        columns = [
            pc.utf8_slice_codeunits(cells, 0, characters) if cells.type == pa.string() else cells
            for cells in self.features.columns
        ]
        return self._replace(features=pa.table(columns, self.features.column_names))

    def _join_features(self, later: Rows) -> pa.Table | np.ndarray:
        parts = [self.features, later.features]
        if all(isinstance(part, pa.Table) for part in parts):
            with contextlib.suppress(pa.ArrowException):  # A column's types may have no union.
                return pa.concat_tables(parts, promote_options="permissive").combine_chunks()
        return objects(self.dicts() + later.dicts())


def objects(values: Iterable[Any]) -> np.ndarray:
    """An array of the values as they are, lists too."""
    return np.fromiter(values, object)
