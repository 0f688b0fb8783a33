"""A cell: one value of a record, as a float64.

A number is itself. Anything else is a NaN whose spare bits hold its kind and 48 bits of content: a
hash, or a time in milliseconds. So a record of any values is one line of floats.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from streamkde.compiled import Array, helper

# A phrase is a short string of several words: a category, and words too. A date is a midnight.
MISSING, ABSENT, CATEGORY, PHRASE, TEXT, LIST, DATE, TIME, NUMBER = range(9)
KINDS = 9

NAN_BITS = 0x7FF8 << 48
CONTENT_BITS = 48
CONTENT_MASK = 2**CONTENT_BITS - 1
EPOCH_MS = 62_135_596_800_000  # from the year 1, where a cell's time starts, to 1970
DAY_MS = 86_400_000
UNKNOWN_BITS = NAN_BITS | 1  # missing, and unlike any gap that a model has learned from

_INT, _FLOAT = struct.Struct("q"), struct.Struct("d")


def cell_of(kind: int, content: int = 0) -> float:
    return _FLOAT.unpack(_INT.pack(NAN_BITS | kind << CONTENT_BITS | content))[0]


def cells_of(kinds: Any, contents: Array) -> Array:
    return (NAN_BITS | np.int64(kinds) << CONTENT_BITS | contents.astype(np.int64)).view(np.float64)


def number_cells(numbers: Array) -> Array:
    """A caller's NaN may have any spare bits, which must not pass for a kind."""
    is_gap = np.isnan(numbers)
    return np.where(is_gap, MISSING_CELL, numbers) if is_gap.any() else numbers


def kind_of_cell(cell: float) -> int:
    return NUMBER if cell == cell else _INT.unpack(_FLOAT.pack(cell))[0] >> CONTENT_BITS & 7


def kinds_of(cells: Array) -> Array:
    return np.where(np.isnan(cells), cells.view(np.int64) >> CONTENT_BITS & 7, NUMBER)


def time_cell(milliseconds: int) -> float:
    """The cell of a Unix time."""
    content = milliseconds + EPOCH_MS
    content = 0 if content < 0 else CONTENT_MASK if content > CONTENT_MASK else content
    return cell_of(TIME if milliseconds % DAY_MS else DATE, content)


def time_cells(milliseconds: Array) -> Array:
    contents = np.clip(milliseconds + EPOCH_MS, 0, CONTENT_MASK)
    return cells_of(np.where(milliseconds % DAY_MS, TIME, DATE), contents)


@helper
def kind_of(bits: int) -> int:
    return (bits >> CONTENT_BITS) & 7 if bits & NAN_BITS == NAN_BITS else NUMBER


@helper
def number_of(bits: int, kind: int) -> float:
    """A number's value or a time's Unix seconds, and otherwise NaN."""
    seconds = ((bits & CONTENT_MASK) - EPOCH_MS) / 1000
    other = seconds if (kind == DATE) | (kind == TIME) else np.nan
    return np.int64(bits).view(np.float64) if kind == NUMBER else other


MISSING_CELL, ABSENT_CELL, UNKNOWN_CELL = cell_of(MISSING), cell_of(ABSENT), cell_of(MISSING, 1)
