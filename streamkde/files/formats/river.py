"""The datasets that are bundled with river."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamkde.files.cells import Cells

PREFIX = "river:"
TARGET = "label"
ROWS = 4096


def read_river(name: str) -> Iterator[Cells]:
    """A classification dataset that ships with river. Nothing is downloaded."""
    bundled = _datasets()
    dataset = next((bundled[known] for known in bundled if known.lower() == name.lower()), None)
    if dataset is None:
        raise ValueError(
            f"{name!r} is not among river's bundled classification datasets; "
            f"it has {', '.join(bundled)}"
        )
    records, done = ({**x, TARGET: y} for x, y in dataset), 0
    while some := list(itertools.islice(records, ROWS)):
        table = pa.RecordBatch.from_pylist(some)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        yield Cells(columns, np.arange(len(some)) + done + 1, unit="row")
        done += len(some)


def _datasets() -> dict[str, Any]:
    """By name, river's classification datasets that need no download."""
    from river import datasets
    from river.datasets import base

    return {
        name: dataset
        for name, kind in sorted(vars(datasets).items())
        if isinstance(kind, type)
        and issubclass(kind, base.FileDataset)
        and not issubclass(kind, base.RemoteDataset)
        and (dataset := kind()).task in (base.BINARY_CLF, base.MULTI_CLF)  # type: ignore[call-arg]
    }
