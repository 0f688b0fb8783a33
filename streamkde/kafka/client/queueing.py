"""Put many messages into a producer's batches, cheaply.

`send` looks up the topic, joins the transaction and makes a future, at more than the cost of
learning a record. Here only a batch's first message takes that way. A batch arrives or fails as a
whole, so that message's future speaks for the others.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.producer.future import FutureRecordMetadata

from streamkde.kafka.client.wire import Message, fill_batch


class Queue:
    def __init__(self, producer: KafkaProducer) -> None:
        self._producer, self._accumulator = producer, producer._accumulator
        self._futures: list[FutureRecordMetadata] = []
        self._split = self._accumulator.split_and_reenqueue
        self._accumulator.split_and_reenqueue = self._split_with_futures

    def put(self, messages: Iterable[Message]) -> list[FutureRecordMetadata]:
        """Returns futures that all succeed only if all messages arrive. The list may grow."""
        self._futures = []
        runs: dict[tuple[str, int], list[Message]] = defaultdict(list)
        for message in messages:
            runs[message[:2]].append(message)
        for destination, run in runs.items():
            self._put_run(TopicPartition(*destination), run)
        return self._futures

    def _put_run(self, destination: TopicPartition, run: list[Message]) -> None:
        done = 0
        while done < len(run):
            topic, partition, key, value, given = run[done]
            # The client fails on a header whose value is null.
            headers = [(name, content or b"") for name, content in given]
            future = self._producer.send(topic, value, key, headers, partition)
            self._futures.append(future)
            if future.failed():
                return
            done += 1
            with self._accumulator._tp_lock(destination):
                if batches := self._accumulator._batches[destination]:
                    done = fill_batch(batches[-1].records, run, done)

    def _split_with_futures(self, batch: Any, now: float | None = None) -> int:
        """The client splits a batch that is too large for its topic. Each part then needs them."""
        for index in range(len(batch._record_futures), batch.record_count):
            future = FutureRecordMetadata(batch.produce_future, index, None, None, -1, -1, -1)
            batch._record_futures.append(future)
            self._futures.append(future)
        return self._split(batch, now)
