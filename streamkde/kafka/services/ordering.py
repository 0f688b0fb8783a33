"""Hand out the records of many partitions in the order of their timestamps.

Over a backlog the broker serves partitions at any pace. Without this, one could run days ahead,
and events would expire while their labels were still to be read.
"""

import heapq
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from streamkde.kafka.client import Fetched, Offsets, Partition, Record

FUTURE_MS = 3_600_000  # a time further ahead than this is a mistake, and counts as none
# With so many of a partition's records in hand, or its share of the total, fetching more can wait.
ENOUGH = 2000
ENOUGH_IN_ALL = 16_000
ENOUGH_BYTES_IN_ALL = 16 << 20


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def time_of(record: Record, now: int) -> int:
    return record.timestamp if record.timestamp <= now + FUTURE_MS else 0


def merge(runs: Iterable[list[Record]], now: int) -> Iterator[Record]:
    """Each run keeps its own order, and at equal times an earlier run goes first."""
    return heapq.merge(*runs, key=lambda record: time_of(record, now))


class TimeOrder:
    """Holds records back until no partition can have an earlier one."""

    def __init__(self, partitions: Iterable[Partition]) -> None:
        self._held: Fetched = {partition: [] for partition in partitions}
        self._read_until = dict.fromkeys(self._held, 0)
        self._bytes = dict.fromkeys(self._held, 0)

    def add(self, fetched: Fetched, now: int) -> None:
        for partition, records in fetched.items():
            self._held[partition] += records
            self._bytes[partition] += _size(records)
            self.note_read([partition], time_of(records[-1], now))

    def note_read(self, partitions: Iterable[Partition], until: int) -> None:
        """All that these partitions held at the time `until` has been added."""
        for partition in partitions:
            self._read_until[partition] = max(self._read_until[partition], until)

    def horizon(self, now: int) -> int:
        """The time up to which the records of every partition are known to have been taken."""
        return min(
            time_of(run[0], now) if run else self._read_until[partition]
            for partition, run in self._held.items()
        )

    def can_take(self, behind: Collection[Partition]) -> bool:
        """`behind` are the partitions that have more records at the broker."""
        return any(self._held.values()) and all(self._held[partition] for partition in behind)

    def take(
        self, behind: Collection[Partition], now: int, limit: int
    ) -> tuple[list[Record], Fetched]:
        """The next records in order, and the same by partition: `merge` makes one of the other."""
        if not self.can_take(behind):
            return [], {}
        runs = {partition: run for partition, run in self._held.items() if run}
        if len(runs) == 1:
            ((partition, run),) = runs.items()
            records = run[:limit]
            counts = Counter({(partition.topic, partition.partition): len(records)})
        else:
            records, lasts = [], {id(runs[partition][-1]) for partition in behind}
            for record in merge(runs.values(), now):
                records.append(record)
                if id(record) in lasts or len(records) == limit:
                    break
            counts = Counter((record.topic, record.partition) for record in records)
        taken = {each: run[: counts[each]] for each, run in runs.items() if counts[each]}
        for partition, run in taken.items():
            del self._held[partition][: len(run)]
            self._bytes[partition] -= _size(run)
        return records, taken

    def full(self) -> list[Partition]:
        records = min(ENOUGH, ENOUGH_IN_ALL / len(self._held))
        size = ENOUGH_BYTES_IN_ALL / len(self._held)
        held = self._held.items()
        return [each for each, run in held if len(run) >= records or self._bytes[each] >= size]

    def positions(self, polled: Offsets) -> Offsets:
        """The offsets after all that has been taken, given those after all that was polled."""
        return polled | {each: run[0].offset for each, run in self._held.items() if run}


def _size(records: list[Record]) -> int:
    return sum([len(record.value or b"") for record in records])
