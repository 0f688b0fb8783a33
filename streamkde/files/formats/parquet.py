"""Parquet, in blocks of a bounded size however well the file is compressed."""

from __future__ import annotations

import io
import itertools
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamkde.files.cells import Cells, check_distinct
from streamkde.files.limits import check_width
from streamkde.files.text import convert_each

MAGIC = b"PAR1"
ROWS = 16_384
BYTES = 1 << 24  # In a block, once it is decoded.
# Without a buffer size, Arrow reads a whole row group at once, and one group may be the whole file.
BUFFER = 1 << 16
INT128 = pa.binary(16)
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(file: IO[bytes], path: str) -> Iterator[Cells]:
    """The rows of a Parquet file. Structs become dotted names.

    Spark and pandas leave the columns that they partition by to the folders, as in `day=3/`.
    """
    folders = (folder.partition("=") for folder in Path(path).parent.parts if "=" in folder)
    shared = {name: None if value == NO_VALUE else unquote(value) for name, _, value in folders}
    metadata, has_int128 = _metadata(file)
    check_width(metadata.num_columns)
    pandas = json.loads((metadata.metadata or {}).get(b"pandas", "{}"))
    index = [name for name in pandas.get("index_columns", ()) if isinstance(name, str)]
    done = 0
    for block in _blocks(file, metadata):
        table = pa.table(block)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        check_distinct(table.column_names)
        columns = {
            name: _plain(table[name].combine_chunks(), has_int128) for name in table.column_names
        }
        for name, value in shared.items():
            columns.setdefault(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        yield Cells(columns, np.arange(len(table)) + done + 1, unit="row", row_names=index)
        done += len(table)


def _metadata(file: IO[bytes]) -> tuple[pq.FileMetaData, bool]:
    """The file's index, and whether its values of 16 bytes are polars' integers."""
    try:
        return pq.read_metadata(file), False
    except pa.ArrowNotImplementedError:  # Arrow has no such type, so hide the schema that names it.
        file.seek(-8, os.SEEK_END)
        file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
        footer = file.read().replace(b"ARROW:schema", b"OTHER:schema")
        return pq.read_metadata(io.BytesIO(MAGIC + footer)), True


def _blocks(file: IO[bytes], metadata: pq.FileMetaData) -> Iterator[pa.RecordBatch]:
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = list(map(group.column, range(group.num_columns)))
        # A small chunk may repeat one long string for ever, so it is measured before it is decoded.
        coded = [
            position
            for position, chunk in enumerate(chunks)
            if chunk.has_dictionary_page and chunk.total_uncompressed_size < BYTES
        ]
        size = sum(chunk.total_uncompressed_size + 8 * chunk.num_values for chunk in chunks)
        rows = min(ROWS, BYTES * group.num_rows // (size + 1) + 1)
        parquet = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=coded, buffer_size=BUFFER, pre_buffer=False
        )
        for block in parquet.iter_batches(rows, [number], use_threads=False):
            parts = sum(map(_coded_bytes, block.columns), np.zeros(len(block))).cumsum() // BYTES
            cuts = [0, *(np.flatnonzero(np.diff(parts)) + 1), len(block)]
            yield from (block[start:stop] for start, stop in itertools.pairwise(cuts))


def _coded_bytes(column: pa.Array) -> Any:
    """For each row, the length of the strings that it takes from dictionaries."""
    if pa.types.is_struct(column.type):
        return sum(map(_coded_bytes, column.flatten()))
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        items = column.flatten()
        sizes = np.broadcast_to(_coded_bytes(items), len(items))
        return np.bincount(pc.list_parent_indices(column), sizes, len(column))
    if pa.types.is_dictionary(column.type) and not pa.types.is_primitive(column.type.value_type):
        return pc.binary_length(column.dictionary).take(column.indices).fill_null(0).to_numpy()
    return 0


def _plain(column: pa.Array, has_int128: bool) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.large_string(), pa.string_view()):
        return column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast is not correctly rounded: 0.3 would differ from the CSV's 0.3.
        digits = column.cast(pa.string())
        return digits.cast(pa.float64()) if column.type.scale else digits
    if column.type == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if isinstance(column.type, pa.BaseExtensionType):
        return _plain(column.storage, has_int128)
    if column.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(
        column.type
    ):
        write: Callable = _digits if has_int128 and column.type == INT128 else _text
        return convert_each(column, write, pa.string())
    return column.cast(pa.float64()) if pa.types.is_floating(column.type) else column


def _digits(value: bytes) -> str:
    return str(int.from_bytes(value, "little", signed=True))


def _text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")
