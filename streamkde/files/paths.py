"""The files that a source names: itself, or those in a folder, or those that match a pattern."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted

SHEET = re.compile(r"(.*\.xls[xm])#(.+)", re.IGNORECASE)
# Spark's _SUCCESS and checksums, editors' leftovers, and the lock of an open workbook.
NOT_DATA = (".", "_", "~$")


def expand(sources: Iterable[str]) -> list[str]:
    """Each source's files. Those of one source are in order of name, with day 2 before day 10."""
    return [path for source in sources for path in _files(source)]


def split_sheet(source: str) -> tuple[str, str | None]:
    """The path and the sheet of `book.xlsx#Sheet`."""
    match = None if os.path.exists(source) else SHEET.fullmatch(source)
    return (match[1], match[2]) if match else (source, None)


def _files(source: str) -> list[str]:
    if os.path.isdir(source):
        found = [
            str(path)
            for path in Path(source).rglob("*")
            if not any(part.startswith(NOT_DATA) for part in path.relative_to(source).parts)
        ]
    elif os.path.exists(split_sheet(source)[0]) or not re.search(r"[*?\[]", source):
        return [source]
    else:
        found = glob.glob(source, recursive=True)
    if not (files := list(filter(os.path.isfile, found))):
        raise ValueError(f"{source}: there are no files")
    return natsorted(files)
