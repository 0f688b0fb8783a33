"""Write predictions as CSV, TSV, JSON Lines or Parquet.

A class may first appear in the last row, and still needs a column. So rows wait in a temporary
file until the end, and a run that fails leaves no half-written result.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from xopen import xopen

from streamkde.files.labels import UNLABELLED, Labels
from streamkde.files.numbers import read_number

# A spreadsheet would run a cell that starts like this. A lone sign is only a sign.
FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)

Rows = tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]  # Numbers, class numbers, proba.


class Predictions:
    """Collects predictions in constant memory, to write them when all classes are known."""

    def __init__(self) -> None:
        self._batches = 0
        self._any_label = False

    def __enter__(self) -> Self:
        self._waiting = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.close()

    def add(self, truth: np.ndarray, answers: np.ndarray, proba: np.ndarray) -> None:
        """Keep the next rows. `proba` has a column for each class known so far."""
        for array in (truth, answers, proba):
            np.save(self._waiting, array)
        self._batches += 1
        self._any_label |= bool((truth != UNLABELLED).any())

    def write(self, path: str, labels: Labels, classes: Sequence[Hashable]) -> None:
        """Write to `path`, or to standard output for `-`. Its suffixes give the format."""
        suffixes = set(Path(path.lower()).suffixes[-2:])
        rows = self._rows(len(classes))
        with xopen(path, "wb", threads=0) as file:
            if suffixes & {".jsonl", ".ndjson", ".json"}:
                _write_json_lines(file, rows, labels, classes)
            elif ".parquet" in suffixes:
                tables = _tables(rows, _typed(list(labels.numbers)), classes)
                _write_tables(tables, lambda schema: pyarrow.parquet.ParquetWriter(file, schema))
            else:
                tables = _tables(rows, pa.array(map(_inert, labels.numbers), pa.string()), classes)
                options = pyarrow.csv.WriteOptions(delimiter="\t" if ".tsv" in suffixes else ",")
                _write_tables(
                    tables,
                    lambda schema: pyarrow.csv.CSVWriter(file, schema, write_options=options),
                )

    def _rows(self, classes: int) -> Iterator[Rows]:
        self._waiting.seek(0)
        done = 0
        for _ in range(self._batches):
            truth, answers, proba = (np.load(self._waiting) for _ in range(3))
            named = ({"label": truth} if self._any_label else {}) | {"prediction": answers}
            proba = np.pad(proba, ((0, 0), (0, classes - proba.shape[1])))
            yield np.arange(len(truth)) + done + 1, named, proba
            done += len(truth)


def _write_json_lines(
    file: IO[bytes], rows: Iterable[Rows], labels: Labels, classes: Sequence[Hashable]
) -> None:
    # Keys are text in JSON: true, 1, spam.
    keys = [c if isinstance(c, str) else msgspec.json.encode(c).decode() for c in classes]
    for numbers, named, proba in rows:
        columns = {
            "row": numbers.tolist(),
            **{name: labels.lookup(column).tolist() for name, column in named.items()},
            "proba": [dict(zip(keys, row, strict=True)) for row in proba.tolist()],
        }
        records = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        file.write(msgspec.json.Encoder().encode_lines(records))


def _tables(
    rows: Iterable[Rows], names: pa.Array, classes: Sequence[Hashable]
) -> Iterator[pa.Table]:
    for numbers, named, proba in rows:
        labels = [names.take(pa.array(c, mask=c == UNLABELLED)) for c in named.values()]
        header = ["row", *named, *(f"proba_{label}" for label in classes)]
        yield pa.table([numbers, *labels, *proba.T], header)


def _write_tables(tables: Iterator[pa.Table], open_writer: Any) -> None:
    first = next(tables)
    with open_writer(first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _typed(labels: list[Hashable]) -> pa.Array:
    """Labels in their own type, or as text if they have several."""
    return pa.array(labels if len(set(map(type, labels))) == 1 else map(str, labels))


def _inert(label: Hashable) -> str:
    text = str(label)
    return f"'{text}" if FORMULA.match(text) and not read_number(text) else text
