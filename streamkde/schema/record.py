"""The current record as compiled code sees it, and the history of each field."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import FIELDS, Array, State, array, compiled, helper, part, scratch
from streamkde.compiled.maths import bits_of, mix
from streamkde.schema import lines
from streamkde.schema.cells import (
    ABSENT,
    DATE,
    KINDS,
    MISSING,
    NAN_BITS,
    NUMBER,
    PHRASE,
    TEXT,
    TIME,
    UNKNOWN_BITS,
    kind_of,
)
from streamkde.schema.clocks import Clocks
from streamkde.schema.tokens import WORDS, Tokens, cell_in

MAGNITUDE = 2**63 - 1  # all bits but the sign
SPARSE_AFTER = 8  # rows; before that, a field that is often absent may just be new
SETTLED_TEXTS = 8  # until a field has had so many, they count for less


@helper
def canonical(bits: int, kind: int) -> int:
    """One spelling for zero, and one for a gap."""
    is_gap = (kind <= ABSENT) & (bits != UNKNOWN_BITS)
    return NAN_BITS if is_gap else bits * (bits & MAGNITUDE != 0)


class Record(State):
    fields: int = 0
    rows: int = 0
    name: Array = array(np.uint32, FIELDS)  # its hash
    born: Array = array(np.int64, FIELDS)  # rows learned before it was first seen
    last_seen: Array = array(np.int64, FIELDS)
    seen: Array = array(np.int64, KINDS, FIELDS)  # learned rows, by the kind of cell
    ready: Array = array(np.int64, FIELDS)  # a bit for each kind that the model has made room for
    is_spelled_out: Array = array(np.bool_, FIELDS)  # it has been 0, None or a time
    is_in_bag: Array = array(np.bool_, FIELDS)  # its values are tokens, as if it had no field
    words: Array = array(np.float64, FIELDS)  # the mean number of different ones in its texts
    is_wordless: Array = array(np.bool_, FIELDS)  # its phrases are mere categories

    clocks: Clocks = part()

    cell: Array = scratch(array(np.int64, FIELDS))  # as bits
    kind: Array = scratch(array(np.int64, FIELDS))
    fingerprint: int = scratch(0)  # a hash of the names and values that are present
    outline: int = scratch(0)  # the same without the values of numbers
    spelling: int = scratch(0)  # the same as `fingerprint`, but None differs from an absent key
    tokens: Tokens = part()

    def __init__(self) -> None:
        super().__init__(clocks=Clocks(), tokens=Tokens())

    def add_field(self, name: int) -> None:
        field = self.fields
        self.name[field], self.born[field], self.last_seen[field] = name, self.rows, self.rows
        self.ready[field] = 1 << MISSING | 1 << ABSENT
        self.fields += 1

    def present(self) -> Array:
        """By field, in how many learned rows it had a value."""
        return self.seen[ABSENT + 1 :, : self.fields].sum(axis=0)

    def are_times(self) -> Array:
        """By field, whether it has held more times than numbers."""
        seen = self.seen[:, : self.fields]
        return seen[DATE] + seen[TIME] > seen[NUMBER]

    def unready(self) -> list[tuple[int, int]]:
        """The fields whose current cell is their first of its kind, each with that kind."""
        kinds = self.kind[: self.fields]
        fields = np.flatnonzero(~self.ready[: self.fields] >> kinds & 1)
        return list(zip(fields.tolist(), kinds[fields].tolist(), strict=True))

    @compiled
    def load(self, cells: Array, chunks: Array) -> None:
        """Take up a record."""
        fingerprint = outline = gaps = 0
        for field in range(self.fields):
            bits = bits_of(cells[field])
            kind = self.kind[field] = kind_of(bits)
            bits = self.cell[field] = canonical(bits, kind)
            name = mix(self.name[field], 0)
            value = mix(self.name[field], bits)
            fingerprint += value if kind > ABSENT else 0
            outline += name if kind == NUMBER else value if kind > ABSENT else 0
            gaps += value if kind == MISSING else 0
        start = 0
        while start < chunks.size:
            if chunks[start] == lines.LOOSE_CELL:
                bits = cell_in(chunks, start + lines.HEADER)
                value = mix(chunks[start + 1], canonical(bits, kind_of(bits)))
                fingerprint += value
                outline += mix(chunks[start + 1], 0) if kind_of(bits) == NUMBER else value
            start += lines.HEADER + chunks[start + 2]
        self.fingerprint, self.outline, self.spelling = fingerprint, outline, fingerprint + gaps

    @compiled
    def tokenize(self, chunks: Array) -> None:
        """A field that is like a word in a bag gives the tokens that it would without a field."""
        self.tokens.read(chunks, self)
        for field in range(self.fields):
            age = self.rows - self.born[field]
            is_sparse = (age >= SPARSE_AFTER) & (2 * self.seen[ABSENT, field] > age)
            is_word = is_sparse & (self.kind[field] == NUMBER) & ~self.is_spelled_out[field]
            if is_word | (self.is_in_bag[field] & (self.kind[field] > ABSENT)):
                self.tokens.add_cell(self.name[field], self.cell[field])

    @compiled
    def field_of(self, name: int) -> int:
        """The field with a name's hash, which must have one."""
        found = 0
        for field in range(self.fields):
            found = max(found, field if self.name[field] == name else 0)
        return found

    @compiled
    def is_ready(self) -> bool:
        ready = 1
        for field in range(self.fields):
            ready &= self.ready[field] >> self.kind[field]
        return ready == 1

    @compiled
    def learn(self, label: int) -> None:
        self.clocks.learn(self.cell, self.kind, self.fields, label)
        self.rows += 1
        for field in range(self.fields):
            kind = self.kind[field]
            self.seen[kind, field] += 1
            self.last_seen[field] = self.rows if kind > ABSENT else self.last_seen[field]
            is_time = (kind == DATE) | (kind == TIME)
            self.is_spelled_out[field] |= (kind == MISSING) | is_time | (self.cell[field] == 0)
        tokens = self.tokens
        for bag in range(tokens.bags):
            if tokens.bag_sort[bag] == WORDS:
                field = self.field_of(tokens.bag_name[bag])
                words = tokens.bag_start[bag + 1] - tokens.bag_start[bag]
                texts = max(self.seen[PHRASE, field] + self.seen[TEXT, field], SETTLED_TEXTS)
                self.words[field] += (words - self.words[field]) / texts

    def merge(self, other: Record) -> None:
        self.last_seen = np.maximum(self.last_seen + other.rows, other.last_seen + self.rows)
        self.words = np.maximum(self.words, other.words)
        self.rows += other.rows
        self.born += other.born
        self.seen += other.seen
        self.ready |= other.ready
        self.clocks.is_staggered |= other.clocks.is_staggered
        self.is_spelled_out |= other.is_spelled_out
