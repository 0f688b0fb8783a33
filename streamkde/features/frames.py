"""Reads pandas, polars, Arrow and NumPy tables, and answers in the caller's own kind."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river.utils import dataframe

from streamkde.compiled import Array

Cells = Array | list[Any]  # floats with NaN for missing, or Python values still to be judged


class Table:
    """A caller's table. The columns of an array are named 0, 1, 2..., as in river."""

    def __init__(self, X: Any) -> None:
        self.frame = nw.from_native(X, eager_only=True, pass_through=True)
        self.is_array = not isinstance(self.frame, nw.DataFrame)
        if self.is_array:
            self.frame = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
            if self.frame.ndim != 2:
                raise TypeError(
                    f"X must be a data frame or a 2-D array, not a {type(X).__name__} "
                    f"of shape {self.frame.shape}"
                )
        self.rows, width = self.frame.shape
        self.names: list[Hashable] = list(range(width) if self.is_array else self.frame.columns)

    def cells(self, name: Hashable, exact: bool) -> Cells:
        """A column, as floats if its type allows and `exact` values are not asked for."""
        if self.is_array:
            column = self.frame[:, name]
            if column.dtype.kind in "biuf" and not exact:
                return np.ma.filled(column.astype(float), np.nan)
            return list(column) if column.dtype.kind in "mM" else column.tolist()
        column = self.frame.get_column(name)
        if not exact and (column.dtype.is_numeric() or column.dtype == nw.Boolean):
            return column.cast(nw.Float64).to_numpy().astype(float, copy=False)
        return column.to_list()

    def like_frame(self, proba: Array, labels: Sequence[Hashable]) -> Any:
        if self.is_array:
            return proba
        return dataframe.to_native_frame(proba, like=self.frame, columns=labels)

    def like_series(self, labels: list[Any]) -> Any:
        is_mixed = len(set(map(type, labels))) > 1
        if self.is_array:
            return np.array(labels, dtype=object if is_mixed else None)
        if is_mixed and self.frame.implementation.is_polars():
            return nw.new_series("", labels, nw.Object, backend="polars").to_native()
        name = None if self.frame.implementation.is_pandas_like() else ""
        values = np.array(labels, dtype=object) if is_mixed else labels
        return dataframe.to_native_series(values, name=name, like=self.frame)


def as_list(name: str, column: Any, rows: int) -> list[Any]:
    """A series, array or sequence with one entry per row."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        column = series.to_list()
    elif isinstance(column, np.ndarray):
        column = column.tolist()
    if isinstance(column, str) or not isinstance(column, Sequence):
        raise TypeError(f"{name} must have one entry per row, not be a {type(column).__name__}")
    if len(column) != rows:
        raise ValueError(f"{name} has {len(column)} entries, but X has {rows} rows")
    return list(column)
