"""Parquet, a batch at a time."""

from __future__ import annotations

import contextlib
import io
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamkde.files.cells import Cells

MAGIC = b"PAR1"
ROWS = 16_384
# Without a buffer size, Arrow reads a whole row group at once, and one group may be the whole file.
BUFFER = 1 << 16


def read_parquet(stream: IO[bytes]) -> Iterator[Cells]:
    """The rows of a Parquet file. Structs become dotted names."""
    with _seekable(stream) as file:
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=BUFFER, pre_buffer=False)
        done = 0
        for batch in parquet.iter_batches(ROWS, use_threads=False):
            table = pa.table(batch)
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            columns = {name: _plain(table[name].combine_chunks()) for name in table.column_names}
            yield Cells(columns, np.arange(len(table)) + done + 1, unit="row")
            done += len(table)


@contextlib.contextmanager
def _seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Parquet's index is at its end, so a pipe or a compressed file is copied to disk first."""
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.large_string(), pa.string_view()):
        return column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast is not correctly rounded: 0.3 would differ from the CSV's 0.3.
        return column.cast(pa.string()).cast(pa.float64())
    return column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
