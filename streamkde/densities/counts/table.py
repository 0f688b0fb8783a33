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
GROUP = 8  # classes
COUNT, EXTRA = range(2)  # an entry's values; the extra one is its family's to use
FIRST_BUCKETS = 128  # no fewer than the groups of classes, which lie in consecutive buckets
MOST_BUCKETS = 16_384  # 4 MB, and twice that with many classes
MANY_CLASSES = 64
FULL_AT = 0.4  # of the entries: beyond it, buckets begin to overflow
TICKS = 16  # of the clock, in the time that it takes to fill the table once
GRACE = 4  # ticks that are added to every age


class Table(State):
    buckets: int = FIRST_BUCKETS
    entered: int = 0  # entries that have been claimed; the clock
    token: Array = array(np.uint32, "entries")  # 0 where free
    label: Array = array(np.uint16, "entries", holds=CLASSES)
    met_at: Array = array(np.uint16, "entries")  # in ticks
    value: Array = array(np.float32, "entries", 2)

    found: Array = scratch(array(np.uint32, CLASSES))  # room for the entries of one token

    @property
    def entries(self) -> int:
        return self.buckets * BUCKET

    @compiled
    def _bucket(self, token: int, group: int) -> int:
        """The first entry of a bucket."""
        bucket = (token * self.buckets >> 32) + group
        return (bucket if bucket < self.buckets else bucket - self.buckets) * BUCKET

    @compiled
    def expect(self, token: int) -> None:
        """Start to fetch a token's first bucket from memory."""
        prefetch(self.token, self._bucket(token, 0))

    @compiled
    def find(self, token: int, classes: int, found: Array, count: int) -> int:
        """List a token's entries in `found`, after `count` others, and return the new count."""
        for group in range((classes + GROUP - 1) // GROUP):
            first = self._bucket(token, group)
            hits = matches(self.token, first, token)
            while hits:
                found[np.uint64(count)] = first + lowest_bit(hits)
                count += 1
                hits &= hits - 1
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
        self.token[entry], self.label[entry], self.met_at[entry] = token, label, now
        self.value[entry, COUNT] = self.value[entry, EXTRA] = 0
        self.entered += 1
        return entry

    @compiled
    def _least_missed(self, first: int, now: int) -> int:
        """Positive floats sort as their bits do, so the lowest bits can carry the place along."""
        least: Any = np.int32(2**31 - 1)
        met_at, value = self.met_at[first:], self.value[first:]
        for place in range(BUCKET):
            age = np.float32(((now - met_at[place]) & 0xFFFF) + GRACE)
            worth = np.float32(value[place, COUNT] / (age * age)).view(np.int32)
            least = min(least, np.int32(worth & -BUCKET | place))
        return least % BUCKET

    @compiled
    def is_crowded(self) -> bool:
        """Whether it should grow."""
        is_full = self.entered > FULL_AT * self.token.size
        return is_full and self.buckets < self._most_buckets()

    @compiled
    def _most_buckets(self) -> int:
        return MOST_BUCKETS * (2 if self.found.size >= MANY_CLASSES else 1)

    def grow(self) -> None:
        most = self._most_buckets()
        self._enter_afresh(self.buckets * 2 if self.buckets * 3 <= most else most)

    def reorder(self, axis: str, order: Array) -> None:
        if axis == CLASSES:
            self.token = np.where(np.isin(self.label, order), self.token, 0)
        super().reorder(axis, order)
        if axis == CLASSES:
            self._enter_afresh(self.buckets)

    def _enter_afresh(self, buckets: int) -> None:
        fresh = Table(buckets=buckets)
        fresh.resize(self._sizes)
        fresh.add(self)
        with self.atomically():
            self.copy_from(fresh)

    def merge(self, other: Table) -> None:
        self.entered += other.entered
        while self.is_crowded() or self.buckets < other.buckets:
            entered = self.entered
            self.grow()
            self.entered = entered
        self.entered -= other.entered
        self.add(other)

    @compiled
    def add(self, other: Table) -> None:
        """Add another table's counts. Extra values are averaged by them."""
        now = self.now()
        for theirs in range(other.token.size):
            token, label = other.token[theirs], other.label[theirs]
            if token:
                self._add_entry(token, label, other.value[theirs], 1.0, now)

    @compiled
    def add_share(self, token: int, other: Table, theirs: int, share: float) -> None:
        """Add a share of the counts of another table's token to a token here."""
        for hit in range(other.find(theirs, other.found.size, other.found, 0)):
            entry = other.found[hit]
            self._add_entry(token, other.label[entry], other.value[entry], share, self.now())

    @compiled
    def _add_entry(self, token: int, label: int, added: Array, share: float, now: int) -> None:
        own = -1
        for hit in range(self.find(token, self.found.size, self.found, 0)):
            own = int(self.found[hit]) if self.label[self.found[hit]] == label else own
        value = self.value[own if own >= 0 else self.claim(token, label, now)]
        count = share * added[COUNT]
        value[COUNT] += count
        value[EXTRA] += count / max(value[COUNT], 1e-37) * (added[EXTRA] - value[EXTRA])
