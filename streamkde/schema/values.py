"""What a single value means, wherever it came from: Python, a file or Kafka.

A reading is the value's cell and, if it has words, its characters for the tokeniser. It depends on
the value and on the kind declared for its field, and never on what came before.
"""

from __future__ import annotations

import codecs
import datetime as dt
import enum
import math
import numbers
import re
import reprlib
import sys
import unicodedata
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from zlib import crc32

import numpy as np

from streamkde import records
from streamkde.schema import limits
from streamkde.schema.cells import CATEGORY, MISSING_CELL, PHRASE, TEXT, cell_of, time_cell

Reading = tuple[float, bytes]
Reader = Callable[[Any], Reading]

NOTHING: Reading = MISSING_CELL, b""
LARGEST_WHOLE = 2**53  # a float would round a larger whole number, so it is taken for an id
LONGEST_PHRASE = 64  # characters
CACHED_READINGS = 2**14
EPOCH = dt.datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=dt.UTC)
MILLISECOND = dt.timedelta(milliseconds=1)

NUMBER_TYPES = (numbers.Real, Decimal, np.bool_)
TIME_TYPES = (dt.date, np.datetime64)
DURATION_TYPES = (dt.time, dt.timedelta, np.timedelta64)
NAME_TYPES = (bytes, enum.Enum, uuid.UUID)
PANDAS_NAMES = ("Interval", "Period")

