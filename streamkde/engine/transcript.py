"""Every row of a young pool, as numbers and hashes, so that a merge can learn them again.

What a pool tunes on a few rows does not suit many, however it is averaged. So it keeps its rows
until it has learned enough to do without them, and then drops them all.

A row is a header, three words for each cell (its name's hash and its bits), and a chunk for each
bag of tokens.
"""

from __future__ import annotations

import struct
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, scratch
from streamkde.compiled.maths import bits_of
from streamkde.schema import lines
from streamkde.schema.cells import ABSENT
from streamkde.schema.fields import Transcribed, name_hash
from streamkde.schema.lines import WORD_BYTES
from streamkde.schema.tokens import cell_in
from streamkde.schema.values import Read
from streamkde.space import Row

MOST_ROWS, MOST_WORDS = 8192, 2**19  # 2 MB
FIRST_WORDS = 1024
HEAD = struct.Struct("=IIId")  # a row's length in words, its number of cells, label and weight
CELL = struct.Struct("=Id")
HEAD_WORDS, CELL_WORDS = HEAD.size // WORD_BYTES, CELL.size // WORD_BYTES
WORDS_PER_TOKEN = 4  # at most, of the room that a row's tokens are given


class Transcript(State):
    """Its words are saved with the model's description, since their number follows the rows."""

    is_open: bool = scratch(False)
    room: int = scratch(0)
    used: int = scratch(0)
    words: Array = scratch(array(np.uint32, "room"))

    def saved(self) -> Array | None:
        return self.words[: self.used] if self.is_open else None

    def resume(self, words: Array | None) -> None:
        self.is_open, self.used = words is not None, 0
        if words is not None:
            self.room = self.used = len(words)
            self.allocate()
            self.words[:] = words

    def reorder(self, axis: str, order: Array) -> None:
        """Its rows give their classes by number."""
        self.is_open &= axis != CLASSES

    def make_room(self, tokens: int) -> None:
        """For one more row with room for so many tokens, or let go of all if it is closed."""
        self.is_open &= WORDS_PER_TOKEN * tokens <= MOST_WORDS
        needed = self.used + WORDS_PER_TOKEN * tokens + HEAD_WORDS if self.is_open else 0
        if needed > self.room or (self.room and not needed):
            with self.atomically():
                spare = min(max(3 * self.used, FIRST_WORDS), MOST_WORDS // 4)
                self.room = needed + spare if self.is_open else 0
                self.allocate()

    @compiled
    def keep(self, row: Row, chunks: Array) -> None:
        """Add the row that is about to be learned."""
        space, tokens, start = row.space, row.space.record.tokens, self.used
        longest = WORDS_PER_TOKEN * tokens.room + HEAD_WORDS
        if start + longest > self.room:
            self.is_open = False
            return
        self.used += HEAD_WORDS
        self._keep_cells(row, chunks)
        self.words[start + 1] = (self.used - start - HEAD_WORDS) // CELL_WORDS
        for bag in range(tokens.bags - 1):  # the last is made of cells
            first, last = tokens.bag_start[bag], tokens.bag_start[bag + 1]
            self._put(lines.HASHES, tokens.bag_name[bag] | np.int64(last - first + 1) << 32)
            self.words[self.used] = tokens.bag_sort[bag]
            for index in range(last - first):
                self.words[self.used + 1 + index] = tokens.token[first + index]
            self.used += 1 + last - first
        stop, self.words[start], self.used = self.used, self.used - start, start + 2
        self._put(row.label, bits_of(row.weight))
        self.used = stop
        self.is_open &= space.rows < MOST_ROWS and stop <= MOST_WORDS
        if stop + longest > self.room or not self.is_open:
            space.ask_for_upkeep(space.rows)

    @compiled
    def _keep_cells(self, row: Row, chunks: Array) -> None:
        record, start = row.space.record, 0
        for field in range(record.fields):
            if record.kind[field] != ABSENT:
                self._put(record.name[field], record.cell[field])
        while start < chunks.size:
            if chunks[start] == lines.LOOSE_CELL:
                self._put(chunks[start + 1], cell_in(chunks, start + lines.HEADER))
            self.is_open &= chunks[start] <= lines.LOOSE_CELL  # loose words have no bag to be in
            start += lines.HEADER + chunks[start + 2]

    @compiled
    def _put(self, word: int, bits: int) -> None:
        words = self.words[self.used :]
        words[0], words[1], words[2] = word, bits & 0xFFFFFFFF, bits >> 32 & 0xFFFFFFFF
        self.used += CELL_WORDS


class Lessons:
    """The rows of a transcript, read back."""

    def __init__(self, words: Array, labels: Iterable[Hashable]) -> None:
        self.content, self.labels, self.starts = words.tobytes(), list(labels), list[int]()
        start = 0
        while start < len(self.content):
            self.starts.append(start)
            start += WORD_BYTES * HEAD.unpack_from(self.content, start)[0]

    def read(self, row: int, names: Mapping[int, Hashable]) -> tuple[Transcribed, Any, float]:
        """A record, its label and its weight. A cell whose name is not known stays a token."""
        start = self.starts[row]
        length, cells, label, weight = HEAD.unpack_from(self.content, start)
        bags = start + HEAD.size + cells * CELL.size
        x = Transcribed()
        x.chunks = [self.content[bags : start + WORD_BYTES * length]]
        for code, cell in CELL.iter_unpack(self.content[start + HEAD.size : bags]):
            if code in names:
                x[names[code]] = cell if cell == cell else Read(cell)
            else:
                x.chunks.append(lines.loose_cell(lines.LOOSE_CELL, code, 2, cell))
        return x, self.labels[label], weight


def by_hash(names: Iterable[Hashable]) -> dict[int, Hashable]:
    return {name_hash(name): name for name in names}
