"""Reads data frames, arrays, sparse matrices and lists of dicts, and answers in the same kind."""

from __future__ import annotations

import functools
import itertools
import math
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river.utils import dataframe
from scipy import sparse

from streamkde.compiled import Array
from streamkde.schema import cells
from streamkde.schema.values import LARGEST_WHOLE

Values = Array | list[Any]  # cells, or Python values that are still to be read
FEW_CELLS = 512  # a smaller table is read faster row by row
NUMPY_NUMBERS = {nw.Float64, nw.Float32, nw.Int64, nw.Int32, nw.Int16, nw.Int8, nw.UInt8}


class Table:
    """A caller's rows. The columns of an array or a matrix are named 0, 1, 2..., as in river.

    One that `has_columns` is best read by `values`, and any other by `records`.
    """

    @staticmethod
    def of(X: Any) -> Table:
        is_small = _is_pandas(X, "DataFrame") and math.prod(X.shape) < FEW_CELLS
        return SmallFrame(X) if is_small and X.columns.is_unique else Table(X)

    def __init__(self, X: Any) -> None:
        self.frame = _wrapped(X, eager_only=True)
        self.is_array = not isinstance(self.frame, nw.DataFrame)
        self._records: Sequence[Mapping[Any, Any]] | None = None
        if isinstance(X, list | tuple) and all(isinstance(x, dict | Mapping) for x in X):
            self._records, self.frame = X, np.empty((len(X), 0))
        elif self.is_array and not (isinstance(X, np.ndarray) or sparse.issparse(X)):
            self.frame = np.array(X, dtype=object)
        if len(self.frame.shape) != 2:
            raise TypeError(
                f"X must be a data frame, a 2-D array or a list of dicts, not a "
                f"{type(X).__name__} of shape {self.frame.shape}"
            )
        self.rows, self.width = self.frame.shape
        self.names: Sequence[Hashable] = range(self.width) if self.is_array else self.frame.columns
        self._matrix = _as_matrix(X)
        self.is_records = self._records is not None
        self.has_columns = not self.is_records and self._matrix is None

    def records(self) -> Iterator[Mapping[Any, Any]]:
        if self._records is not None:
            return iter(self._records)
        if self._matrix is not None:
            return self._sparse_records(self._matrix)
        columns = [self._objects(name) for name in self.names]
        rows = zip(*columns, strict=True) if columns else itertools.repeat((), self.rows)
        return (dict(zip(self.names, row, strict=True)) for row in rows)

    def _sparse_records(self, matrix: Any) -> Iterator[dict[Any, Any]]:
        for start, stop in itertools.pairwise(matrix.indptr.tolist()):
            names = map(self.names.__getitem__, matrix.indices[start:stop].tolist())
            yield dict(zip(names, matrix.data[start:stop].tolist(), strict=True))

    def numbers(self) -> tuple[list[Hashable], Array]:
        """The usual columns of numbers, by name and as one block, which is quick to convert."""
        if self.is_array:
            if self.frame.dtype.kind not in "biuf":
                return [], np.empty((self.rows, 0))
            block = np.ma.filled(np.ma.asarray(self.frame).astype(float, copy=False), np.nan)
            return list(self.names), np.asarray(block)
        if self.frame.implementation.is_pandas():  # a wrapper for each column would be slow
            native = self.frame.to_native()
            part = native.loc[:, [dtype.kind in "biuf" for dtype in native.dtypes]]
            return part.columns.tolist(), part.to_numpy(float, na_value=np.nan)
        names = [name for name, dtype in self.frame.schema.items() if type(dtype) in NUMPY_NUMBERS]
        block = self.frame[:, names].to_numpy() if names else np.empty((self.rows, 0))
        return names, block.astype(float, copy=False)

    def values(self, name: Hashable, exact: bool) -> Values:
        """Any other column, as cells if its type allows and `exact` values are not asked for."""
        if not exact and not self.is_array:
            column = self.frame.get_column(name)
            if column.dtype == nw.Boolean:
                return column.cast(nw.Float64).to_numpy().astype(float, copy=False)
            if column.dtype == nw.Datetime and not column.null_count():
                return cells.time_cells(column.dt.timestamp("ms").to_numpy().astype(np.int64))
        return self._objects(name)

    def _objects(self, name: Hashable) -> list[Any]:
        if self.is_array:
            return _values_of(self.frame[:, name])
        return self.frame.get_column(name).to_list()

    def coded_categories(self) -> list[Hashable]:
        """The columns whose type says that their numbers are categories."""
        if self.is_array or not self.frame.implementation.is_pandas_like():
            return []
        return _coded(self.names, self.frame.to_native().dtypes)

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


