"""Reads pandas, polars, Arrow and NumPy tables, and answers in the caller's own kind."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river.utils import dataframe

from streamkde.compiled import Array

Cells = Array | list[Any]  # floats with NaN for missing, or Python values still to be judged
NUMPY_NUMBERS = {nw.Float64, nw.Float32, nw.Int64, nw.Int32, nw.Int16, nw.Int8, nw.UInt8}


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

    @functools.cached_property
    def _numbers(self) -> dict[Hashable, Array]:
        """The usual columns of numbers. One by one, they take far longer to convert."""
        if self.is_array:
            if self.frame.dtype.kind not in "biuf":
                return {}
            return dict(enumerate(np.ma.filled(self.frame.astype(float, copy=False), np.nan).T))
        dtypes = enumerate(self.frame.schema.dtypes())
        positions = [position for position, dtype in dtypes if type(dtype) in NUMPY_NUMBERS]
        if not positions:
            return {}
        part = self.frame if len(positions) == len(self.names) else self.frame[:, positions]
        if part.implementation.is_pandas():  # whose nullable types would become objects
            block = part.to_native().to_numpy(float, na_value=np.nan)
        else:
            block = part.to_numpy().astype(float, copy=False)
        return dict(zip(part.columns, block.T, strict=True))

    def cells(self, name: Hashable, exact: bool) -> Cells:
        """A column, as floats if its type allows and `exact` values are not asked for."""
        if not exact and name in self._numbers:
            return self._numbers[name]
        if self.is_array:
            return _values_of(self.frame[:, name])
        column = self.frame.get_column(name)
        if not exact and (column.dtype.is_numeric() or column.dtype == nw.Boolean):
            return column.cast(nw.Float64).to_numpy().astype(float, copy=False)
        return column.to_list()

    def like_frame(self, proba: Array, labels: Sequence[Hashable]) -> Any:
        if self.is_array:
            return proba
        return dataframe.to_native_frame(proba, like=self.frame, columns=labels)

    def like_series(self, labels: list[Any]) -> Any:
        kinds = set(map(type, labels))
        objects = np.fromiter(labels, object, len(labels))
        if self.is_array:
            return objects if len(kinds) > 1 or tuple in kinds else np.array(labels)
        if self.frame.implementation.is_pandas_like():
            values = objects if len(kinds) > 1 else labels
            return dataframe.to_native_series(values, name=None, like=self.frame)
        if len(kinds) > 1 and self.frame.implementation.is_polars():
            return nw.new_series("", labels, nw.Object, backend="polars").to_native()
        if len(kinds) > 1:  # an Arrow column has one type
            labels = list(map(str, labels))
        return dataframe.to_native_series(labels, name="", like=self.frame)


def _values_of(column: Array) -> list[Any]:
    """Python's own values, except for times, which `tolist` may turn into integers."""
    return list(column) if column.dtype.kind in "mM" else column.tolist()


def as_list(name: str, column: Any, rows: int) -> list[Any]:
    """A series, array or sequence with one entry per row."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        column = series.to_list()
    elif hasattr(column, "__array__"):  # NumPy's arrays, and also pandas' and Arrow's
        array = column if isinstance(column, np.ndarray) else np.asarray(column, dtype=object)
        if array.ndim != 1:
            raise TypeError(f"{name} must be one column, not a table of shape {array.shape}")
        column = _values_of(array)
    if isinstance(column, str) or not isinstance(column, Sequence):
        raise TypeError(f"{name} must have one entry per row, not be a {type(column).__name__}")
    if len(column) != rows:
        raise ValueError(f"{name} has {len(column)} entries, but X has {rows} rows")
    return list(column)
