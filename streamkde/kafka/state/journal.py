"""The state topic: which learner owns each shard, and what it has handled, in which order.

    SHARD/N         a step, where N is its number modulo SLOTS
    SHARD/owner     the token of the process that last took the shard
    SHARD/alive     that process's heartbeat
    SHARD/released  the token of the last process that left in good order

SHARD is "all", or a list of partitions such as "0,1". Since steps reuse their keys, compaction
bounds the topic, with no tombstones.
"""

import uuid
import zlib
from collections.abc import Iterable, Mapping
from typing import Self

import msgspec

from streamkde.kafka.client import (
    Cluster,
    Message,
    Offsets,
    Partition,
    Record,
    Topic,
    Topics,
    read_range,
)

SLOTS = 4096
SEGMENT_BYTES = 1 << 20  # the least that Kafka allows: little is left uncompacted to read at start
ALL = "all"
OWNER, ALIVE, RELEASED = "owner", "alive", "released"


class Span(msgspec.Struct, array_like=True):
    """Records of one partition that were handled in one step."""

    topic: str
    partition: int
    start: int
    end: int
    count: int  # less than end - start where there are transaction markers


class Place(msgspec.Struct):
    """A point in a learner's history. The journal and the saved model each hold one."""

    lineage: str  # names the history, so that a model of another is recognised
    step: int
    topic_ids: dict[str, str | None]
    offsets: list[tuple[str, int, int]]  # the topic, the partition, and the next offset to read

    @classmethod
    def new(cls) -> Self:
        """The place before step 0 of a new history."""
        return cls(uuid.uuid4().hex, -1, {}, [])

    @property
    def name(self) -> str:
        return f"{self.lineage}.{self.step}"

    def after(self, inputs: Mapping[str, Topic], offsets: Offsets) -> Self:
        topic_ids = {name: topic.id for name, topic in inputs.items()}
        listed = [(each.topic, each.partition, offset) for each, offset in offsets.items()]
        return type(self)(self.lineage, self.step + 1, topic_ids, listed)


class Times(msgspec.Struct):
    """All that a step knows of time besides its records' timestamps, in milliseconds."""

    now: int  # the wall clock
    idle: int  # how long the join's clock ran on for want of records
    horizon: int  # up to when every partition had been read; no wait ends later than that


class Step(msgspec.Struct):
    """The records of one transaction, and the place that they led to.

    They were handled in the order of their times, as `ordering.merge` gives it. Without `times`, as
    at a start and in release 0.1, no time passed and spans were not mixed.
    """

    spans: list[Span]
    place: Place
    times: Times | None = None


class History:
    """What a state topic holds, as one shard sees it."""

    def __init__(self, shard: str) -> None:
        self.next_offset = 0
        self.last_write = 0  # the timestamp of this shard's latest record
        self._shard = shard
        self._values: dict[tuple[str, str], bytes] = {}  # in the order of their last writes

    def add(self, records: Iterable[Record]) -> bool:
        """Take in later records, and say whether any was this shard's."""
        is_written = False
        for record in records:
            writer, _, slot = (record.key or b"").decode().partition("/")
            self._values.pop((writer, slot), None)
            if record.value is not None:
                self._values[writer, slot] = record.value
            if writer == self._shard:
                is_written, self.last_write = True, record.timestamp
        return is_written

    @property
    def owner(self) -> bytes | None:
        return self._values.get((self._shard, OWNER))

    @property
    def is_released(self) -> bool:
        return self.owner in (None, self._values.get((self._shard, RELEASED)))

    @property
    def rivals(self) -> list[str]:
        """Other shards that have a partition in common with this one."""
        others = [shard for shard, slot in self._values if slot == OWNER and shard != self._shard]
        return [shard for shard in others if _overlap(shard, self._shard)]

    @property
    def places(self) -> list[Place]:
        """Of all shards, oldest first."""
        return [step.place for step in self._steps()]

    @property
    def end(self) -> Place | None:
        steps = self._steps(self._shard)
        return steps[-1].place if steps else None

    def since(self, place: Place) -> list[Step] | None:
        """The steps that lead from `place` to the end, or None if there is no such path."""
        end = self.end
        if end is None or end.lineage != place.lineage or end.step < place.step:
            return None
        kept = {s.place.step: s for s in self._steps(self._shard) if s.place.lineage == end.lineage}
        numbers = range(place.step + 1, end.step + 1)
        return [kept[n] for n in numbers] if all(n in kept for n in numbers) else None

    def _steps(self, shard: str | None = None) -> list[Step]:
        return [
            msgspec.json.decode(value, type=Step)
            for (writer, slot), value in self._values.items()
            if slot.isdigit() and shard in (None, writer)
        ]


class Journal:
    """Reads a group's state topic, and makes the messages that a shard writes to it."""

    def __init__(self, group: str, partitions: Iterable[int] | None) -> None:
        self.group, self.topic = group, f"{group}.state"
        self.partition = Partition(self.topic, 0)
        self.shard = ",".join(map(str, sorted(set(partitions)))) if partitions else ALL
        # How the names of the shard's own topics start. A list of partitions can be too long.
        self.prefix = f"{group}.{zlib.crc32(self.shard.encode()):08x}" if partitions else group

    def read(self, cluster: Cluster, topics: Topics, isolation: str) -> History:
        topics.ensure_compacted(self.topic, SEGMENT_BYTES)
        self.read_on(history := History(self.shard), cluster, topics, isolation)
        return history

    def read_on(self, history: History, cluster: Cluster, topics: Topics, isolation: str) -> None:
        end = topics.ends([self.partition])[self.partition]
        history.add(read_range(cluster, self.partition, history.next_offset, end, isolation))
        history.next_offset = end

    def key(self, slot: str | int) -> bytes:
        return f"{self.shard}/{slot}".encode()

    def claim(self, token: bytes) -> Message:
        return self.topic, 0, self.key(OWNER), token, ()

    def retire(self, shard: str) -> Message:
        return self.topic, 0, f"{shard}/{OWNER}".encode(), None, ()

    def record(self, step: Step) -> Message:
        return self.topic, 0, self.key(step.place.step % SLOTS), msgspec.json.encode(step), ()


def _overlap(one: str, other: str) -> bool:
    return ALL in (one, other) or not set(one.split(",")).isdisjoint(other.split(","))
