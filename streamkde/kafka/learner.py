"""Predict each record, then learn it: exactly once, through crashes and takeovers.

A model cannot be part of a Kafka transaction, but a note of what it was fed can.

- One transaction holds a batch's results and a journal entry that lists the batch's records.
- Now and then the model is saved with its place in the journal, which is never past the end.
- A start loads the model, and feeds it the records of the later entries again, with output off.
- After any error the model in memory may be ahead of the journal, so it is dropped.
"""

import contextlib
import itertools
import logging
import uuid
from collections.abc import Iterable, Sequence
from time import monotonic
from typing import Any

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.structs import ConsumerGroupMetadata

from streamkde import DensityClassifier
from streamkde.kafka.checkpoint import Checkpoint, Codec, Serializer
from streamkde.kafka.cluster import Cluster
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.handler import Handler, Rules
from streamkde.kafka.job import Job
from streamkde.kafka.journal import SLOTS, Entry, History, Journal, Place, Span
from streamkde.kafka.models import is_blank
from streamkde.kafka.recovery import Recovery
from streamkde.kafka.service import Batch, Offsets, Service
from streamkde.kafka.target import TargetWatch
from streamkde.kafka.writer import Message, Writer

log = logging.getLogger(__name__)

# Half of the journal's slots, so that the save before the last can still be brought up to date.
MAX_UNSAVED_STEPS = SLOTS // 2 - 1


