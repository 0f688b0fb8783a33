"""Tokens: hashes of a text's words, a list's items, and the values of names without a field.

They come in bags, within which none repeats. A text fills three: its words, its pairs of
neighbouring words, and its runs of four characters. In a script that is written without spaces,
each character is a word.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from streamkde.compiled import Array, State, array, compiled, helper, scratch
from streamkde.compiled.maths import clip, log, mix, short_hash
from streamkde.schema import limits, lines
from streamkde.schema.cells import NUMBER, kind_of, number_of

if TYPE_CHECKING:
    from streamkde.schema.record import Record

WORDS, WORD_PAIRS, RUNS, ITEMS, OTHERS = range(5)  # the sorts of bag
GAP, LETTER, SIGN = range(3)  # a sign is a word by itself
LONGEST_RUNS = 128  # characters of a text that runs are taken from...
FEW_WORDS, MANY_WORDS = 16, 24  # ...and fewer, then none, as a field's texts have words enough
SPACE = 32
LEAST_ROOM, STORED_ROOM = 32, 256  # the second is enough for any stored record
LARGE_VALUE = 4.0  # from here on, a loose number's order of magnitude is a token too


def _character_roles() -> Array:
    """By code point. Each above the table counts as the table's last: emoji and ideographs."""
    roles = np.full(0x3100, LETTER, np.uint8)
    roles[:0xC0] = [LETTER if chr(code).isalnum() else GAP for code in range(0xC0)]
    roles[0x0E00:0x0F00] = roles[0x1000:0x10A0] = roles[0x1780:0x1800] = SIGN  # Thai to Khmer
    roles[0x2070:] = SIGN
    roles[0x2000:0x2070] = roles[0x3000:0x3040] = GAP
    roles[list(map(ord, "\u060c\u061b\u061f\u0964\u0965"))] = GAP  # Arabic and Indic stops
    roles[list(map(ord, "!?$%#@\u00a3"))] = SIGN
    return roles


ROLES = _character_roles()
HANGUL_FIRST, HANGUL_LAST = 0xAC00, 0xD7A3


@helper
def role_of(code: int) -> int:
    return LETTER if HANGUL_FIRST <= code <= HANGUL_LAST else ROLES[min(code, ROLES.size - 1)]


@helper
def cell_in(chunks: Array, start: int) -> int:
    """The bits of the cell that two words hold."""
    return np.int64(chunks[start]) | np.int64(chunks[start + 1]) << 32  # type: ignore[return-value]


