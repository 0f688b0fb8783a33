"""Raw values as numbers, for the charts, the search for leaks and river's classifiers."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

from streamkde.files.clock import seconds_of

HOUR, DAY = 3600, 86_400


def as_number(value: Any, kind: str) -> float:
    """A "number" as a float, or a "time" in Unix seconds. NaN for a value that is not one."""
    try:
        return seconds_of(value) if kind == "time" else float(value)
    except (OverflowError, TypeError, ValueError):
        return math.nan


def as_numbers(values: list[Any], kind: str) -> np.ndarray:
    """The same for a column."""
    with contextlib.suppress(OverflowError, TypeError, ValueError):
        if kind == "number" and (numbers := np.array(values, float)).ndim == 1:
            return numbers
    return np.array([as_number(value, kind) for value in values])
