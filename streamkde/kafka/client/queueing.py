"""Put many messages into a producer's batches, cheaply.

`send` looks up the topic, joins the transaction and makes a future, at more than the cost of
learning a record. Here only a batch's first message takes that way. A batch arrives or fails as a
whole, so that message's future speaks for the others.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.producer.future import FutureRecordMetadata

Headers = Sequence[tuple[str, bytes | None]]
Message = tuple[str, int, bytes | None, bytes | None, Headers]  # topic, partition, key, value


class Queue:
    def __init__(self, producer: KafkaProducer) -> None:
        self._producer, self._accumulator = producer, producer._accumulator
        self._futures: list[FutureRecordMetadata] = []
        self._split = self._accumulator.split_and_reenqueue
        self._accumulator.split_and_reenqueue = self._split_with_futures

    def put(self, messages: Iterable[Message]) -> list[FutureRecordMetadata]:
        """Returns futures that all succeed only if all messages arrive. The list may grow."""
        futures = self._futures = []
        queues: dict[tuple[str, int], Any] = {}
        for topic, partition, key, value, given in messages:
            # The client fails on a header whose value is null.
            headers = [(name, content or b"") for name, content in given] if given else []
            if queue := queues.get((topic, partition)):
                lock, batches = queue
                with lock:
                    if batches and batches[-1].records.append(None, key, value, headers):
                        continue
            futures.append(self._producer.send(topic, value, key, headers, partition))
            if not futures[-1].failed():
                queues[topic, partition] = self._queue_of(TopicPartition(topic, partition))
        return futures

    def _queue_of(self, partition: TopicPartition) -> tuple[Any, Any]:
        return self._accumulator._tp_lock(partition), self._accumulator._batches[partition]

    def _split_with_futures(self, batch: Any, now: float | None = None) -> int:
        """The client splits a batch that is too large for its topic. Each part then needs them."""
        for index in range(len(batch._record_futures), batch.record_count):
            future = FutureRecordMetadata(batch.produce_future, index, None, None, -1, -1, -1)
            batch._record_futures.append(future)
            self._futures.append(future)
        return self._split(batch, now)
