"""Reach a Kafka cluster: make its clients, and say why if that fails."""

import contextlib
import functools
import logging
import re
from collections.abc import Callable, Mapping
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaTimeoutError
from kafka.net.compat import KafkaNetClient

from streamkde.kafka.client.config import SECRETS, complete
from streamkde.kafka.client.unpacking import PartitionRecords
from streamkde.kafka.errors import UnreachableError
from streamkde.records import flatten

FAILURE = re.compile(r"Bootstrap connection to \S+ failed: (?:.*Error: )?(.+) \(backoff")
PLAIN_WORDS = {
    "111 ECONNREFUSED": "connection refused",
    "socket disconnected": "it hung up, as at a wrong password or security_protocol",
}


class Cluster:
    """Where the brokers and the schema registry are, and how to log in.

    Parameters
    ----------
    bootstrap_servers
        "HOST:PORT,...". By default those in `config`, or localhost:9092.
    config
        Settings of kafka-python's clients, and the tables "oauth" and "schema_registry".
    schema_registry
        The URL of a schema registry, for Avro, Protobuf and JSON Schema records.
    """

    def __init__(
        self,
        bootstrap_servers: str | None = None,
        config: Mapping[str, Any] | None = None,
        schema_registry: str | None = None,
    ) -> None:
        config = dict(config or {})
        url = {"url": schema_registry} if schema_registry else {}
        self.registry_settings = {**flatten(config.pop("schema_registry", {})), **url}
        servers = {"bootstrap_servers": bootstrap_servers} if bootstrap_servers else {}
        self.settings = complete({**config, **servers})
        if any(self.settings.get(name) for name in SECRETS):
            # At DEBUG the client logs its settings, and every byte of a login.
            logging.getLogger("kafka").setLevel(logging.WARNING)

    def admin(self) -> KafkaAdminClient:
        return self._connect(KafkaAdminClient)

    def consumer(self, **settings: Any) -> KafkaConsumer:
        consumer = self._connect(KafkaConsumer, **settings)
        consumer._fetcher.PartitionRecords = PartitionRecords
        return consumer

    def producer(self, **settings: Any) -> KafkaProducer:
        return self._connect(KafkaProducer, **settings)

    def _connect(self, client: Any, **overrides: Any) -> Any:
        settings = {**self.settings, **overrides}
        settings = {name: settings[name] for name in settings.keys() & client.DEFAULT_CONFIG}
        # A constructor that fails would leave its thread and sockets open, at every retry.
        with contextlib.ExitStack() as on_failure, _LastFailure() as failure:

            def network(**config: Any) -> KafkaNetClient:
                opened = on_failure.enter_context(contextlib.closing(KafkaNetClient(**config)))
                # The client forgets to pass these settings on. It would revive a deleted topic,
                # and wait 100 ms before it first looks one up.
                for name in ("allow_auto_create_topics", "retry_backoff_ms"):
                    opened.cluster.config[name] = self.settings[name]
                opened._net.run = functools.partial(_run_without_cycles, opened._net.run)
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


def _run_without_cycles(run: Callable[..., Any], *arguments: Any) -> Any:
    """Cut the traceback of a timeout, which the client raises and catches in many a poll.

    Its frames refer to it, and that cycle keeps the locals of every caller: a whole batch. The
    garbage collector counts objects, not bytes, and could leave thousands of batches in memory.
    """
    try:
        return run(*arguments)
    except KafkaTimeoutError as error:
        error.__traceback__ = None
        raise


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
        # The last attempt is often cut short by the deadline, which says nothing.
        failure = FAILURE.match(record.getMessage())
        if (
            failure
            and "timed out" not in failure[1]
            and not self.cause.startswith("Authentication")
        ):
            self.cause = PLAIN_WORDS.get(failure[1], failure[1])
