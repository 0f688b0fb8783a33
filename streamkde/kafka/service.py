"""The loop that a learner and a server share: poll, handle, commit; after an error, start over."""

import abc
import contextlib
import logging
import math
import time
from collections.abc import Iterator

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError, NoOffsetForPartitionError
from kafka.partitioner import murmur2

from streamkde.archive import ModelFileError
from streamkde.kafka.checkpoint import Checkpoint, Codec
from streamkde.kafka.cluster import POLL_MS, Cluster
from streamkde.kafka.errors import PERMANENT, ServiceError, UnreachableError
from streamkde.kafka.handler import Outcome
from streamkde.kafka.job import Job
from streamkde.kafka.status import Status
from streamkde.kafka.stores import open_store
from streamkde.kafka.topics import Topics
from streamkde.kafka.writer import Message

log = logging.getLogger(__name__)

Batch = dict[TopicPartition, list[ConsumerRecord]]
Offsets = dict[TopicPartition, int]

RETRY_SECONDS = 1.0
CHECK_SECONDS = 2.0


class TopicsChangedError(KafkaError):
    """A topic was deleted or has more partitions. Starting over finds out what that means."""


class Service(abc.ABC):
    """A session is one set of clients. Nothing of it outlives an error."""

    _consumer: KafkaConsumer

    def __init__(self, cluster: Cluster, job: Job, codec: Codec) -> None:
        self.job = job
        self.status = Status()
        self._cluster = cluster
        self._codec = codec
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
                self.status.waiting_for = "the broker"
                self.status.restarts += 1
                time.sleep(RETRY_SECONDS)

    def stop(self) -> None:
        """Make `run` finish its batch and return. Call it from any thread or a signal handler."""
        self._stopping = True

    @abc.abstractmethod
    def _start(self, clients: contextlib.ExitStack) -> None:
        """Get the model, open the clients, and leave `_consumer` at the right offsets."""

    @abc.abstractmethod
    def _process(self, batch: Batch, positions: Offsets) -> None:
        """Handle and commit a batch, which may be empty. `positions` are the offsets after it."""

    @abc.abstractmethod
    def _finish(self) -> None:
        """End a session in good order."""

    def _run_session(self) -> None:
        with contextlib.ExitStack() as clients, contextlib.suppress(InterruptedError):
            self._topics = Topics(clients.enter_context(self._cluster.admin()))
            self._has_connected = True
            self._open_topics()
            self._start(clients)
            self.status.waiting_for = None
            checked = -math.inf
            while not self._stopping:
                if time.monotonic() - checked > CHECK_SECONDS:
                    self._check()
                    checked = time.monotonic()
                batch = self._poll()
                positions = self._positions(batch)
                self._process(batch, positions)
                self.status.lag = sum(self._lags(positions).values()) if positions else math.nan
                if self.job.stop_at_end and self.status.lag == 0:
                    break
            self._finish()

    def _open_topics(self) -> None:
        self._inputs = {name: self._topics.require(name) for name in self.job.inputs}
        self._topics.ensure(self.job.output, self._inputs[self.job.topic].partitions)
        self._topics.ensure(self.job.dead_letter_topic, 1)
        self._output_partitions = self._topics.require(self.job.output).partitions
        self._store = open_store(self.job, self._cluster, self._topics)

    def _check(self) -> None:
        """Ask the broker something, since a poll during an outage just returns nothing."""
        for name, topic in self._inputs.items():
            if self._topics.find(name) != topic:
                raise TopicsChangedError(name)
        assigned = self._consumer.assignment()
        self._ends = self._topics.ends(assigned) if assigned else {}

    def _poll(self) -> Batch:
        return self._consumer.poll(POLL_MS)

    def _positions(self, batch: Batch) -> Offsets:
        """The offsets after `batch`, and after any transaction markers and aborted records."""
        positions = {partition: records[-1].offset + 1 for partition, records in batch.items()}
        with contextlib.suppress(NoOffsetForPartitionError):  # the next poll raises it again
            for partition in self._consumer.assignment():
                if (offset := self._consumer.position(partition, 0)) is not None:
                    positions[partition] = offset
        return positions

    def _lags(self, positions: Offsets) -> dict[TopicPartition, float]:
        """How far behind each assigned partition is: NaN until the broker has said."""
        lags = dict.fromkeys(self._consumer.assignment(), math.nan)
        for partition in lags.keys() & positions.keys():
            if (end := self._consumer.highwater(partition)) is not None:
                lags[partition] = max(end, self._ends.get(partition, 0)) - positions[partition]
        return lags

    def _results(self, outcome: Outcome) -> Iterator[Message]:
        output, partitions = self.job.output, self._output_partitions
        for record, value in outcome.predictions:
            # A key goes where Kafka's own clients put it. Without one, a partition keeps its order.
            spread = record.partition if record.key is None else murmur2(record.key) & 0x7FFFFFFF
            yield output, spread % partitions, record.key, value
        for key, value in outcome.dead_letters:
            yield self.job.dead_letter_topic, 0, key, value

    def _load(self) -> Checkpoint | None:
        data = self._store.read()
        try:
            return None if data is None else self._codec.unpack(data)
        except ModelFileError as error:
            raise ServiceError(f"cannot load the model {self.job.model}: {error}") from None

    def _refuse(self, problem: str, remedy: str) -> None:
        """Stop, unless the user has chosen to go on regardless."""
        if not self._force:
            raise ServiceError(f"{problem}; run once with --force to {remedy}")
        log.warning("%s; --force was given, to %s", problem, remedy)

    def _give_up_if_stopping(self) -> None:
        """Leave a long start, in which nothing has been written that needs finishing."""
        if self._stopping:
            raise InterruptedError
