"""What a single value means: a number, a moment, a category, or nothing."""

from __future__ import annotations

import datetime as dt
import enum
import math
import numbers
import reprlib
import sys
import uuid
import zlib
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np

LARGEST_WEIGHT = 1e15
CODE_MASK = 2**24 - 1  # a float32 holds every such integer
CACHED_CODES = 2**16
CACHED_LENGTH = 64  # characters
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)

NUMBER_TYPES = (numbers.Real, Decimal, np.bool_)
TIME_TYPES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
CATEGORY_TYPES = (str, bytes, enum.Enum, uuid.UUID)


class Kind(enum.StrEnum):
    NUMBER = "number"
    TIME = "time"  # a number of seconds
    CATEGORY = "category"


def is_missing(value: Any) -> bool:
    """None, and the NaN, NaT and NA of Python, NumPy and pandas."""
    if value is None or type(value).__name__ == "NAType":
        return True
    return isinstance(value, NUMBER_TYPES + TIME_TYPES) and bool(value != value)


def kind_of(name: Hashable, value: Any) -> Kind:
    """The kind of a value that is not missing."""
    if isinstance(value, CATEGORY_TYPES) or type(value).__name__ == "Interval":  # of pandas.cut
        return Kind.CATEGORY
    if isinstance(value, TIME_TYPES):
        return Kind.TIME
    if not isinstance(value, NUMBER_TYPES):
        raise TypeError(
            f"feature {name!r} has the {type(value).__name__} {reprlib.repr(value)}: a value must "
            "be a number, a string, a bool, a date or time, or None"
        )
    if value in (math.inf, -math.inf):
        raise ValueError(f"feature {name!r} is {value}: give a finite number, or None for missing")
    return Kind.NUMBER


def encode(name: Hashable, value: Any, kind: Kind) -> float:
    """A value as a float, for a feature of the given kind."""
    if is_missing(value):
        return math.nan
    found = kind_of(name, value)
    if kind is Kind.CATEGORY:
        return _code(value, found)
    if found is Kind.CATEGORY:
        raise ValueError(
            f"feature {name!r} has been numeric, but is now {reprlib.repr(value)}: give a number, "
            f"or make it a category from the start with categorical=({name!r},)"
        )
    if found is Kind.TIME:
        return _seconds(value)
    if isinstance(value, int | Decimal):  # these can be too large for a float
        value = min(max(value, -sys.float_info.max), sys.float_info.max)
    return float(value)


def _seconds(value: Any) -> float:
    """A time without a zone is read as UTC, so that no result depends on the machine."""
    if isinstance(value, np.datetime64):
        value = value - np.datetime64(0, "s")
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, dt.time):
        value = dt.datetime.combine(EPOCH, value)
    elif not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    return float((value.replace(tzinfo=value.tzinfo or dt.UTC) - EPOCH).total_seconds())


def _code(value: Any, found: Kind) -> float:
    """A hash of the value's text, so that 75001, 75001.0 and "75001" are one category.

    Hashing needs no vocabulary to bound, save or merge. Code 0 is left for "absent".
    """
    if isinstance(value, enum.Enum) and isinstance(value, str | int | float):
        return encode(None, value.value, Kind.CATEGORY)  # it equals its value, in `code_of` too
    if found is Kind.NUMBER:
        value = int(value) if value == int(value) else float(value)
    text = str(value).encode(errors="surrogatepass")
    return float(zlib.crc32(text) & CODE_MASK or 1)


class _Codes(dict[Any, float]):
    """The codes of recent category values. A lookup raises what `encode` would, less the name."""

    def __missing__(self, value: Any) -> float:
        code = encode(None, value, Kind.CATEGORY)
        if len(self) >= CACHED_CODES:
            self.clear()
        if type(value) in (str, int, float, bool) and len(str(value)) <= CACHED_LENGTH:
            self[value] = code
        return code


code_of = _Codes().__getitem__


def natural_label(label: Any) -> Hashable:
    """A label as a plain Python value."""
    if is_missing(label):
        raise ValueError(f"the label is {label!r}: a row needs a label to be learned")
    try:
        hash(label)
    except TypeError:
        raise TypeError(f"the label {reprlib.repr(label)} cannot name a class") from None
    if isinstance(label, np.datetime64 | np.timedelta64) and isinstance(label.item(), int):
        label = label.astype(f"{label.dtype.kind}8[us]")  # Python has no finer unit
    return label.item() if isinstance(label, np.generic) else label


def checked_weight(weight: Any) -> float:
    if not isinstance(weight, NUMBER_TYPES) or not 0 <= float(weight) <= LARGEST_WEIGHT:
        raise ValueError(f"the weight is {weight!r}: it must be from 0 to {LARGEST_WEIGHT:.0e}")
    return float(weight)
