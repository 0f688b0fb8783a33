"""Write to Kafka in transactions."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import Self

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaTimeoutError, UnknownError
from kafka.partitioner import murmur2
from kafka.structs import ConsumerGroupMetadata

from streamkde.kafka.client.cluster import Cluster
from streamkde.kafka.client.queueing import Queue
from streamkde.kafka.client.wire import Message


class Writer:
    """A transactional producer. To open one fences any earlier one of the same name.

    After an error, close it and open another. That settles the transaction that was under way,
    whereas an abort would leave offsets behind in the producer.
    """

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._producer = cluster.producer(transactional_id=name)
        self._queue = Queue(self._producer)
        self._patience = cluster.settings["request_timeout_ms"] / 1000

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            self._producer.init_transactions()
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        discard(self._producer)

    def commit(
        self,
        messages: Iterable[Message],
        offsets: Mapping[TopicPartition, int] | None = None,
        member: ConsumerGroupMetadata | str | None = None,
        metadata: str = "",
    ) -> None:
        """Publish `messages` and the `offsets` of a group or its `member`: all of them, or none."""
        producer = self._producer
        producer.begin_transaction()

        # 1. Send, and see every message arrive. The client would commit in spite of a lost one.
        sent = self._queue.put(messages)
        with contextlib.suppress(UnknownError):  # raised when a batch has merely been split
            producer.flush(self._patience)
        for future in sent:
            if not future.succeeded():
                future.get(self._patience)

        # 2. Add the offsets. The broker refuses those of a member that has lost its partitions.
        if offsets:
            member = ConsumerGroupMetadata(member) if isinstance(member, str) else member
            marks = {each: OffsetAndMetadata(offset, metadata) for each, offset in offsets.items()}
            self._in_time(lambda: producer.send_offsets_to_transaction(marks, member))

        # 3. Commit. If this raises, the transaction may or may not have gone through.
        self._in_time(producer.commit_transaction)

    def _in_time(self, call: Callable[[], object]) -> None:
        """Make a call that has no timeout of its own, and hangs while the broker is down."""
        done: Future[object] = Future()

        def attempt() -> None:
            try:
                done.set_result(call())
            except Exception as error:
                done.set_exception(error)

        threading.Thread(target=attempt, daemon=True).start()
        try:
            done.result(self._patience)
        except TimeoutError:
            raise KafkaTimeoutError(f"no answer to a commit in {self._patience:g} s") from None


def partition_of(key: bytes, partitions: int) -> int:
    """Where Kafka's own clients put a key."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions


def discard(producer: KafkaProducer) -> None:
    """Close a producer at once, and drop whatever it has not sent."""
    try:
        producer.close(timeout=0)
    except (KafkaTimeoutError, UnknownError):
        # close() gives up before it stops its thread, which would go on retrying.
        producer._sender.force_close()
        producer._closed = True
