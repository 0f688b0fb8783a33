"""Write tables in the format that a file's suffixes name."""

from __future__ import annotations

import contextlib
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from xopen import xopen

from streamkde.archive.writing import replacing
from streamkde.files.numbers import read_number

# A spreadsheet would run a cell that starts like this. A lone sign is only a sign.
FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)
COMPRESSIONS: dict[str, Any] = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}
CSV, TSV, JSON, PARQUET = "csv", "tsv", "json", "parquet"
FORMATS = {".tsv": TSV, ".jsonl": JSON, ".ndjson": JSON, ".json": JSON, ".parquet": PARQUET}
ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def format_of(path: str) -> str:
    """CSV, unless the suffix or the one before it says otherwise."""
    suffixes = Path(path.lower()).suffixes[-2:]
    return next((FORMATS[suffix] for suffix in reversed(suffixes) if suffix in FORMATS), CSV)


@contextlib.contextmanager
def open_output(path: str) -> Iterator[IO[bytes]]:
    """Standard output for `-`, and otherwise a file that replaces `path` once it is whole."""
    with contextlib.ExitStack() as files:
        file = sys.stdout.buffer if path == "-" else files.enter_context(replacing(path))
        if compression := COMPRESSIONS.get(Path(path.lower()).suffix):
            file = files.enter_context(xopen(file, "wb", threads=0, format=compression))
        yield file
        file.flush()


def write_tables(file: IO[bytes], form: str, tables: Iterator[pa.Table]) -> None:
    """Write one or more tables with the same columns as one, in CSV, TSV or PARQUET."""
    if form != PARQUET:
        tables = (table.rename_columns(list(map(_inert, table.column_names))) for table in tables)
    first = next(tables)
    options = pyarrow.csv.WriteOptions(delimiter="\t" if form == TSV else ",")
    with (
        pyarrow.parquet.ParquetWriter(file, first.schema)
        if form == PARQUET
        else pyarrow.csv.CSVWriter(file, first.schema, write_options=options)
    ) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def to_column(values: list[Any], types: set[type], form: str) -> pa.Array:
    """Values from a column of these `types`. Parquet keeps their type if they have only one."""
    only, *others = types - {type(None)} or {str}
    if form == PARQUET and only in ARROW_TYPES and not others:
        return pa.array(values, ARROW_TYPES[only])
    spell = str if form == PARQUET else _inert
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def _inert(value: object) -> str:
    text = str(value)
    return f"'{text}" if FORMULA.match(text) and not read_number(text) else text