class Tokens(State):
    """Of the row last scored."""

    room: int = scratch(0)
    count: int = scratch(0)
    stride: int = scratch(1)  # each token stands for so many
    token: Array = scratch(array(np.uint32, "room"))
    weight: Array = scratch(array(np.float32, "room"))

    bags: int = scratch(0)
    bag_name: Array = scratch(array(np.uint32, "room"))
    bag_sort: Array = scratch(array(np.uint8, "room"))
    bag_start: Array = scratch(array(np.int32, "room"))  # one entry more than there are bags

    words: int = scratch(0)  # of the text at hand
    word: Array = scratch(array(np.int64, "word_room"))  # their hashes, after a 0

    mask: int = scratch(0)
    taken: Array = scratch(array(np.uint32, "hash_room"))  # the set of the open bag's tokens

    @property
    def hash_room(self) -> int:
        return 2 * self.room

    @property
    def word_room(self) -> int:
        return min(self.room, limits.LONGEST_TEXT + 1)

    def make_room(self, words: int, fields: int, are_stored: bool) -> None:
        """For a row with chunks of so many words in all."""
        least = STORED_ROOM if are_stored else LEAST_ROOM
        if (needed := max(3 * words + 2 * fields + 4, least)) > self.room:
            with self.atomically():
                self.room = 2 ** (needed - 1).bit_length()
                self.allocate()

    @compiled
    def read(self, chunks: Array, record: Record) -> None:
        """Fill a bag for each field's text or list, and leave the bag of all else open."""
        self.count = self.bags = start = 0
        self.stride = 1
        while start < chunks.size and chunks[start] < lines.LOOSE_CELL:
            name, stop = chunks[start + 1], start + lines.HEADER + chunks[start + 2]
            content = chunks[start + lines.HEADER : stop]
            self._fill(name, chunks[start], content, record)
            start = stop
        self._open(0, OTHERS, chunks.size - start + 2 * record.fields)
        while start < chunks.size:
            name, stop = chunks[start + 1], start + lines.HEADER + chunks[start + 2]
            if chunks[start] == lines.LOOSE_CELL:
                self.add_cell(name, cell_in(chunks, start + lines.HEADER))
            elif chunks[start] == lines.LOOSE_CHARACTERS:
                self._find_words(chunks[start + lines.HEADER : stop])
                self._add_words(name, WORDS)
            else:
                self._add_items(name, chunks[start + lines.HEADER : stop])
            start = stop

    @compiled
    def _fill(self, name: int, form: int, content: Array, record: Record) -> None:
        if form == lines.HASHES:
            self._open(name, content[0], content.size)
            for index in range(1, content.size):
                self._add(content[index], 1.0)
        elif form == lines.ITEMS:
            self._open(name, ITEMS, content.size)
            self._add_items(name, content)
        else:
            self._find_words(content)
            for sort in (WORDS, WORD_PAIRS):
                self._open(name, sort, 2 * self.words)
                self._add_words(name, sort)
            share = (MANY_WORDS - record.words[record.field_of(name)]) / (MANY_WORDS - FEW_WORDS)
            start = content[: int(LONGEST_RUNS * clip(share, 0.0, 1.0))]
            self._open(name, RUNS, start.size)
            self._add_runs(mix(name, RUNS), start)

    @compiled
    def add_cell(self, name: int, bits: int) -> None:
        """A number weighs its name, as in a bag of words. Any other value is a token itself."""
        kind = kind_of(bits)
        if kind != NUMBER:
            self._add(short_hash(name, bits), 1.0)
            return
        value = number_of(bits, kind)
        size = log(1 + abs(value))
        if value != 0:
            self._add(short_hash(name, value < 0), math.sqrt(max(size, 1e-9) / log(2.0)))
        if abs(value) >= LARGE_VALUE:
            self._add(short_hash(name, 2 * int(2 * size) + (value < 0)), 1.0)

    @compiled
    def _open(self, name: int, sort: int, most: int) -> None:
        """Start a bag for at most so many tokens."""
        self.bag_name[self.bags], self.bag_sort[self.bags] = name, sort
        self.bag_start[self.bags] = self.bag_start[self.bags + 1] = self.count
        self.bags += 1
        size = 4
        while size < 2 * most:
            size *= 2
        self.mask = size - 1
        for place in range(size):
            self.taken[place] = 0

    @compiled
    def _add(self, token: int, weight: float) -> None:
        place = token & self.mask
        while self.taken[place]:
            if self.taken[place] == token:
                return
            place = (place + 1) & self.mask
        self.taken[place] = self.token[self.count] = token
        self.weight[self.count] = weight
        self.count += 1
        self.bag_start[self.bags] = self.count

    @compiled
    def _add_items(self, name: int, items: Array) -> None:
        for item in items:
            self._add(short_hash(mix(name, ITEMS), item), 1.0)

    @compiled
    def _find_words(self, text: Array) -> None:
        """Fill `word`, with no branch on where one ends."""
        count, word, previous = 0, np.int64(0), GAP
        self.word[0] = 0
        for code in text:
            role = role_of(code)
            goes_on = (role == LETTER) & (previous == LETTER)
            count += (role != GAP) & ~goes_on
            word = word * (1_000_003 * goes_on + (role == GAP)) + code * (role != GAP)
            self.word[np.uint64(count)], previous = word, role
        self.words = count

    @compiled
    def _add_words(self, name: int, sort: int) -> None:
        salt = mix(name, sort)
        for index in range(self.words):
            previous = mix(self.word[index], 0) if index and sort == WORD_PAIRS else 0
            self._add(short_hash(salt + previous, self.word[index + 1]), 1.0)

    @compiled
    def _add_runs(self, salt: int, text: Array) -> None:
        """Any stretch of gaps counts as one space, and the text starts and ends with one."""
        run, length = np.int64(SPACE), 1
        for index in range(text.size + 1):
            is_gap = index == text.size or role_of(text[index]) == GAP
            if not is_gap or run & 0xFFFF != SPACE:
                run = run << 16 | (SPACE if is_gap else np.int64(text[index]) & 0xFFFF)
                length += 1
                if length >= 4:
                    self._add(short_hash(salt, run), 1.0)  # type: ignore[arg-type]