KEYWORDS = dict.fromkeys(records.MISSING, MISSING_CELL) | {"true": 1.0, "false": 0.0}
# Not "007", which is a name.
PLAIN_NUMBER = re.compile(r"[+-]?(?!0\d)(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
TIME_OF_DAY = re.compile(r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?", re.ASCII)
HAS_WORDS = re.compile(r"[\s/@,;|.\u0e00-\U0010ffff]")  # from Thai on, scripts may have no spaces


@dataclass(frozen=True, slots=True)
class Read:
    """Stands in a record for a value that has been read already."""

    cell: float
    content: bytes = b""


class Unreadable(ValueError):
    """A value that a feature cannot have. The message reads on from the feature's name."""


def is_missing(value: Any) -> bool:
    """None, and the NaN, NaT and NA of Python, NumPy and pandas."""
    if value is None or type(value).__name__ == "NAType":
        return True
    return isinstance(value, NUMBER_TYPES + TIME_TYPES + DURATION_TYPES) and bool(value != value)


def hash_of(text: str) -> int:
    """Hashing needs no vocabulary to bound, save or merge."""
    return crc32(text.encode(errors="surrogatepass"))


def read_any(value: Any) -> Reading:
    """The reading of a value whose field has no declared kind."""
    value = _plain(value)
    if isinstance(value, str):
        return _read_string(value)
    is_whole = type(value) is not np.timedelta64 and isinstance(value, int | np.integer)
    if is_whole and abs(int(value)) >= LARGEST_WHOLE:
        return read_verbatim(value)
    return (_time(value) if isinstance(value, TIME_TYPES) else _number(value)), b""


def _read_string(value: str) -> Reading:
    text = value.strip()
    is_short = len(text) <= LONGEST_PHRASE
    if is_short and (cell := _spelled_cell(text)) is not None:
        return cell, b""
    if not HAS_WORDS.search(text):
        return cell_of(CATEGORY, hash_of(text)), b""
    return cell_of(PHRASE if is_short else TEXT, hash_of(text)), _characters(text)


def read_number(value: Any) -> Reading:
    value = _plain(value)
    if not isinstance(value, str):
        return read_any(value) if isinstance(value, TIME_TYPES) else (_number(value), b"")
    text = value.strip()
    if (cell := _spelled_cell(text)) is not None:
        return cell, b""
    try:
        return _number(float(text)), b""  # such as "007"
    except ValueError:
        raise Unreadable(f"is declared numeric, but is {reprlib.repr(value)}") from None


def read_category(value: Any) -> Reading:
    """75001, 75001.0 and "75001" are one category, and so are True and "true"."""
    value = _plain(value)
    if isinstance(value, str):
        value = value.strip()
        value = KEYWORDS.get(value.lower(), value)
    return read_verbatim(value)


def read_verbatim(value: Any) -> Reading:
    """A category as format version 1 hashed it, with its padding and whatever it spells."""
    return NOTHING if is_missing(value) else (cell_of(CATEGORY, hash_of(category_text(value))), b"")


def category_text(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, NUMBER_TYPES) and not isinstance(value, np.timedelta64):
        number = _number(value)
        value = int(value) if value == int(value) else number  # type: ignore[arg-type]
    return str(value)


def read_text(value: Any) -> Reading:
    value = _plain(value)
    text = "" if is_missing(value) else str(value).strip()
    if text.lower() in records.MISSING:
        return NOTHING
    return cell_of(TEXT, hash_of(text)), _characters(text)


def _plain(value: Any) -> Any:
    """A string, a number, a time or a duration. What is missing becomes NaN."""
    if type(value) is str:
        return value
    if is_missing(value):
        return math.nan
    if isinstance(value, enum.Enum) and isinstance(value, str | int | float):
        return value.value  # which it equals
    if isinstance(value, (str, *NAME_TYPES)) or type(value).__name__ in PANDAS_NAMES:
        return str(value)
    if not isinstance(value, NUMBER_TYPES + TIME_TYPES + DURATION_TYPES):
        raise Unreadable(
            f"has the {type(value).__name__} {reprlib.repr(value)}: a value must be a number, a "
            "string, a bool, a date or time, a list, a dict, or None"
        )
    return value


def _spelled_cell(text: str) -> float | None:
    """The number, time or gap that a string spells, if any."""
    if text[4:5] == "-" and records.ISO_TIME.fullmatch(text):
        try:
            return time_cell(_since_epoch(dt.datetime.fromisoformat(text)) // MILLISECOND)
        except ValueError:
            return None
    if PLAIN_NUMBER.fullmatch(text):
        number = float(text)
        is_id = abs(number) >= LARGEST_WHOLE and text.lstrip("+-").isdigit()
        return number if math.isfinite(number) and not is_id else None
    if text[2:3] == ":" and TIME_OF_DAY.fullmatch(text):
        return _number(dt.time.fromisoformat(text))
    return KEYWORDS.get(text.lower())


def _number(value: Any) -> float:
    """A number, or the seconds of a duration or of a time of day."""
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, dt.time):
        value = _since_epoch(dt.datetime.combine(EPOCH, value))
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if value in (math.inf, -math.inf):
        raise Unreadable(f"is {value}: give a finite number, or None for missing")
    if isinstance(value, int | Decimal):  # these can be too large for a float
        value = min(max(value, -sys.float_info.max), sys.float_info.max)
    return float(value)


def _time(value: Any) -> float:
    if isinstance(value, np.datetime64):
        return time_cell(int(value.astype("datetime64[ms]").astype(np.int64)))
    if not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    return time_cell(_since_epoch(value) // MILLISECOND)


def _since_epoch(moment: dt.datetime) -> dt.timedelta:
    """A time without a zone is read as UTC, so that no result depends on the machine."""
    return moment - (UTC_EPOCH if moment.tzinfo else EPOCH)


def _characters(text: str) -> bytes:
    folded = unicodedata.normalize("NFKC", text[: limits.LONGEST_TEXT]).casefold()
    return codecs.utf_32_le_encode(folded[: limits.LONGEST_TEXT], "surrogatepass")[0]


class _Cache(dict[str, Reading]):
    """The readings of recent short strings."""

    def __init__(self, read: Reader) -> None:
        self._read = read

    def __missing__(self, value: str) -> Reading:
        reading = self._read(value)
        if len(value) <= LONGEST_PHRASE:
            if len(self) >= CACHED_READINGS:
                self.clear()
            self[value] = reading
        return reading


# By declared kind: for any value, and for strings alone.
UNCACHED: dict[str | None, Reader] = {
    None: read_any,
    "numeric": read_number,
    "categorical": read_category,
    "verbatim": read_verbatim,
    "text": read_text,
}
READINGS: dict[str | None, dict[str, Reading]] = {
    kind: _Cache(read if kind else _read_string) for kind, read in UNCACHED.items()
}