class Learner(Service):
    """The loop of `streamkde consume`, around any river classifier or pipeline.

    `model` is where to start if `job.model` holds none yet. It is copied: the one that learns is
    `learner.model`. Any model but a `DensityClassifier` needs a `serializer`, such as `pickle`.
    `densities` names your own estimators, as for `streamkde.load`.
    """

    def __init__(
        self,
        model: Any,
        cluster: Cluster,
        job: Job,
        serializer: Serializer | None = None,
        densities: Sequence[type] = (),
    ) -> None:
        if job.roles.target is None:
            raise ValueError("a learner needs --target, the field that holds the label")
        if serializer is None and not isinstance(model, DensityClassifier):
            raise TypeError(f"to save a {type(model).__name__}, pass a serializer such as pickle")
        super().__init__(cluster, job, Codec(serializer, densities))
        self.model = model
        self._first = self._codec.pack(Checkpoint(model))
        self._rules = Rules(job.roles, job.id_field, job.labels_topic, job.waiting_room)
        self._group = job.group or f"streamkde.{job.topic}.{job.output}"
        self._journal = Journal(self._group, job.partitions)
        self._target = TargetWatch(job.roles.target, job.labels_topic or job.topic)
        self._token = uuid.uuid4().hex
        self._is_owner = False

    def _start(self, clients: contextlib.ExitStack) -> None:
        self.status.waiting_for = "the model to be restored"
        partitions = self._own_partitions()
        recovery = Recovery(self.job, self._inputs, self._refuse)
        self._store.prepare()

        # 1. Look before fencing: a start that cannot succeed must not stop a working learner.
        self._check_right_to_start(recovery)

        # 2. Fence any predecessor, which also settles its open transaction, and say who did.
        self._writer = clients.enter_context(self._open_writer(self._journal.shard))
        self._commit_as_owner([])
        self._is_owner = True

        # 3. Only now can the journal and the saved model be trusted to stand still.
        history = self._journal.read(self._cluster, self._topics, "read_committed")
        if rivals := recovery.rivals(history):
            self._retire(rivals)
            history = self._journal.read(self._cluster, self._topics, "read_committed")
        state = self._load_or_begin()
        entries = recovery.entries(history, state.place)
        offsets = recovery.offsets(history, state.place, partitions, self._topics)

        # 4. Feed the model what was committed after its save, under the rules of that time.
        handler = Handler(state.model, state.rules or self._rules, state.room)
        for records in recovery.reread(entries or [], self._cluster):
            self._give_up_if_stopping()
            handler.handle(records)

        # 5. Note the start and save, so that this journal has a model before it has a record.
        self.model, self._room = state.model, state.room
        self._place = history.end if history.end and entries is not None else Place.new()
        self._commit_step([], offsets)
        self._save()

        self._handler = Handler(self.model, self._rules, self._room)
        self._consumer = clients.enter_context(self._cluster.consumer())
        self._consumer.assign(partitions)
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)
        self._force = False  # it covers what is wrong at the start, and no later loss
        log.info("learning from %s, partitions %s", self.job.topic, self._journal.shard)

    def _process(self, batch: Batch, positions: Offsets) -> None:
        if batch or not positions.items() <= self._offsets.items():
            self._step(batch, self._offsets | positions)
        unsaved = self._place.step - self._saved_step
        is_due = monotonic() - self.status.saved_at >= self.job.save_every
        if unsaved >= MAX_UNSAVED_STEPS or (unsaved and is_due):
            self._save()
        if self.job.labels_topic:
            self._keep_topics_in_step(batch, positions)

    def _step(self, batch: Batch, offsets: Offsets) -> None:
        # 1. Predict and learn. From here until the commit, the model is ahead of the journal.
        records = list(itertools.chain.from_iterable(batch.values()))
        outcome = self._handler.handle(records)
        self._watch_target(records)

        # 2. Publish the results together with the entry that accounts for them.
        spans = [
            Span(each.topic, each.partition, read[0].offset, read[-1].offset + 1, len(read))
            for each, read in batch.items()
        ]
        self._commit_step(spans, offsets, self._results(outcome))

        # 3. The model and the journal agree again, so the model may be saved.
        self.status.count(len(records), outcome)

    def _commit_step(
        self, spans: list[Span], offsets: Offsets, results: Iterable[Message] = ()
    ) -> None:
        entry = Entry(spans, self._place.after(self._inputs, offsets))
        self._writer.commit([self._journal.record(entry), *results])
        self._place, self._offsets = entry.place, offsets

    def _check(self) -> None:
        super()._check()
        self._commit_as_owner([], self._offsets)
        if not self._store.holds_last_write():
            self._save()

    def _finish(self) -> None:
        if self._place.step > self._saved_step or not self._store.holds_last_write():
            self._save()
        self._commit_as_owner([], self._offsets)

    def _save(self) -> None:
        data = self._codec.pack(Checkpoint(self.model, self._place, self._rules, self._room))
        self._store.write(data, self._commit_as_owner)
        self._saved_step, self.status.saved_at = self._place.step, monotonic()

    def _commit_as_owner(self, messages: list[Message], offsets: Offsets | None = None) -> None:
        """Commit the owner's token, which fails once another learner has fenced this one.

        The group's `offsets` are for tools that show lag. They expire, so nothing here reads them.
        """
        claim = self._journal.claim(self._token)
        self._writer.commit([claim, *messages], offsets, ConsumerGroupMetadata(self._group))

    def _open_writer(self, shard: str) -> Writer:
        return Writer(self._cluster, f"{self._group}/{shard}")

    def _own_partitions(self) -> list[TopicPartition]:
        counts = {name: topic.partitions for name, topic in self._inputs.items()}
        shard, count = self.job.partitions, counts[self.job.topic]
        if shard and not set(shard) <= set(range(count)):
            raise ServiceError(f"--partitions: {self.job.topic} has only 0 to {count - 1}")
        if shard and len(set(counts.values())) > 1:
            raise ServiceError("--partitions needs as many partitions of labels as of events")
        return [TopicPartition(name, n) for name in counts for n in shard or range(counts[name])]

    def _check_right_to_start(self, recovery: Recovery) -> None:
        saved = None if self._is_owner else self._load()
        # Uncommitted, so as not to wait for a transaction that an error of ours has left open.
        history = self._journal.read(self._cluster, self._topics, "read_uncommitted")
        if self._is_owner:
            self._check_still_owner(history)
        elif not self._force:
            recovery.rivals(history)
            recovery.entries(history, saved.place if saved else None)

    def _check_still_owner(self, history: History) -> None:
        """A displaced learner may have seen only a timeout. It must not fence its successor."""
        if history.owner is None and not history.rivals:
            raise ServiceError(f"the state topic {self._journal.topic} has been emptied")
        if history.owner != self._token:
            raise ServiceError(f"another learner has taken over {self.job.topic}; this one stops")

    def _retire(self, shards: list[str]) -> None:
        for shard in shards:
            with self._open_writer(shard) as writer:
                writer.commit([self._journal.retire(shard)])

    def _load_or_begin(self) -> Checkpoint:
        saved = self._load()
        if saved is None:
            # Through the codec, so that a model that cannot be loaded fails now, not at a restart.
            return self._codec.unpack(self._first)
        log.info("carrying on from the model in %s, with its own settings", self.job.model)
        return saved

    def _watch_target(self, records: list[ConsumerRecord]) -> None:
        """A misspelt target would use up the topic, so stop before the batch is committed."""
        self._target.observe(records)
        if self._target.is_suspicious and is_blank(self.model) and not self.job.force:
            raise ServiceError(f"{self._target.complaint}; correct it, or go on with --force")

    def _keep_topics_in_step(self, batch: Batch, positions: Offsets) -> None:
        """Over a backlog, keep either topic from running so far ahead that the room overflows."""
        backlog = self._cluster.settings["max_poll_records"]
        behind = {each.topic for each, lag in self._lags(positions).items() if lag > backlog}
        crowded = self._room.labels.is_half_full(self.job.waiting_room)
        first = self.job.topic if crowded else self.job.labels_topic
        held = [each for each in positions if batch and first in behind and each.topic != first]
        self._consumer.resume(*positions)
        self._consumer.pause(*held)
