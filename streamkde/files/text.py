"""Operations on whole columns of text."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamkde.files.cells import MIXED, BadCell
from streamkde.records import MISSING, as_category

LIST = "is a list, not one value; leave the column out with --ignore"


def to_text(cells: pa.Array) -> pa.Array:
    """Cells of any plain type as trimmed text, with nulls for the spellings of no value."""
    if cells.type != pa.string():
        return convert_each(cells, _plain_text, pa.string())
    return without(pc.utf8_trim_whitespace(cells), MISSING)


def without(text: pa.Array, words: frozenset[str]) -> pa.Array:
    """`text` with nulls for `words` in any letter case."""
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(list(words))), None, text)


def distinct(cells: pa.Array, convert: Callable[[Any], Any]) -> tuple[list[Any], pa.Array]:
    """Convert each distinct value once. Returns the results, and each cell's index among them.

    A ValueError from `convert` becomes a BadCell at the first cell with that value.
    """
    if pa.types.is_nested(cells.type):
        raise BadCell(pc.index(cells.is_valid(), True).as_py(), LIST)
    mixed = cells.type == MIXED
    encoded = (cells.storage if mixed else cells).dictionary_encode()
    results = []
    for index, value in enumerate(encoded.dictionary.to_pylist()):
        try:
            results.append(convert(json.loads(value) if mixed else value))
        except ValueError as error:
            raise BadCell(pc.index(encoded.indices, index).as_py(), str(error)) from None
    return results, encoded.indices


def convert_each(cells: pa.Array, convert: Callable[[Any], Any], to: pa.DataType) -> pa.Array:
    """The slow and general way to convert a column."""
    results, indices = distinct(cells, convert)
    return pa.array(results, to).take(indices)


def _plain_text(value: Any) -> str | None:
    if isinstance(value, list):
        raise ValueError(LIST)
    category = as_category(value)
    return None if category is None else str(category)
