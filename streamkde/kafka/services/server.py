"""Predict only, as one member of a consumer group, with the newest model that a learner saved.

A server has no state of its own, so one transaction holds a batch's results and the group's
offsets, and that is the whole protocol.
"""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from streamkde.kafka.client import Cluster, Member, Offsets, Partition, Writer
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import Job, Rules
from streamkde.kafka.services import models
from streamkde.kafka.services.handler import Handler
from streamkde.kafka.services.service import Service
from streamkde.kafka.state.checkpoint import Checkpoint, Codec, Serializer
from streamkde.kafka.state.shard import LEARNER_METADATA
from streamkde.kafka.state.stores import ModelFile, ModelTopic
from streamkde.records import Roles

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0


class Server(Service):
    """The loop of `streamkde serve`. `serializer` and `densities` are as for `Learner`."""

    _reader: Member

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
        self._starts: Offsets | None = None
        self._version: Hashable = None

    def _start(self, clients: contextlib.ExitStack) -> None:
        # First settle the transaction that an error may have left open: readers wait for it.
        self._writer = clients.enter_context(Writer(self._cluster, self._name))
        self._pin_start()
        # Join only with a model in hand, so that no rebalance has to wait for a slow start.
        topic = self.job.model_topic
        self._store = (
            ModelTopic(topic, self._cluster, self._topics)
            if topic
            else ModelFile(Path(self.job.model))
        )
        self._await_model()
        self._check_group()
        clients.enter_context(self._refreshing())
        member = Member(
            self._cluster, self._group, self.job.topic, self._starts or {}, self._on_loss
        )
        self._reader = clients.enter_context(member)
        self._committed: Offsets = {}
        log.info("serving %s in the group %s", self.job.topic, self._group)

    def _pin_start(self) -> None:
        """--start is for a new group. A partition that is added later is read whole."""
        if self._starts is None and self.job.start != "earliest":
            count = self._inputs[self.job.topic].partitions
            partitions = [Partition(self.job.topic, number) for number in range(count)]
            is_new = not self._topics.offset_metadata(self._group)
            self._starts = self._topics.at(partitions, self.job.start) if is_new else {}

    def _check_group(self) -> None:
        """In a learner's group, a server would skip every record that the learner has read."""
        for partition, metadata in self._topics.offset_metadata(self._group).items():
            if partition.topic == self.job.topic and metadata == LEARNER_METADATA:
                raise ServiceError(
                    f"the group {self._group!r} is a learner's; give another --group"
                )

    def _on_loss(self, lost: str) -> None:
        self._refuse(f"retention has deleted {lost} before it was read", "skip what is gone")

    def _work(self) -> bool:
        member, handler = self._reader, self._handler
        fetched = member.poll(limit=self._batch_limit(handler) if handler else None)
        records = [record for run in fetched.values() for record in run]
        self.status.wait_for(None if member.has_joined else "the group to share out its partitions")
        self.status.lag = member.lag(member.positions)
        moved = dict(member.positions.items() - self._committed.items())
        if handler and (records or (moved and member.is_settled)):
            identity, outcome = member.identity(), handler.handle(records)
            self._check_usable(records, outcome)
            self._writer.commit(self._results(outcome), moved, identity)
            self._committed = member.positions
            self.status.count(len(records), outcome)
            self.status.warn(self._features.warning)
        return self.status.lag == 0 and member.positions.items() <= self._committed.items()

    def _finish(self) -> None:
        """Every batch is committed as it is handled, and closing the consumer leaves the group."""

    def _await_model(self) -> None:
        self.status.wait_for(f"a trained model in {self.job.model}")
        if self._handler is None and not self._refresh():
            log.info("waiting for %s", self.status.waiting_for)
        while self._handler is None:
            time.sleep(REFRESH_SECONDS)
            self._tick()
            self._refresh()

    @contextlib.contextmanager
    def _refreshing(self) -> Iterator[None]:
        """Load newer models in the background, while the one in use goes on answering."""
        done = threading.Event()

        def refresh() -> None:
            while not done.wait(REFRESH_SECONDS):
                try:
                    self._refresh()
                except Exception as error:  # whatever it is, the next save may be sound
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
        data = self._store.read()
        if data is None:
            return False
        self._version = version  # so that a save that cannot be used is reported once
        saved = self._codec.unpack(data, self._store)
        if models.is_blank(saved.model):
            return False
        rules = self._rules(saved)
        models.check_fit(saved.model, replace(rules, roles=Roles()))
        handler = Handler(saved.model, rules, self._decoder, learning=False)
        models.pause(saved.model)
        models.warm_up(saved.model, learning=False)
        self._handler = handler
        self.status.saved_at = time.monotonic()
        self.status.observe(saved.model)
        return True

    def _rules(self, saved: Checkpoint) -> Rules:
        """Read records as the learner did, and as this job adds."""
        given, learned = self.job.roles, saved.rules or Rules(Roles())
        roles = Roles(
            given.target or learned.roles.target,
            given.ignore + learned.roles.ignore,
            given.categorical + learned.roles.categorical,
            given.weight or learned.roles.weight,
            given.numeric + learned.roles.numeric,
            given.text + learned.roles.text,
            given.features or learned.roles.features,
        )
        own = self.job.rules(bool(self._cluster.registry_settings))
        return replace(own, roles=roles, id_field=own.id_field or learned.id_field)
