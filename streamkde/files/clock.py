"""When each row happened, and when its label came."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pyarrow as pa

from streamkde.files.dates import Times
from streamkde.files.text import convert_each
from streamkde.records import as_seconds, as_text

# Seconds to the year 5138. A larger number counts thousandths of a second, or smaller parts still.
LATEST = 1e11
# A column that rises with the rows as closely as this is the stream's own time.
IN_ORDER = 0.95


def to_seconds(cells: pa.Array, date_format: str | None = None, strict: bool = False) -> np.ndarray:
    """Unix seconds, with NaN for no value. Cells are times, or numbers that count from 1970.

    Any other cell is NaN too, unless `strict`.
    """
    if pa.types.is_null(cells.type):
        return np.full(len(cells), np.nan)
    if cells.type == pa.string():
        cells = Times(date_format).read(cells)
    if cells.type == pa.string() or pa.types.is_timestamp(cells.type):
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                microseconds = cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
                return microseconds.to_numpy(zero_copy_only=False) / 1e6
    convert = seconds_of if strict else seconds_or_nan
    return convert_each(cells, convert, pa.float64()).to_numpy(zero_copy_only=False)


def seconds_of(value: Any) -> float:
    """The same for one value."""
    if isinstance(value, date):
        return as_seconds(value if isinstance(value, datetime) else datetime.combine(value, time()))
    if value is None or as_text(text := str(value)) is None:
        return math.nan
    with contextlib.suppress(ValueError):
        number = float(text)
        while LATEST < number < math.inf:
            number /= 1000
        if abs(number) <= LATEST:
            return number
    try:
        return as_seconds(datetime.fromisoformat(text.strip()))
    except ValueError:
        raise ValueError("is not a time such as 2024-01-31 12:00, nor Unix time") from None


def seconds_or_nan(value: Any) -> float:
    """The same, with NaN for what is no time."""
    try:
        return seconds_of(value)
    except ValueError:
        return math.nan


def orderliness(times: np.ndarray) -> float:
    """The rank correlation of the times with their rows: 1 if they never go back."""
    order = np.argsort(times[~np.isnan(times)], kind="stable")
    return float(np.corrcoef(order, np.arange(len(order)))[0, 1]) if len(order) > 1 else 1.0


def own_time(columns: Mapping[str, pa.Array]) -> str | None:
    """Of some columns of times, the one that the rows are in order of."""
    scores = {}
    for name, cells in columns.items():
        with contextlib.suppress(ValueError):  # Dates in JSON may be in any form.
            if np.isnan(times := to_seconds(cells)).mean() < 0.5:
                scores[name] = orderliness(times)
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] >= IN_ORDER else None
