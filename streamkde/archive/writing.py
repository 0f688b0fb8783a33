"""Replaces a file in one step."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

ABANDONED_AFTER = 600  # seconds; a draft so old belongs to a process that was killed
# Windows will not replace a file while another process reads it. These add up to five seconds.
PAUSES = tuple(0.01 * 2**attempt for attempt in range(9))
# How network shares and FAT say that they have no such operation.
UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES, errno.EPERM}


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file at `path` with `data`, as `replacing` does."""
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place and the permissions of `path` once it is whole.

    A crash leaves the old file or the new. An OSError names `path`. A pipe or a device is written
    to, not replaced.
    """
    target = Path(path).resolve()
    is_device = os.path.exists(path) and not os.path.isfile(path)
    if not is_device and not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    try:
        with open(path, "wb") if is_device else _draft_of(target) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


@contextlib.contextmanager
def _draft_of(target: Path) -> Iterator[IO[bytes]]:
    _remove_abandoned_drafts(target)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                with _where_supported():
                    draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    with _where_supported():  # the new name must outlast a power cut too
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _rename(draft: Path, target: Path) -> None:
    for pause in PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(pause)
    return os.replace(draft, target)


@contextlib.contextmanager
def _where_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise


def _remove_abandoned_drafts(target: Path) -> None:
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        with contextlib.suppress(OSError):  # its writer may just have finished
            if time.time() - draft.stat().st_mtime > ABANDONED_AFTER:
                draft.unlink()
