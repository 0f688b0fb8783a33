"""Many tokens looked up at once, in passes, so that the waits for memory overlap."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, scratch
from streamkde.compiled.bits import prefetch
from streamkde.densities.counts.table import COUNT, EXTRA, Table
from streamkde.space import Row

MOST_TOKENS = 256
MOST_HITS = 2048  # and those of one more token
LARGEST_COUNT = 2.0**21  # in rows; a float32 would soon stop growing, so a token's are halved


class Lookup(State):
    """A hit is an entry of one of the tokens. Tokens are numbered from the first looked up."""

    tokens: int = scratch(0)
    total: Array = scratch(array(np.float32, MOST_TOKENS))  # n_t
    own: Array = scratch(array(np.int32, MOST_TOKENS))  # the entry of the class last added to

    hits: int = scratch(0)
    entry: Array = scratch(array(np.uint32, "hit_room"))
    owner: Array = scratch(array(np.uint32, "hit_room"))  # its token
    label: Array = scratch(array(np.uint32, "hit_room"))
    count: Array = scratch(array(np.float32, "hit_room"))
    extra: Array = scratch(array(np.float32, "hit_room"))

    @property
    def hit_room(self) -> int:
        classes = self.size_of(CLASSES)
        return min(MOST_TOKENS * classes, MOST_HITS + classes)

    @compiled
    def gather(self, table: Table, tokens: Array, classes: int) -> None:
        """Look up as many of the tokens as there is room for. Token 0 stands for none."""
        most = min(tokens.size, MOST_TOKENS)
        for index in range(most):
            table.expect(tokens[index])
        index = hits = 0
        while index < most and hits < MOST_HITS:
            found = table.find(tokens[index], classes, self.entry, hits) if tokens[index] else hits
            for hit in range(hits, found):
                self.owner[hit] = index
            if found > hits:
                prefetch(table.label, self.entry[hits])
                prefetch(table.value, 2 * self.entry[hits])
            self.total[index] = 0
            index, hits = index + 1, found
        self.tokens, self.hits = index, hits
        for hit in range(hits):
            entry = self.entry[hit]
            self.label[hit] = table.label[entry]
            self.count[hit], self.extra[hit] = table.value[entry, COUNT], table.value[entry, EXTRA]
        total, previous = np.float32(0), -1
        for hit in range(hits):  # summing in a register, not in memory, saves a wait at each hit
            owner = self.owner[hit]
            total = self.count[hit] + (total if owner == previous else np.float32(0))
            self.total[owner], previous = total, int(owner)

    @compiled
    def leave_out(self, row: Row) -> None:
        """Take a row that was learned back out of the counts, and do without the extra values."""
        for hit in range(self.hits):
            own = row.weight if self.label[hit] == row.label else 0.0
            self.count[hit], self.extra[hit] = max(self.count[hit] - own, 0.0), 0

    @compiled
    def add(self, table: Table, tokens: Array, row: Row, extras: Array) -> None:
        """Write `extra` back, count the row, and add `extras` to its class's entries."""
        now, largest = table.now(), np.float32(LARGEST_COUNT * row.space.mean_weight())
        for index in range(self.tokens):
            self.own[index] = -1
        for hit in range(self.hits):
            entry, owner = self.entry[hit], self.owner[hit]
            count = self.count[hit] * np.float32(0.5 if self.total[owner] > largest else 1)
            table.value[entry, COUNT], table.value[entry, EXTRA] = count, self.extra[hit]
            table.met_at[entry] = now
            self.own[owner] = max(self.own[owner], entry if self.label[hit] == row.label else -1)
        for is_new in (False, True):  # a new entry may take the place of one that was found
            for index in range(self.tokens):
                if (self.own[index] < 0) == is_new and tokens[index]:
                    own = table.claim(tokens[index], row.label, now) if is_new else self.own[index]
                    table.value[own, COUNT] += row.weight
                    table.value[own, EXTRA] += extras[index]
