"""Sources of one record at a time: JSON Lines, and the datasets bundled with river."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamkde.files.cells import MIXED, Cells, gather
from streamkde.files.lines import Lines
from streamkde.records import flatten
from streamkde.schema.limits import MAX_FEATURES

# Records with few keys in common make a table of (records x keys), so batches stay small.
BLOCK = 1 << 18
RECORDS = 4096
MOST_FIELDS = 2 * MAX_FEATURES  # Leaves room for fields that are ignored.
RIVER_TARGET = "label"

NumberedRecord = tuple[int, Mapping[str, Any]]


def read_json_lines(lines: Lines) -> Iterator[Cells]:
    """One JSON object a line. Nested objects become dotted names."""
    while True:
        first_line = lines.count + 1
        if not (block := lines.block(BLOCK)):
            return
        numbered = enumerate(block.decode().split("\n"), first_line)
        records = ((number, _decode(line, number)) for number, line in numbered if line.strip())
        yield from gather(records, _cells)


def read_river(name: str) -> Iterator[Cells]:
    """A classification dataset that ships with river. Nothing is downloaded."""
    bundled = river_datasets()
    dataset = next((bundled[known] for known in bundled if known.lower() == name.lower()), None)
    if dataset is None:
        raise ValueError(
            f"{name!r} is not among river's bundled classification datasets; "
            f"it has {', '.join(bundled)}"
        )
    return _in_batches(enumerate(({**x, RIVER_TARGET: y} for x, y in dataset), 1))


def _in_batches(records: Iterator[NumberedRecord]) -> Iterator[Cells]:
    while some := list(itertools.islice(records, RECORDS)):
        yield _cells(some)._replace(unit="row", all_columns=True)


def river_datasets() -> dict[str, Any]:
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


def _decode(line: str, number: int) -> Mapping[str, Any]:
    try:
        record = json.loads(line)  # Unlike stricter parsers, it takes the NaN that Python writes.
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number} is not JSON: {error.msg} (column {error.colno})") from None
    if not isinstance(record, dict):
        raise ValueError(f"line {number} is not a JSON object")
    return flatten(record)


def _cells(numbered: Sequence[NumberedRecord]) -> Cells:
    places, records = zip(*numbered, strict=True)
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    if len(names) > MOST_FIELDS:
        raise ValueError(
            f"lines {places[0]} to {places[-1]} have {len(names):,} different fields, "
            f"far past the limit of {MAX_FEATURES:,} features; is an id used as a key?"
        )
    columns = {name: _column([record.get(name) for record in records]) for name in names}
    return Cells(columns, np.array(places), all_columns=False)


def _column(values: list[Any]) -> pa.Array:
    """One Arrow type if the values share one, or else the JSON of each."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array([None if value is None else json.dumps(value) for value in values], MIXED)
