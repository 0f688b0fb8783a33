"""Refuse, before a long run, an output that could not be written or would destroy a file."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

STANDARD_INPUT, STANDARD_OUTPUT = 0, 1
MODEL, PREDICTIONS, REPORT = "a model", "predictions", "a report"
# A file with such a name is the user's to replace, whatever has become of it.
SUFFIXES = {MODEL: (".skde",), REPORT: (".html", ".htm")}


def check_outputs(
    sources: Iterable[str] = (),
    *,
    model: Path | None = None,
    predictions: str | None = None,
    report: Path | None = None,
) -> None:
    """An output may replace only a file of its own kind, and never one that is read."""
    from streamkde.files.paths import expand, split_sheet

    inputs = (STANDARD_INPUT if file == "-" else split_sheet(file)[0] for file in expand(sources))
    taken = set(map(_identity, inputs)) - {None}
    for kind, name in {MODEL: model, PREDICTIONS: predictions, REPORT: report}.items():
        if name is None:
            continue
        identity = _identity(STANDARD_OUTPUT if name == "-" else name)
        if identity in taken:
            shown = "standard output" if name == "-" else name
            raise ValueError(f"{shown} is also read or written, and would be overwritten")
        taken |= {identity} - {None}
        if name != "-":
            _check_writable(Path(name))
            _check_kind(Path(name), kind)


def _identity(file: int | str | Path) -> object:
    """What all the names and links of one file share. None for a pipe or a device."""
    with contextlib.suppress(OSError):
        status = os.stat(file)
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None if isinstance(file, int) else Path(file).resolve()


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    # A file is replaced by a new one beside it, so its folder must allow that.
    needed = [path] * path.exists() + [path.resolve().parent] * (_identity(path) is not None)
    if not all(os.access(place, os.W_OK) for place in needed):
        raise ValueError(f"cannot write {path}: its folder is missing, or it is read-only")


def _check_kind(path: Path, kind: str) -> None:
    from streamkde.archive.file import MAGIC

    suffix = path.suffix.lower()
    if kind == PREDICTIONS and suffix in (".xls", ".xlsx"):
        raise ValueError(f"cannot write the workbook {path}; spreadsheets open a .csv file too")
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        start = file.read(64)
    by_name = next((owner for owner in SUFFIXES if suffix in SUFFIXES[owner]), PREDICTIONS)
    is_page = start.lstrip().lower().startswith(b"<!doctype html")
    holds = MODEL if start.startswith(MAGIC) else REPORT if is_page else by_name
    if holds != kind:
        found = "other data" if holds == PREDICTIONS else holds
        raise ValueError(
            f"{path} holds {found}, and would be overwritten with {kind}; "
            "choose another name, or remove the file"
        )
