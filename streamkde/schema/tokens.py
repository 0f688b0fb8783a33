"""Tokens: hashes of a text's words, a list's items, and the values of names without a field.

They come in bags, within which none repeats. A text fills three: its words, its pairs of
neighbouring words, and its runs of four characters. In a script that is written without spaces,
each character is a word.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import Array, State, array, compiled, helper, scratch
from streamkde.compiled.maths import log, mix, short_hash
from streamkde.schema import lines
from streamkde.schema.cells import NUMBER, kind_of, number_of

WORDS, WORD_PAIRS, RUNS, ITEMS, OTHERS = range(5)  # the sorts of bag
GAP, LETTER, SIGN = range(3)  # a sign is a word by itself
LONGEST_RUNS = 128  # characters; a longer text has words enough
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

    mask: int = scratch(0)
    taken: Array = scratch(array(np.uint32, "hash_room"))  # the set of the open bag's tokens

    @property
    def hash_room(self) -> int:
        return 2 * self.room

    def make_room(self, words: int, fields: int, are_stored: bool) -> None:
        """For a row with chunks of so many words in all."""
        least = STORED_ROOM if are_stored else LEAST_ROOM
        if (needed := max(3 * words + 2 * fields + 4, least)) > self.room:
            with self.atomically():
                self.room = 2 ** (needed - 1).bit_length()
                self.allocate()

    @compiled
    def read(self, chunks: Array, fields: int) -> None:
        """Fill a bag for each field's text or list, and leave the bag of all else open."""
        self.count = self.bags = start = 0
        self.stride = 1
        while start < chunks.size and chunks[start] < lines.LOOSE_CELL:
            name, stop = chunks[start + 1], start + lines.HEADER + chunks[start + 2]
            content = chunks[start + lines.HEADER : stop]
            self._fill(name, chunks[start], content)
            start = stop
        self._open(0, OTHERS, chunks.size - start + 2 * fields)
        while start < chunks.size:
            name, stop = chunks[start + 1], start + lines.HEADER + chunks[start + 2]
            if chunks[start] == lines.LOOSE_CELL:
                self.add_cell(name, cell_in(chunks, start + lines.HEADER))
            else:
                sort = WORDS if chunks[start] == lines.LOOSE_CHARACTERS else ITEMS
                self._split(name, sort, chunks[start + lines.HEADER : stop])
            start = stop

    @compiled
    def _fill(self, name: int, form: int, content: Array) -> None:
        if form == lines.HASHES:
            self._open(name, content[0], content.size)
            for index in range(1, content.size):
                self._add(content[index], 1.0)
            return
        is_text = form == lines.CHARACTERS
        for sort in range(WORDS if is_text else ITEMS, RUNS + 1 if is_text else ITEMS + 1):
            self._open(name, sort, content.size)
            self._split(name, sort, content)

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
    def _split(self, name: int, sort: int, content: Array) -> None:
        salt = mix(name, sort)
        if sort == ITEMS:
            for index in range(content.size):
                self._add(short_hash(salt, content[index]), 1.0)
        elif sort == RUNS:
            self._add_runs(salt, content[:LONGEST_RUNS])
        else:
            self._add_words(salt, content, sort == WORD_PAIRS)

    @compiled
    def _add_words(self, salt: int, text: Array, in_pairs: bool) -> None:
        index = previous = 0
        while index < text.size:
            role, word = role_of(text[index]), np.int64(text[index])
            index += 1
            while role == LETTER and index < text.size and role_of(text[index]) == LETTER:
                word = word * 1_000_003 + text[index]
                index += 1
            if role != GAP:
                self._add(short_hash(salt + previous, word), 1.0)  # type: ignore[arg-type]
                previous = mix(word, 0) if in_pairs else 0  # type: ignore[arg-type]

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
