"""A row's tokens, looked up together and in passes, so that the waits for memory overlap."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, ROWS, Array, State, array, compiled, scratch
from streamkde.compiled.bits import prefetch
from streamkde.compiled.maths import rough_log
from streamkde.densities.counts.families import Families
from streamkde.densities.counts.table import BUCKET, COUNT, EXTRA, LABEL, MET_AT, Table
from streamkde.space import Row, Space

MOST_TOKENS, MOST_HITS, MOST_SPANS = 1024, 16_384, 32  # at a time
LARGEST_COUNT = 2.0**21  # in rows; a float32 would soon stop growing, so a token's are halved
VALUES = -1  # in place of a bag


class Lookup(State):
    """It holds as many of the row's tokens as there is room for, and `advance` brings the next.

    They come in *spans*: the one token of each family, and then those of each bag. A *hit* is an
    entry of one of the tokens.
    """

    bag: int = scratch(0)  # where the tokens that are not yet held begin
    position: int = scratch(0)
    is_whole: bool = scratch(False)  # it holds all of the row's

    spans: int = scratch(0)
    start: Array = scratch(array(np.int32, MOST_SPANS + 1))  # a span's first token
    family: Array = scratch(array(np.int32, MOST_SPANS))  # a bag's, or the first value's
    is_bag: Array = scratch(array(np.bool_, MOST_SPANS))

    token: Array = scratch(array(np.uint32, "room"))  # 0 stands for none
    weight: Array = scratch(array(np.float32, "room"))
    total: Array = scratch(array(np.float32, "room"))  # n_t
    idf: Array = scratch(array(np.float32, "room"))  # one more than the log of its rarity
    first_extra: Array = scratch(array(np.float32, "room"))  # if it gets a new entry
    first_hit: Array = scratch(array(np.uint32, "room_and_end"))
    newcomer: Array = scratch(array(np.uint32, "room_and_end"))

    entry: Array = scratch(array(np.uint32, "hit_room"))
    owner: Array = scratch(array(np.uint32, "hit_room"))  # its token
    label: Array = scratch(array(np.uint32, "hit_room"))
    count: Array = scratch(array(np.float32, "hit_room"))
    extra: Array = scratch(array(np.float32, "hit_room"))
    evidence: Array = scratch(array(np.float32, "hit_room"))

    @property
    def room(self) -> int:
        return min(MOST_TOKENS, MOST_HITS // max(self.size_of(CLASSES), 1), self.size_of(ROWS) // 2)

    @property
    def room_and_end(self) -> int:
        return self.room + 1

    @property
    def hit_room(self) -> int:
        return self.room * self.size_of(CLASSES) + BUCKET

    @compiled
    def rewind(self) -> None:
        self.bag, self.position = VALUES, 0

    @compiled
    def advance(self, families: Families, table: Table, row: Row) -> bool:
        """Look up the next tokens, and tell whether any were left."""
        bags, is_first = row.space.record.tokens.bags, self.bag == VALUES and self.position == 0
        if self.bag >= bags:
            return False
        self.spans = 0
        while self.bag < bags and self.start[self.spans] < self.token.size:
            self._take_span(families, row)
            if self.spans == MOST_SPANS:
                break
        self.is_whole = is_first and self.bag == bags
        self._gather(table, self.start[self.spans], row.space.classes)
        if row.is_recalled:
            self._leave_out(row)
        self._measure_rarity(row.space, self.start[self.spans])
        return True

    @compiled
    def _take_span(self, families: Families, row: Row) -> None:
        tokens, bag, start = row.space.record.tokens, self.bag, self.start[self.spans]
        first, stop, family = self.position, families.count, self.position
        if bag != VALUES:
            first, stop = tokens.bag_start[bag] + self.position, tokens.bag_start[bag + 1]
            family = families.of_bag(row.space.record, bag) if stop > first else -1
        size = min(stop - first, self.token.size - start) if family >= 0 else 0
        source, target = (
            (families.token if bag == VALUES else tokens.token)[first:],
            self.token[start:],
        )
        for index in range(size):
            target[index] = source[index]
        weights, target_weights = tokens.weight[first:], self.weight[start:]
        for index in range(0 if bag == VALUES else size):
            target_weights[index] = weights[index]
        self.family[self.spans], self.is_bag[self.spans] = family, bag != VALUES
        self.start[self.spans + 1] = start + size
        self.spans += size > 0
        is_through = family < 0 or first + size == stop
        self.bag, self.position = (bag + 1, 0) if is_through else (bag, self.position + size)

    @compiled
    def _gather(self, table: Table, tokens: int, classes: int) -> None:
        for index in range(tokens):
            table.expect(self.token[index])
        hits = 0
        for index in range(tokens):
            self.first_hit[index] = first = hits
            self.total[index] = 0
            hits = table.find(self.token[index], classes, self.entry, hits)
            prefetch(table.tag, 2 * self.entry[np.uint64(first)])
            prefetch(table.value, 2 * self.entry[np.uint64(first)])
        self.first_hit[tokens] = hits
        for hit in range(hits + 1):
            self.owner[hit] = 0
        for index in range(1, tokens):
            self.owner[self.first_hit[index]] = index
        owner, total = np.uint32(0), np.float32(0)
        for hit in range(hits):  # summing in a register, not in memory, saves a wait at each hit
            entry, starter = self.entry[hit], self.owner[hit]
            count = self.count[hit] = table.value[entry, COUNT]
            self.label[hit], self.extra[hit] = table.tag[entry, LABEL], table.value[entry, EXTRA]
            total = count + (np.float32(0) if starter else total)
            owner = self.owner[hit] = max(owner, starter)
            self.total[owner] = total

    @compiled
    def _leave_out(self, row: Row) -> None:
        """Take a row that was learned back out of the counts, and do without the extra values."""
        for hit in range(self.first_hit[self.start[self.spans]]):
            own = row.weight if self.label[hit] == row.label else 0.0
            self.count[hit], self.extra[hit] = max(self.count[hit] - own, 0.0), 0

    @compiled
    def _measure_rarity(self, space: Space, tokens: int) -> None:
        one = np.float32(space.mean_weight())
        everything = np.float32(space.total_weight) + one
        for index in range(tokens):
            rarity = rough_log(everything / (self.total[index] + one))
            self.idf[index] = np.float32(1) + max(rarity, np.float32(0))

    @compiled
    def weigh(self, span: int, counts: Array, per_weight: Array, pull: float) -> None:
        """Fill `evidence` for a span's hits, from a count for each."""
        first, stop = self.first_hit[self.start[span]], self.first_hit[self.start[span + 1]]
        evidence, label, count = self.evidence[first:stop], self.label[first:], counts[first:]
        for hit in range(evidence.size):
            evidence[hit] = count[hit] * per_weight[label[hit]]
        share = np.float32(1 / pull)
        for hit in range(evidence.size):
            evidence[hit] = rough_log(np.float32(1) + share * evidence[hit])

    @compiled
    def add(self, table: Table, row: Row) -> None:
        """Write `extra` back, and count the row."""
        tokens, now, weight = self.start[self.spans], table.now(), np.float32(row.weight)
        largest, own = np.float32(LARGEST_COUNT * row.space.mean_weight()), np.uint32(row.label)
        is_new, new = self.newcomer, 0
        for index in range(tokens):
            is_new[index] = self.token[index] != 0
        for hit in range(self.first_hit[tokens]):
            entry, owner, is_own = self.entry[hit], self.owner[hit], self.label[hit] == own
            count = self.count[hit] * np.float32(0.5 if self.total[owner] > largest else 1)
            table.value[entry, COUNT] = count + weight * np.float32(is_own)
            table.value[entry, EXTRA], table.tag[entry, MET_AT] = self.extra[hit], now
            is_new[owner if is_own else np.uint32(tokens)] = False
        for index in range(tokens):  # the list takes the place of the flags
            step, self.newcomer[np.uint64(new)] = is_new[index], index
            new += step
        for index in self.newcomer[:new]:
            entry = table.claim(self.token[index], row.label, now)
            table.value[entry, COUNT], table.value[entry, EXTRA] = weight, self.first_extra[index]
