"""Fingerprints of the streams behind a model, by which a merge refuses to count rows twice."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable

import numpy as np

from streamkde.compiled import Array

OPENING_ROWS = 64  # two streams that open with the same rows, this many, are taken to be one


class Lineage:
    """For each stream, a running hash after each of its opening rows."""

    def __init__(self, streams: list[list[str]]) -> None:
        self.streams = [list(stream) for stream in streams]
        self.is_open = len(streams) == 1 and len(streams[0]) < OPENING_ROWS

    def note(self, values: Array, tokens: Array, label: Hashable) -> None:
        stream = self.streams[0]
        seed = repr((stream[-1:], label)).encode(errors="backslashreplace")
        row = np.fmax(values, -np.inf).tobytes() + tokens.tobytes()  # NaN has many spellings
        stream.append(hashlib.blake2b(seed + row, digest_size=8).hexdigest())
        self.is_open = len(stream) < OPENING_ROWS

    def overlaps(self, other: Lineage) -> bool:
        return any(
            mine[shared - 1] == theirs[shared - 1]
            for mine in self.streams
            for theirs in other.streams
            if (shared := min(len(mine), len(theirs)))
        )
