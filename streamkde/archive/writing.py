"""Replaces a file in one step."""

from __future__ import annotations

import contextlib
import glob
import os
import time
import uuid
from pathlib import Path

ABANDONED_AFTER = 600  # seconds; a draft so old belongs to a process that was killed


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace a file in one step, and keep its permissions. A crash leaves the old or the new."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    _remove_abandoned_drafts(target)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the new name must outlast a power cut too
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _remove_abandoned_drafts(target: Path) -> None:
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        with contextlib.suppress(OSError):  # its writer may just have finished
            if time.time() - draft.stat().st_mtime > ABANDONED_AFTER:
                draft.unlink()
