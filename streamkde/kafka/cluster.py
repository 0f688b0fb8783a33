"""Reach a Kafka cluster: make clients, and read a stretch of one partition."""

import contextlib
import logging
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError
from kafka.net.compat import KafkaNetClient

from streamkde.kafka.config import SECRETS, complete
from streamkde.kafka.errors import UnreachableError

POLL_MS = 100
# Longer than a killed process can keep a transaction open: its timeout, and the broker's sweep.
READ_PATIENCE_SECONDS = 30

FAILURE = re.compile(r"Bootstrap connection to \S+ failed: (?:.*Error: )?(.+) \(backoff")
PLAIN_WORDS = {
    "111 ECONNREFUSED": "connection refused",
    "socket disconnected": "it hung up, as at a wrong password or security_protocol",
}


class Cluster:
    """Where the brokers are, and any settings of kafka-python's clients, TLS and SASL included."""

    def __init__(
        self, bootstrap_servers: str | None = None, config: Mapping[str, Any] | None = None
    ) -> None:
        servers = {"bootstrap_servers": bootstrap_servers} if bootstrap_servers else {}
        self.settings = complete({**(config or {}), **servers})
        if any(self.settings.get(name) for name in SECRETS):
            # At DEBUG the client logs its settings, and every byte of a login.
            logging.getLogger("kafka").setLevel(logging.WARNING)

    def admin(self) -> KafkaAdminClient:
        return self._connect(KafkaAdminClient)

    def consumer(self, **settings: Any) -> KafkaConsumer:
        return self._connect(KafkaConsumer, **settings)

    def producer(self, **settings: Any) -> KafkaProducer:
        return self._connect(KafkaProducer, **settings)

    def read(
        self, partition: TopicPartition, start: int, end: int, isolation: str = "read_committed"
    ) -> Iterator[ConsumerRecord]:
        """Whatever records remain at the offsets from `start` up to `end`."""
        if start >= end:
            return
        settings = {"auto_offset_reset": "earliest", "fetch_min_bytes": 1}
        with self.consumer(isolation_level=isolation, **settings) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, start)
            reached, moved = start, time.monotonic()
            # The last offset may be a transaction's marker, which never arrives as a record.
            while reached < end:
                records = consumer.poll(POLL_MS).get(partition, ())
                yield from (record for record in records if start <= record.offset < end)
                position = consumer.position(partition, POLL_MS) or reached
                if position > reached:
                    reached, moved = position, time.monotonic()
                elif time.monotonic() - moved > READ_PATIENCE_SECONDS:
                    raise KafkaTimeoutError(f"cannot read {partition.topic} past offset {reached}")

    def _connect(self, client: Any, **overrides: Any) -> Any:
        settings = {**self.settings, **overrides}
        settings = {name: settings[name] for name in settings.keys() & client.DEFAULT_CONFIG}
        # A constructor that fails would leave its thread and sockets open, at every retry.
        with contextlib.ExitStack() as on_failure, _LastFailure() as failure:

            def network(**config: Any) -> KafkaNetClient:
                opened = on_failure.enter_context(contextlib.closing(KafkaNetClient(**config)))
                # The client forgets to pass this setting on, and would revive a deleted topic.
                opened.cluster.config["allow_auto_create_topics"] = False
                return opened

            try:
                connected = client(kafka_client=network, **settings)
            except KafkaTimeoutError:
                raise UnreachableError(
                    f"cannot reach Kafka at {settings['bootstrap_servers']} ({failure.cause}); "
                    "check --bootstrap-servers and --config"
                ) from None
            on_failure.pop_all()
            return connected


class _LastFailure(logging.Handler):
    """The client raises a bare timeout. Only its log tells a bad password from a closed port."""

    cause = "no answer"
    _source = logging.getLogger("kafka.net.manager")

    def __enter__(self) -> "_LastFailure":
        self._source.addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._source.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        # A refused login is the better clue, and the client does not always get to read it.
        failure = FAILURE.match(record.getMessage())
        if failure and not self.cause.startswith("Authentication"):
            self.cause = PLAIN_WORDS.get(failure[1], failure[1])
