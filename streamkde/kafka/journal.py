"""The state topic: which learner owns each shard, and what it has handled, in which order.

    SHARD/owner   the token of the process that last took the shard
    SHARD/N       the entry of a step, where N is the step's number modulo SLOTS

SHARD is "all", or a list of partitions such as "0,1". Since entries reuse their keys, compaction
bounds the topic, with no tombstones.
"""

import uuid
from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
from kafka import TopicPartition

from streamkde.kafka.cluster import Cluster
from streamkde.kafka.topics import Topic, Topics
from streamkde.kafka.writer import Message

SLOTS = 4096
SEGMENT_BYTES = 1 << 20  # the least that Kafka allows: little is left uncompacted to read at start
ALL = "all"
OWNER = "owner"


class Span(msgspec.Struct, array_like=True):
    """Records of one partition that were handled one after another."""

    topic: str
    partition: int
    start: int
    end: int
    count: int  # less than end - start where there are transaction markers


class Place(msgspec.Struct):
    """A point in a learner's history. The journal and the saved model each hold one."""

    lineage: str  # names the history, so that a model of another is recognised
    step: int
    topic_ids: dict[str, str]
    offsets: list[tuple[str, int, int]]  # the topic, the partition, and the next offset to read

    @classmethod
    def new(cls) -> Self:
        """The place before step 0 of a new history."""
        return cls(uuid.uuid4().hex, -1, {}, [])

    def after(self, inputs: Mapping[str, Topic], offsets: Mapping[TopicPartition, int]) -> Self:
        topic_ids = {name: topic.id for name, topic in inputs.items()}
        listed = [(each.topic, each.partition, offset) for each, offset in offsets.items()]
        return type(self)(self.lineage, self.step + 1, topic_ids, listed)


class Entry(msgspec.Struct):
    """One step: the records handled, and the place that they led to."""

    spans: list[Span]
    place: Place


class History:
    """What a state topic held when it was read, as one shard sees it."""

    def __init__(self, shard: str, values: Mapping[str, bytes]) -> None:
        self.places: list[Place] = []  # of all shards, oldest first
        self._entries: list[Entry] = []
        self._owners: dict[str, str] = {}
        self._shard = shard
        for key, value in values.items():
            writer, _, slot = key.partition("/")
            if slot == OWNER:
                self._owners[writer] = value.decode()
                continue
            entry = msgspec.json.decode(value, type=Entry)
            self.places.append(entry.place)
            if writer == shard:
                self._entries.append(entry)

    @property
    def owner(self) -> str | None:
        return self._owners.get(self._shard)

    @property
    def end(self) -> Place | None:
        return self._entries[-1].place if self._entries else None

    @property
    def rivals(self) -> list[str]:
        """Other shards that have a partition in common with this one."""
        others = [shard for shard in self._owners if shard != self._shard]
        return [shard for shard in others if _overlap(shard, self._shard)]

    def since(self, place: Place) -> list[Entry] | None:
        """The entries that lead from `place` to the end, or None if there is no such path."""
        if self.end is None or self.end.lineage != place.lineage or self.end.step < place.step:
            return None
        kept = {e.place.step: e for e in self._entries if e.place.lineage == place.lineage}
        steps = range(place.step + 1, self.end.step + 1)
        return [kept[step] for step in steps] if all(step in kept for step in steps) else None


class Journal:
    """Reads a group's state topic, and makes the messages that a shard writes to it."""

    def __init__(self, group: str, partitions: Iterable[int] | None) -> None:
        self.topic = f"{group}.state"
        self.shard = ",".join(map(str, sorted(set(partitions)))) if partitions else ALL

    def read(self, cluster: Cluster, topics: Topics, isolation: str) -> History:
        topics.ensure_compacted(self.topic, SEGMENT_BYTES)
        partition = TopicPartition(self.topic, 0)
        values: dict[str, bytes] = {}
        for record in cluster.read(partition, 0, topics.ends([partition])[partition], isolation):
            key = record.key.decode()
            values.pop(key, None)  # so that the keys stand in the order of their last writes
            if record.value is not None:
                values[key] = record.value
        return History(self.shard, values)

    def claim(self, token: str) -> Message:
        return self._message(f"{self.shard}/{OWNER}", token.encode())

    def retire(self, shard: str) -> Message:
        return self._message(f"{shard}/{OWNER}", None)

    def record(self, entry: Entry) -> Message:
        key = f"{self.shard}/{entry.place.step % SLOTS}"
        return self._message(key, msgspec.json.encode(entry))

    def _message(self, key: str, value: bytes | None) -> Message:
        return self.topic, 0, key.encode(), value


def _overlap(one: str, other: str) -> bool:
    return ALL in (one, other) or not set(one.split(",")).isdisjoint(other.split(","))
