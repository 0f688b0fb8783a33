"""Open a source, and tell its format from its content."""

from __future__ import annotations

import contextlib
import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from xopen import xopen

from streamkde.files.cells import Cells, Records
from streamkde.files.formats import arff, objects, parquet, river, workbook
from streamkde.files.formats.delimited import read_delimited
from streamkde.files.formats.lines import Lines
from streamkde.files.paths import split_sheet

# Enough to pass the comments at the top of an ARFF file.
OPENING = 1 << 16
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ParseError)


def read_blocks(
    source: str, expected: Collection[str], encoding: str | None, live: bool
) -> Iterator[Cells | Records]:
    """The rows of a file, of `-` or of `river:Name`. `expected` names help to find a header.

    With `live`, the rows of a pipe are given as they come.
    """
    if source.startswith(river.PREFIX):
        yield from river.read_river(source.removeprefix(river.PREFIX))
        return
    path, sheet = split_sheet(source)
    stream: Any
    with xopen(path, "rb", threads=0) as stream:
        try:
            start = stream.peek(len(parquet.MAGIC))
            if start.startswith(parquet.MAGIC):
                with _seekable(stream) as file:
                    yield from parquet.read_parquet(file, path)
            elif start.startswith(workbook.MAGIC):
                with _seekable(stream) as file:
                    yield from workbook.read_workbook(file, expected, sheet)
            elif start.startswith(workbook.OLD_MAGIC):
                raise ValueError("this workbook is .xls or has a password; save it as plain .xlsx")
            else:
                is_pipe = _is_uncompressed(stream) and not stream.seekable()
                yield from _read_text(Lines(stream, encoding, live and is_pipe), expected)
        except pa.ArrowNotImplementedError as error:
            raise ValueError(f"a column has a type that cannot be read: {error}") from None
        except (*DAMAGE, pa.ArrowException) as error:
            raise ValueError(f"the file is damaged or cut short: {error}") from None


def _read_text(lines: Lines, expected: Collection[str]) -> Iterator[Cells | Records]:
    opening = lines.peek(OPENING)
    if objects.DOCUMENT_OPENING.match(opening):
        return objects.read_json_document(lines)
    if objects.LINES_OPENING.match(opening):
        return objects.read_json_lines(lines)
    if arff.OPENING.match(opening):
        return arff.read_arff(lines)
    return read_delimited(lines, expected)


def _is_uncompressed(stream: IO[bytes]) -> bool:
    return isinstance(getattr(stream, "raw", None), io.FileIO)


@contextlib.contextmanager
def _seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """For formats whose index is at the end, a pipe or a compressed file is copied to disk."""
    if _is_uncompressed(stream) and stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy
