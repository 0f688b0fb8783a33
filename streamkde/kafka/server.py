"""Predict only, as one member of a consumer group, with the newest model that a learner saved.

A server has no state of its own, so one transaction holds a batch's results and the group's
offsets, and that is the whole protocol.
"""

import contextlib
import itertools
import logging
import threading
import time
import uuid
from collections.abc import Hashable, Iterator, Sequence

from kafka.errors import (
    CommitFailedError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from kafka.structs import MemberState

from streamkde.kafka.checkpoint import Checkpoint, Codec, Serializer
from streamkde.kafka.cluster import Cluster
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.handler import Handler, Rules
from streamkde.kafka.job import Job
from streamkde.kafka.models import is_blank, warm_up
from streamkde.kafka.service import Batch, Offsets, Service
from streamkde.kafka.writer import Writer
from streamkde.records import Roles

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
JOIN_MS = 2000


class Server(Service):
    """The loop of `streamkde serve`. `serializer` and `densities` are as for `Learner`."""

    def __init__(
        self,
        cluster: Cluster,
        job: Job,
        serializer: Serializer | None = None,
        densities: Sequence[type] = (),
    ) -> None:
        if job.labels_topic or job.partitions:
            raise ValueError("only a learner takes a topic of labels, or a list of partitions")
        super().__init__(cluster, job, Codec(serializer, densities))
        self._group = job.group or f"streamkde.serve.{job.topic}.{job.output}"
        self._name = f"{self._group}/{uuid.uuid4().hex}"
        self._handler: Handler | None = None
        self._version: Hashable = None

    def _start(self, clients: contextlib.ExitStack) -> None:
        # First settle the transaction that an error may have left open: readers wait for it.
        self._writer = clients.enter_context(Writer(self._cluster, self._name))
        # Join only with a model in hand, so that no rebalance has to wait for a slow start.
        self._await_model()
        clients.enter_context(self._refreshing())
        self._consumer = clients.enter_context(self._cluster.consumer(group_id=self._group))
        self._consumer.subscribe([self.job.topic])
        self._member = self._consumer.group_metadata()
        self._committed: Offsets = {}
        log.info("serving %s in the group %s", self.job.topic, self._group)

    def _poll(self) -> Batch:
        if not self._has_joined():
            return {}
        try:
            return super()._poll()
        except NoOffsetForPartitionError as error:
            self._consumer.seek_to_beginning(*error.args[0])
        except OffsetOutOfRangeError as error:
            ((partition, offset),) = error.args[0].items()
            lost = f"offset {offset} of {partition.topic}/{partition.partition}"
            self._refuse(f"retention has deleted {lost} before it was read", "skip what is gone")
            self._consumer.seek_to_beginning(partition)
        return {}

    def _has_joined(self) -> bool:
        """See a rebalance through.

        The client drops the result of a join that outlasts one poll. It can then stay without
        partitions and heartbeats for ever, or go on with those that it has lost.
        """
        coordinator = self._consumer._coordinator
        if self._consumer.group_metadata().state is not MemberState.STABLE:
            self.status.waiting_for = "the group to share out its partitions"
            coordinator.request_rejoin()
        if coordinator.need_rejoin() and not coordinator.ensure_active_group(JOIN_MS):
            return False
        self.status.waiting_for = None
        return True

    def _process(self, batch: Batch, positions: Offsets) -> None:
        previous, self._member = self._member, self._consumer.group_metadata()
        moved = dict(positions.items() - self._committed.items())
        # The broker cannot fence offsets that name no generation, and during a rebalance the
        # positions may be those of an older one.
        is_member = self._member.state is MemberState.STABLE and self._member.generation_id > 0
        if not batch and not (moved and is_member and previous == self._member):
            return
        if not is_member or self._handler is None:
            raise CommitFailedError
        records = list(itertools.chain.from_iterable(batch.values()))
        outcome = self._handler.handle(records)
        self._writer.commit(self._results(outcome), moved, self._member)
        self._committed = positions
        self.status.count(len(records), outcome)

    def _finish(self) -> None:
        """Every batch is committed as it is handled, and closing the consumer leaves the group."""

    def _await_model(self) -> None:
        self.status.waiting_for = f"a trained model in {self.job.model}"
        if self._handler is None and not self._refresh():
            log.info("waiting for %s", self.status.waiting_for)
        while self._handler is None:
            time.sleep(REFRESH_SECONDS)
            self._give_up_if_stopping()
            self._refresh()

    @contextlib.contextmanager
    def _refreshing(self) -> Iterator[None]:
        """Load newer models in the background, while the one in use goes on answering."""
        done = threading.Event()

        def refresh() -> None:
            while not done.wait(REFRESH_SECONDS):
                try:
                    self._refresh()
                except (KafkaError, OSError, ValueError, RuntimeError) as error:
                    if not done.is_set():
                        log.warning("keeping the model in use: %s", error)

        threading.Thread(target=refresh, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _refresh(self) -> bool:
        """Take up the saved model, if it is new and has learned something."""
        version = self._store.version()
        if version == self._version:
            return False
        try:
            saved = self._load()
        except ServiceError:
            self._version = version  # a damaged save is reported once
            raise
        self._version = version
        if saved is None or is_blank(saved.model):
            return False
        warm_up(saved.model)
        self._handler = Handler(saved.model, self._rules(saved))
        self.status.saved_at = time.monotonic()
        return True

    def _rules(self, saved: Checkpoint) -> Rules:
        """Read records as the learner did, and as this job adds."""
        given, learned = self.job.roles, saved.rules or Rules(Roles())
        roles = Roles(
            given.target or learned.roles.target,
            given.ignore + learned.roles.ignore,
            given.categorical + learned.roles.categorical,
            given.weight or learned.roles.weight,
        )
        return Rules(roles, self.job.id_field or learned.id_field)
