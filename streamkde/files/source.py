"""Open a source, and tell its format from its content."""

from __future__ import annotations

import lzma
import re
import zlib
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
from xopen import xopen

from streamkde.files.cells import Cells
from streamkde.files.delimited import read_delimited
from streamkde.files.lines import Lines
from streamkde.files.objects import read_json_lines, read_river
from streamkde.files.parquet import MAGIC, read_parquet

RIVER = "river:"
ZIP_MAGIC = b"PK\x03\x04"
JSON_ARRAY = re.compile(r"\s*\[\s*{")
# A stray first line does not hide the format, and so gets the message that fits.
JSON_OBJECT = re.compile(r"""\s*(.*\n\s*(?={"))?{\s*["}]""")
# Enough to pass blank lines at the top of a file.
OPENING = 4096


def read_cells(source: str, expected: Collection[str], encoding: str | None) -> Iterator[Cells]:
    """The cells of a path, of `-` or of `river:Name`. `expected` names help to find a header."""
    if source.startswith(RIVER):
        return read_river(source.removeprefix(RIVER))
    return _read_file(source, expected, encoding)


def _read_file(source: str, expected: Collection[str], encoding: str | None) -> Iterator[Cells]:
    with xopen(source, "rb", threads=0) as stream:
        try:
            yield from _read_stream(stream, expected, encoding)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
            raise ValueError(f"the file is damaged or cut short: {error}") from None


def _read_stream(stream: Any, expected: Collection[str], encoding: str | None) -> Iterator[Cells]:
    start = stream.peek(len(MAGIC))
    if start.startswith(MAGIC):
        return read_parquet(stream)
    if start.startswith(ZIP_MAGIC):
        raise ValueError("this is a workbook or a zip archive; save or unpack the table as CSV")
    lines = Lines(stream, encoding)
    opening = "".join(lines.peek(OPENING))
    if JSON_ARRAY.match(opening):
        raise ValueError("this is a JSON array; write one object a line, as `jq -c '.[]'` does")
    if JSON_OBJECT.match(opening):
        return read_json_lines(lines)
    return read_delimited(lines, expected)
