"""The loop that a learner and a server share: poll, handle, commit; after an error, start over."""

import abc
import contextlib
import logging
import math
import time
from collections.abc import Iterator, Sequence

from streamkde.kafka.client import (
    PERMANENT,
    Cluster,
    KafkaError,
    Message,
    Reader,
    Record,
    Topics,
    partition_of,
)
from streamkde.kafka.errors import ServiceError, UnreachableError
from streamkde.kafka.formats import Decoder
from streamkde.kafka.job import Job
from streamkde.kafka.services.handler import Handler
from streamkde.kafka.services.outcome import Outcome
from streamkde.kafka.services.status import Status
from streamkde.kafka.services.watch import FeatureWatch, NameWatch, UsabilityWatch
from streamkde.kafka.state.checkpoint import Codec

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
CHECK_SECONDS = 2.0


class TopicsChangedError(KafkaError):
    """A topic was deleted or has more partitions. Starting over finds out what that means."""


class Service(abc.ABC):
    """A session is one set of clients. Nothing of it outlives an error."""

    _reader: Reader

    def __init__(self, cluster: Cluster, job: Job, codec: Codec) -> None:
        self.job = job
        self.status = Status()
        self._cluster = cluster
        self._codec = codec
        self._decoder = self._open_decoder()
        self._usability = UsabilityWatch()
        self._features = FeatureWatch(self._decoder)
        self._names = NameWatch(job, self._decoder)
        self._stopping = False  # not an Event, whose lock a signal handler could run into
        self._has_connected = False
        self._force = job.force

    def run(self) -> None:
        """Work until `stop` is called. Raises `ServiceError` for what no retry can cure."""
        with self.status.logged():
            while not self._stopping:
                try:
                    self._run_session()
                    return
                except PERMANENT as error:
                    raise ServiceError(f"Kafka refused: {error}") from None
                except (KafkaError, UnreachableError) as error:
                    if not self._has_connected:
                        raise ServiceError(str(error)) from None
                    log.warning("starting over after an error: %s", error)
                self.status.restarts += 1
                self.status.beat()
                time.sleep(RETRY_SECONDS)

    def stop(self) -> None:
        """Make `run` finish its batch and return. Call it from any thread or a signal handler."""
        self._stopping = True

    @abc.abstractmethod
    def _start(self, clients: contextlib.ExitStack) -> None:
        """Get the model, open the clients, and leave `_reader` at the right offsets."""

    @abc.abstractmethod
    def _work(self) -> bool:
        """Poll, handle and commit once, set the status's lag, and say whether all is done."""

    @abc.abstractmethod
    def _finish(self) -> None:
        """End a session in good order."""

    def _run_session(self) -> None:
        with contextlib.suppress(InterruptedError), contextlib.ExitStack() as clients:
            try:
                self._topics = Topics(clients.enter_context(self._cluster.admin()))
                self._has_connected = True
                self._open_topics()
                self._start(clients)
                self._loop()
            except (KafkaError, UnreachableError):
                self.status.wait_for("the broker")
                raise

    def _loop(self) -> None:
        self.status.wait_for(None)
        self._checked_at = -math.inf
        while not self._stopping:
            self.status.beat()
            if (now := time.monotonic()) - self._checked_at > CHECK_SECONDS:
                self._check()
                self._checked_at = now
            if self._work() and self.job.stop_at_end:
                break
        self._finish()

    def _open_topics(self) -> None:
        self._inputs = {name: self._topics.require(name) for name in self.job.inputs}
        self._topics.ensure(self.job.output, self._inputs[self.job.topic].partitions)
        self._topics.ensure(self.job.dead_letter_topic, 1)
        self._output_partitions = self._topics.require(self.job.output).partitions

    def _open_decoder(self) -> Decoder:
        if not self._cluster.registry_settings:
            return Decoder()
        try:
            from streamkde.kafka.formats.registry import Registry
        except ImportError as error:
            raise ModuleNotFoundError(
                f'--schema-registry needs the registry extra ({error}): pip install ".[registry]"'
            ) from None
        return Decoder(Registry(self._cluster.registry_settings, self._await_registry))

    def _await_registry(self, cause: str | None) -> None:
        self.status.registry_outage = cause
        if cause is not None:
            self._tick()
            time.sleep(RETRY_SECONDS)

    def _check(self) -> None:
        """Ask the broker something, since a poll during an outage just returns nothing."""
        for name, topic in self._inputs.items():
            if self._topics.find(name) != topic:
                raise TopicsChangedError(name)
        self._reader.refresh_ends(self._topics)

    def _batch_limit(self, handler: Handler) -> int:
        return min(self._cluster.settings["max_poll_records"], handler.capacity())

    def _check_usable(self, records: Sequence[Record], outcome: Outcome) -> None:
        """Stop before a batch is committed, if it would only make dead letters or blind guesses."""
        complaint = self._usability.complaint(records, outcome)
        if complaint and not self.job.force:
            raise ServiceError(f"{complaint}; mend that, or pass them over with --force")
        self._names.observe(outcome)
        features = self._features
        features.observe(outcome)
        if features.warning and not features.has_seen_feature and not self.job.force:
            raise ServiceError(f"{features.warning}; mend that, or go on with --force")

    def _results(self, outcome: Outcome) -> Iterator[Message]:
        output, count = self.job.output, self._output_partitions
        for record, value in outcome.predictions:
            key = record.key
            if key is None or count == 1:  # without a key, a partition keeps its order
                partition = record.partition % count
            else:
                partition = partition_of(key, count)
            yield output, partition, key, value, record.headers
        for letter in outcome.dead_letters:
            yield self.job.dead_letter_topic, 0, *letter

    def _refuse(self, problem: str, remedy: str) -> None:
        """Stop, unless the user has chosen to go on regardless."""
        if not self._force:
            raise ServiceError(f"{problem}; run once with --force to {remedy}")
        log.warning("%s; --force was given, to %s", problem, remedy)

    def _tick(self) -> None:
        """Show life during long work, and leave it on `stop`: none of it needs finishing."""
        self.status.beat()
        if self._stopping:
            raise InterruptedError
