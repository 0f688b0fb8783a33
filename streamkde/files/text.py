"""Operations on whole columns of text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamkde.files.cells import BadCell
from streamkde.records import MISSING

# These mean "no value" among numbers or dates, though they could name a category.
PLACEHOLDERS = frozenset(
    {"-", "--", "\u2013", "\u2014", ".", "none", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)


def trimmed(cells: pa.Array) -> pa.Array:
    """Text without padding, and with nulls for the spellings of no value."""
    return without(pc.utf8_trim_whitespace(cells), MISSING)


def without(text: pa.Array, words: frozenset[str]) -> pa.Array:
    """`text` with nulls for `words` in any letter case."""
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(list(words))), None, text)


def holds(text: pa.Array, pattern: str) -> bool:
    """Whether the regular expression is found in any cell."""
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def distinct(cells: pa.Array, convert: Callable[[Any], Any]) -> tuple[list[Any], pa.Array]:
    """Convert each distinct value once. Returns the results, and each cell's index among them.

    A ValueError from `convert` becomes a BadCell at the first cell with that value.
    """
    if pa.types.is_nested(cells.type):
        raise BadCell(pc.index(cells.is_valid(), True).as_py(), "is a list, not one value")
    encoded = cells.dictionary_encode()
    results = []
    for index, value in enumerate(encoded.dictionary.to_pylist()):
        try:
            results.append(convert(value))
        except ValueError as error:
            raise BadCell(pc.index(encoded.indices, index).as_py(), str(error)) from None
    return results, encoded.indices


def convert_each(cells: pa.Array, convert: Callable[[Any], Any], to: pa.DataType) -> pa.Array:
    """The slow and general way to convert a column."""
    results, indices = distinct(cells, convert)
    return pa.array(results, to).take(indices)
