"""Write to Kafka outside any transaction."""

from collections import deque
from typing import Any, Self

from kafka.errors import KafkaError

from streamkde.kafka.client.cluster import Cluster
from streamkde.kafka.client.writer import discard

MAX_IN_FLIGHT = 20_000  # records; the client would buffer without bound
PATIENCE_SECONDS = 60  # enough for a broker to restart


class Sender:
    """Sees every record arrive, also when a later row turns out to be bad."""

    def __init__(self, cluster: Cluster, topic: str, partition: int | None = None) -> None:
        self.delivered = 0
        self._producer = cluster.producer()
        self._topic = topic
        self._partition = partition
        self._in_flight: deque[Any] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._await_all_but(0)
        finally:
            self.close()

    def send(self, key: bytes | None, value: bytes) -> None:
        self._in_flight.append(self._producer.send(self._topic, value, key, None, self._partition))
        self._await_all_but(MAX_IN_FLIGHT)

    def close(self) -> None:
        """Drop whatever has not been sent."""
        discard(self._producer)

    def _await_all_but(self, records: int) -> None:
        while len(self._in_flight) > records:
            oldest = self._in_flight.popleft()
            if not oldest.succeeded():
                try:
                    oldest.get(PATIENCE_SECONDS)
                except KafkaError:
                    self._in_flight.clear()
                    raise
            self.delivered += 1