class SmallFrame(Table):
    """A few rows of pandas. A wrapper for each column would cost more than learning them all."""

    def __init__(self, X: Any) -> None:
        self.native, self.dtypes = X, X.dtypes.tolist()
        (self.rows, self.width), self.names = X.shape, X.columns.tolist()
        self.is_array = self.is_records = False
        self._matrix = _as_matrix(X) if _are_sparse(self.dtypes) else None
        self.has_columns, self._records = self._matrix is None, None
        if self.has_columns and not self.coded_categories():  # which would go through floats
            rows = X.to_numpy(object).tolist()
            self._records = [dict(zip(self.names, row, strict=True)) for row in rows]

    @functools.cached_property
    def frame(self) -> Any:
        return nw.from_native(self.native, eager_only=True)

    def coded_categories(self) -> list[Hashable]:
        return _coded(self.names, self.dtypes)

    def like_frame(self, proba: Array, labels: Sequence[Hashable]) -> Any:
        columns = _pandas_index(tuple(labels), tuple(map(type, labels))).view()
        return type(self.native)(proba, self.native.index, columns, copy=False)


@functools.lru_cache(16)
def _pandas_index(labels: tuple[Hashable, ...], kinds: tuple[type, ...]) -> Any:
    """`kinds` tell True from 1."""
    return sys.modules["pandas"].Index(list(labels), tupleize_cols=False)


def _wrapped(value: Any, **kind: Any) -> Any:
    """narwhals' wrapper, or the value itself. It is slow to find that it has none for a list."""
    is_plain = isinstance(value, list | tuple | np.ndarray)
    return value if is_plain else nw.from_native(value, pass_through=True, **kind)


def _is_pandas(value: Any, kind: str) -> bool:
    return type(value) is getattr(sys.modules.get("pandas"), kind, None)


def _coded(names: Iterable[Hashable], dtypes: Iterable[Any]) -> list[Hashable]:
    coded = zip(names, (getattr(dtype, "categories", None) for dtype in dtypes), strict=True)
    return [name for name, values in coded if values is not None and values.dtype.kind in "iuf"]


def _are_sparse(dtypes: list[Any]) -> bool:
    return bool(dtypes) and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes)


def may_be_rounded(numbers: Array) -> Any:
    """By column, if there are several."""
    highest, lowest = (extreme.reduce(numbers, initial=0) for extreme in (np.fmax, np.fmin))
    return np.maximum(highest, -lowest) >= LARGEST_WHOLE


def _as_matrix(X: Any) -> Any:
    """A SciPy matrix, or a pandas frame that is sparse throughout, by rows and without zeros."""
    dtypes = list(X.dtypes) if type(X).__module__.startswith("pandas") and X.ndim == 2 else []
    if _are_sparse(dtypes):
        X = X.sparse.to_coo()
        if may_be_rounded(X.data.astype(float)):  # its columns keep their ids whole
            return None
    if not sparse.issparse(X):
        return None
    is_whole = X.dtype in (np.int64, np.uint64)
    matrix = sparse.csr_array(X, dtype=X.dtype if is_whole else float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _values_of(column: Array) -> list[Any]:
    """Python's own values, except for times, which `tolist` may turn into integers."""
    return list(column) if column.dtype.kind in "mM" else column.tolist()


def as_list(name: str, column: Any, rows: int) -> list[Any]:
    """A series, array or sequence with one entry per row."""
    series = column if _is_pandas(column, "Series") else _wrapped(column, series_only=True)
    if hasattr(series, "to_list"):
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
