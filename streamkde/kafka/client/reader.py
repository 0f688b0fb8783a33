"""Read partitions, and know how far behind their ends that reading is."""

import contextlib
import math
import time
from collections.abc import Collection, Generator
from typing import Any, Protocol, Self

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError, NoOffsetForPartitionError

from streamkde.kafka.client.cluster import Cluster
from streamkde.kafka.client.topics import Topics
from streamkde.kafka.client.wire import Headers

POLL_MS = 100
# Longer than a killed process can keep a transaction open: its timeout, and the broker's sweep.
READ_PATIENCE_SECONDS = 30
# A learner holds a fetch of every partition, decoded. So many partitions get smaller fetches.
FETCH_BYTES = 8 << 20
PARTITION_FETCH_BYTES = 1 << 20


class Record(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int  # milliseconds since 1970
    key: bytes | None
    value: bytes | None

    @property
    def headers(self) -> Headers: ...


Fetched = dict[TopicPartition, list[Record]]
Offsets = dict[TopicPartition, int]


class Reader:
    """A consumer of the partitions that `offsets` names. `settings` override the cluster's."""

    def __init__(self, cluster: Cluster, offsets: Offsets, **settings: Any) -> None:
        self.positions = dict(offsets)  # after what was polled, markers and aborted records
        self._ends: Offsets = {}
        self._committed_ends: Offsets = {}
        self._consumer = cluster.consumer(**settings)
        if offsets:
            self._consumer.assign(list(offsets))
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._consumer.close()

    def poll(self, wait: bool = True, limit: int | None = None) -> Fetched:
        fetched = self._consumer.poll(POLL_MS if wait else 0, limit)
        self.positions = {each: records[-1].offset + 1 for each, records in fetched.items()}
        with contextlib.suppress(NoOffsetForPartitionError):  # the next poll raises it again
            for partition in self._consumer.assignment():
                if (offset := self._consumer.position(partition, 0)) is not None:
                    self.positions[partition] = offset
        return fetched

    def hold(self, partitions: Collection[TopicPartition]) -> None:
        """Fetch from all but these partitions."""
        self._consumer.resume(*self._consumer.paused())
        self._consumer.pause(*partitions)

    def refresh_ends(self, topics: Topics) -> None:
        """Ask where the partitions end. Unlike a poll, this fails during an outage."""
        assigned = self._consumer.assignment()
        self._ends = topics.ends(assigned) if assigned else {}

    def finished(self) -> list[TopicPartition]:
        """The partitions that have been polled to where `refresh_ends` found their ends."""
        return [each for each, at in self.positions.items() if at >= self._ends.get(each, math.inf)]

    def lag(self, positions: Offsets) -> float:
        """Offsets from `positions` to the ends of all partitions: NaN until the broker has said."""
        assigned = self._consumer.assignment()
        if not assigned or any(self._consumer.highwater(each) is None for each in assigned):
            return math.nan
        return sum(self._end(each) - positions.get(each, math.nan) for each in assigned)

    def behind(self, topics: Topics) -> set[TopicPartition]:
        """The partitions with more to poll, apart from what an open transaction holds back."""
        ends, positions = self._committed_ends, self.positions.items()
        if unsure := [each for each, at in positions if ends.get(each, 0) <= at < self._end(each)]:
            ends.update(topics.ends(unsure, "read_committed"))
        return {each for each, at in positions if at < ends.get(each, 0)}

    def _end(self, partition: TopicPartition) -> int:
        return max(self._consumer.highwater(partition) or 0, self._ends.get(partition, 0))


def fetch_share(cluster: Cluster, partitions: int) -> dict[str, Any]:
    """The setting that bounds the memory of reading so many partitions side by side."""
    share = min(FETCH_BYTES // partitions, PARTITION_FETCH_BYTES)
    return {"max_partition_fetch_bytes": cluster.settings.get("max_partition_fetch_bytes", share)}


def read_range(
    cluster: Cluster,
    partition: TopicPartition,
    start: int,
    end: int,
    isolation: str = "read_committed",
    **settings: Any,
) -> Generator[Record, None, None]:
    """Whatever records remain at the offsets from `start` up to `end`."""
    if start >= end:
        return
    settings |= {"auto_offset_reset": "earliest", "fetch_min_bytes": 1}
    with Reader(cluster, {partition: start}, isolation_level=isolation, **settings) as reader:
        reached, moved = start, time.monotonic()
        # The last offset may be a transaction's marker, which never arrives as a record.
        while reached < end:
            records = reader.poll().get(partition, ())
            yield from (record for record in records if start <= record.offset < end)
            if (position := reader.positions.get(partition, reached)) > reached:
                reached, moved = position, time.monotonic()
            elif time.monotonic() - moved > READ_PATIENCE_SECONDS:
                raise KafkaTimeoutError(f"cannot read {partition.topic} past offset {reached}")
