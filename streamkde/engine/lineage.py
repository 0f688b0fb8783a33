"""Fingerprints of the streams behind a model, by which a merge refuses to count rows twice."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from streamkde.compiled import Array
from streamkde.space import Space

OPENING_ROWS = 64  # of each stream, which are fingerprinted
MOST_STREAMS = 1024  # that a merged model remembers
CHAIN = 16  # digits of the hash of a stream up to a row; format 1 has no others
# A run of rows is too telling to be shared by chance once it has ten different ones or, where few
# values keep coming back, three times as many changes.
TELLING_ROWS, CHANGES_PER_ROW = 10, 3


class Lineage:
    """For each opening row of each stream, a hash of the stream so far and one of the row."""

    def __init__(self, streams: list[list[str]]) -> None:
        self.streams = [list(stream) for stream in streams]
        self.is_open = len(streams) == 1 and len(streams[0]) < OPENING_ROWS

    def catch_up(self, space: Space, fingerprints: Array, labels: Sequence[Hashable]) -> None:
        """Note the opening rows that have been learned since, while the sample still has them."""
        if not self.is_open:
            return
        stream, rows = self.streams[0], min(space.rows, OPENING_ROWS)
        values = np.fmax(space.sample.raw[:rows], -np.inf)  # NaN has many spellings
        widths = (space.born[: space.features] <= np.arange(rows)[:, None]).sum(axis=1).tolist()
        for row in range(len(stream), rows):
            label, before = labels[space.sample.label[row]], [e[:CHAIN] for e in stream[-1:]]
            chain = _hash((before, label), values[row, : widths[row]].tobytes())
            stream.append(chain + _hash((fingerprints.item(row), label))[:8])
        self.is_open = len(stream) < OPENING_ROWS


class Ancestry:
    """The streams of the models in a merge, so far."""

    def __init__(self) -> None:
        self.streams: list[list[str]] = []
        self.marks: set[Hashable] = set()

    def add(self, lineage: Lineage) -> bool:
        """Take in a model's streams, and tell whether they share rows with those before."""
        marks = {mark for stream in lineage.streams for mark in _marks(stream)}
        overlaps = not self.marks.isdisjoint(map(_counterpart, marks))
        self.streams += filter(None, lineage.streams)
        self.marks |= marks
        return overlaps

    def lineage(self) -> Lineage:
        return Lineage(sorted(self.streams)[:MOST_STREAMS] or [[]])


def _hash(value: object, content: bytes = b"") -> str:
    text = repr(value).encode(errors="backslashreplace")
    return hashlib.blake2b(text + content, digest_size=CHAIN // 2).hexdigest()


def _marks(stream: list[str]) -> Iterator[tuple[str, Hashable]]:
    """Its telling runs. A stream of format 1 can only be compared from its first row on."""
    is_old = any(len(entry) == CHAIN for entry in stream)
    for entry in stream[TELLING_ROWS - 1 :]:
        yield "chain", entry[:CHAIN]
        if is_old:
            yield "old chain", entry[:CHAIN]
    rows = [entry[CHAIN:] for entry in stream if entry[CHAIN:]]
    for start in range(len(rows)):
        if length := _telling_length(rows[start:]):
            yield "run", hash(tuple(rows[start : start + length]))


def _counterpart(mark: tuple[str, Hashable]) -> tuple[str, Hashable]:
    """The mark that another stream has if it shares this one's rows."""
    kind, value = mark
    return {"chain": "old chain", "old chain": "chain"}.get(kind, kind), value


def _telling_length(rows: list[str]) -> int:
    """Of the shortest telling run that the rows open with, or 0."""
    seen, changes = set[str](), 0
    for index, row in enumerate(rows):
        changes += CHANGES_PER_ROW if row not in seen else row != rows[index - 1]
        seen.add(row)
        if changes >= TELLING_ROWS * CHANGES_PER_ROW:
            return index + 1
    return 0
