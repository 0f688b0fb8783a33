"""Counts by token and class, in a hash table that grows up to a fixed size.

A token takes one entry for each class that it has been seen with, so most take one. The entries of
eight classes share a bucket. In a full bucket a newcomer replaces the entry that has the least
count for the time since its token was last met.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, scratch
from streamkde.compiled.bits import lowest_bit, matches, prefetch

BUCKET = 16  # entries
GROUP = 8  # classes; the groups of a token lie in consecutive buckets
USUAL_HITS = 2  # that are listed without a branch
COUNT, EXTRA = range(2)  # an entry's values; the extra one is its family's to use
LABEL, MET_AT = range(2)  # its tags; the second is in ticks
FIRST_BUCKETS, GROWTH = 2, 4
MOST_BUCKETS = 16_384  # 4 MB, and twice that with many classes
MANY_CLASSES = 64
FULL_AT = 0.4  # of the entries: beyond it, buckets begin to overflow
TICKS = 16  # of the clock, in the time that it takes to fill the table once
GRACE = 4  # ticks that are added to every age


class Table(State):
    buckets: int = FIRST_BUCKETS
    entered: int = 0  # entries that have been claimed; the clock
    token: Array = array(np.uint32, "entries")  # 0 where free
    tag: Array = array(np.uint16, "entries", 2)
    value: Array = array(np.float32, "entries", 2)

    expected: int = scratch(0)  # entries that the next row may claim
    found: Array = scratch(array(np.uint32, "found_room"))  # for the entries of one token

    @property
    def found_room(self) -> int:
        return self.size_of(CLASSES) + BUCKET

    @property
    def entries(self) -> int:
        return self.buckets * BUCKET

    @compiled
    def _bucket(self, token: int, group: int) -> int:
        """The first entry of a bucket."""
        return (((token * self.buckets >> 32) + group) & (self.buckets - 1)) * BUCKET

    @compiled
    def expect(self, token: int) -> None:
        """Start to fetch a token's first bucket from memory."""
        prefetch(self.token, self._bucket(token, 0))

    @compiled
    def find(self, token: int, classes: int, found: Array, count: int) -> int:
        """List a token's entries in `found`, after `count` others, and return the new count."""
        for group in range(min((classes + GROUP - 1) // GROUP, self.buckets)):
            first = self._bucket(token, group)
            has_room = count + BUCKET <= found.size  # equal hashes can give a class two entries
            hits = matches(self.token, first, token) if (token != 0) & has_room else 0
            for _ in range(USUAL_HITS):
                found[np.uint64(count)] = first + lowest_bit(hits | 1 << BUCKET - 1)
                count, hits = count + (hits != 0), hits & (hits - 1)
            while hits:
                found[np.uint64(count)] = first + lowest_bit(hits)
                count, hits = count + 1, hits & (hits - 1)
        return count

    @compiled
    def now(self) -> int:
        return self.entered * TICKS // self.token.size & 0xFFFF

    @compiled
    def claim(self, token: int, label: int, now: int) -> int:
        """A cleared entry for a token and a class that have none."""
        first = self._bucket(token, label // GROUP)
        free = matches(self.token, first, 0)
        entry = first + (lowest_bit(free) if free else self._least_missed(first, now))
        self.token[entry], self.tag[entry, LABEL], self.tag[entry, MET_AT] = token, label, now
        self.value[entry, COUNT] = self.value[entry, EXTRA] = 0
        self.entered += 1
        return entry

    @compiled
    def _least_missed(self, first: int, now: int) -> int:
        """Positive floats sort as their bits do, so the lowest bits can carry the place along."""
        least: Any = np.int32(2**31 - 1)
        tag, value = self.tag[first:], self.value[first:]
        for place in range(BUCKET):
            age = np.float32(((now - tag[place, MET_AT]) & 0xFFFF) + GRACE)
            worth = np.float32(value[place, COUNT] / (age * age)).view(np.int32)
            least = min(least, np.int32(worth & -BUCKET | place))
        return least % BUCKET

    @compiled
    def is_crowded(self) -> bool:
        """Whether it should grow."""
        is_full = self.entered + self.expected > FULL_AT * self.token.size
        return is_full and self.buckets < self._most_buckets()

    @compiled
    def _most_buckets(self) -> int:
        return MOST_BUCKETS * (2 if self.found.size >= MANY_CLASSES + BUCKET else 1)

    def grow(self) -> None:
        """Make room for what it holds and expects."""
        buckets, most = self.buckets, self._most_buckets()
        while self.entered + self.expected > FULL_AT * BUCKET * buckets and buckets < most:
            buckets *= GROWTH
        if buckets > self.buckets:
            self._enter_afresh(min(buckets, most))

    def reorder(self, axis: str, order: Array) -> None:
        if axis == CLASSES:
            new_label = np.full(self.size_of(CLASSES), -1)
            new_label[order] = np.arange(len(order))
            labels, met_at = new_label[self.tag[:, LABEL]], self.tag[:, MET_AT]
            self.token, self.tag = self.token * (labels >= 0), np.c_[labels.clip(0), met_at]
            self._enter_afresh(self.buckets)

    def _enter_afresh(self, buckets: int) -> None:
        token, tag, value = self.token.copy(), self.tag.copy(), self.value.copy()
        with self.atomically():
            self.buckets, self.entered = buckets, 0
            self.allocate()
        self.token[:] = 0
        self._enter(token, tag, value)

    @compiled
    def _enter(self, token: Array, tag: Array, value: Array) -> None:
        for old in range(token.size):
            if token[old]:
                new = self.claim(token[old], tag[old, LABEL], 0)
                self.value[new, COUNT], self.value[new, EXTRA] = (
                    value[old, COUNT],
                    value[old, EXTRA],
                )

    def merge(self, other: Table) -> None:
        self.expected = other.entered
        self.grow()
        self.expected = 0
        self.tag[:, MET_AT] = self.now()  # so that only counts decide what is dropped
        self.add(other)
        self.tag[:, MET_AT] = self.now()

    @compiled
    def add(self, other: Table) -> None:
        """Add another table's counts. Extra values are averaged by them."""
        now = self.now()
        for theirs in range(other.token.size):
            token, label = other.token[theirs], other.tag[theirs, LABEL]
            if token:
                self._add_entry(token, label, other.value[theirs], 1.0, now)

    @compiled
    def add_share(self, token: int, other: Table, theirs: int, share: float) -> None:
        """Add a share of the counts of another table's token to a token here."""
        for hit in range(other.find(theirs, other.found.size - BUCKET, other.found, 0)):
            entry = other.found[hit]
            self._add_entry(token, other.tag[entry, LABEL], other.value[entry], share, self.now())

    @compiled
    def _add_entry(self, token: int, label: int, added: Array, share: float, now: int) -> None:
        own = -1
        for hit in range(self.find(token, self.found.size - BUCKET, self.found, 0)):
            own = int(self.found[hit]) if self.tag[self.found[hit], LABEL] == label else own
        value = self.value[own if own >= 0 else self.claim(token, label, now)]
        count = share * added[COUNT]
        value[COUNT] += count
        value[EXTRA] += count / max(value[COUNT], 1e-37) * (added[EXTRA] - value[EXTRA])
