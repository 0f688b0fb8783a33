"""The join in a compacted topic. Each save of the model adds, in the same transaction:

    UNTIL/SAVE/N   blocks of the entries that have changed, all numbered below UNTIL
                   tombstones for the blocks whose entries have all expired
    summary        the join's `Summary`

So a save costs what has changed, and the topic holds one --label-within of the stream.
"""

import contextlib
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator

import msgspec

from streamkde.kafka.client import Cluster, Message, Partition, Topics, read_range
from streamkde.kafka.join.entries import Row, encode
from streamkde.kafka.join.join import Join
from streamkde.kafka.join.store import Store

SEGMENT_BYTES = 64 << 20
BLOCK_BYTES = 500_000  # half of what a broker takes by default
RECORDS_PER_COMMIT = 100  # to the store, which is much quicker in large transactions
SUMMARY = b"summary"


class Changelog:
    """Keeps `store` equal to the topic `name`. `tick` is called often during long work."""

    def __init__(
        self, name: str, store: Store, cluster: Cluster, topics: Topics, tick: Callable[[], None]
    ) -> None:
        self.topic, self._partition = name, Partition(name, 0)
        self._store, self._cluster, self._topics, self._tick = store, cluster, topics, tick
        topics.ensure_compacted(name, SEGMENT_BYTES)
        self._topic_id = topics.require(name).id
        if store.note("topic id") != self._topic_id:
            self._clear()

    def follow(self) -> None:
        """Bring the store up to the last save, whoever made it."""
        start, end = self._store.note("offset") or 0, self._end()
        if start == end:
            return
        with contextlib.closing(read_range(self._cluster, self._partition, start, end)) as records:
            while read := list(itertools.islice(records, RECORDS_PER_COMMIT)):
                with self._store.transaction():
                    for record in read:
                        self._apply(record.key or b"", record.value)
                        self._tick()
                    self._store.set_note("offset", read[-1].offset + 1)
        with self._store.transaction():
            self._store.set_note("offset", end)

    def restore(self, save: str | None) -> Join:
        """The join as last saved. If that is not at `save`, the disk's copy is made anew."""
        self.follow()
        if save is not None and self._store.summary().save != save:
            self._clear()
            self.follow()
        return Join(self._store)

    @contextlib.contextmanager
    def saving(self, join: Join, save: str) -> Iterator[list[Message]]:
        """The messages that save the changes of `join`, for a `with` block that commits them."""
        summary = join.summary
        summary.save = save
        values: dict[bytes, bytes | None] = dict.fromkeys(self._store.expired_blocks(summary.first))
        for number, rows in enumerate(_blocks(join.changes())):
            values[f"{summary.next}/{save}/{number}".encode()] = zlib.compress(encode(rows), 1)
        values[SUMMARY] = msgspec.json.encode(summary)
        # After the commit, the end could be a successor's. To read this save again does no harm.
        end = self._end()
        yield [(self.topic, 0, key, value, ()) for key, value in values.items()]
        join.forget_changes()
        with self._store.transaction():
            for key, value in values.items():
                self._apply(key, value)
            self._store.set_note("offset", end)

    def _end(self) -> int:
        return self._topics.ends([self._partition], "read_committed")[self._partition]

    def _apply(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            self._store.remove_block(key)
        elif key == SUMMARY:
            self._store.set_summary(value)
        else:
            rows = msgspec.msgpack.decode(zlib.decompress(value), type=list[Row])
            self._store.add_block(key, int(key.partition(b"/")[0]), rows)

    def _clear(self) -> None:
        with self._store.transaction():
            self._store.clear()
            self._store.set_note("topic id", self._topic_id)


def _blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    block: list[Row] = []
    size = 0
    for row in rows:
        row_size = len(row[1]) + len(row[2])
        if block and size + row_size > BLOCK_BYTES:
            yield block
            block, size = [], 0
        block.append(row)
        size += row_size
    if block:
        yield block
