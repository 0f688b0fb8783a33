"""Predict each record, then learn it: exactly once, through crashes and takeovers.

A model cannot be part of every Kafka transaction, but a note of what it was fed can.

- One transaction holds a batch's results and a journal step that lists the batch's records.
- Now and then another holds the model, the join's changes, and their place in the journal.
- A start loads those, and feeds them the records of the later steps again, with output off.
- After any error the model in memory may be ahead of the journal, so it is dropped.
"""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Sequence
from typing import Any

from streamkde import DensityClassifier
from streamkde.kafka.client import Cluster, Fetched, Offsets, Partition, Reader, Record, fetch_share
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import Job
from streamkde.kafka.join import is_damage
from streamkde.kafka.services import models
from streamkde.kafka.services.ordering import TimeOrder, wall_clock
from streamkde.kafka.services.restoring import make_handler
from streamkde.kafka.services.service import Service
from streamkde.kafka.services.takeover import Takeover
from streamkde.kafka.services.watch import LearningWatch
from streamkde.kafka.state.checkpoint import Checkpoint, Codec, Serializer
from streamkde.kafka.state.journal import Times
from streamkde.kafka.state.recovery import Recovery
from streamkde.kafka.state.saves import Saves

log = logging.getLogger(__name__)


class Learner(Service):
    """The loop of `streamkde consume`, around any river classifier or pipeline.

    Parameters
    ----------
    model
        Where to start if the job has no model yet. It is copied: `learner.model` is what learns.
    cluster, job
        Where Kafka is, and what to do there.
    serializer
        What saves any model but a `DensityClassifier`, such as `pickle`.
    densities
        Your own estimators, as for `streamkde.load`.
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
        self._takeover = Takeover(job, cluster, self._decoder, self.status, self._tick)
        self._learning = LearningWatch(job, self._decoder)
        models.check_fit(model, self._takeover.rules)

    def run(self) -> None:
        try:
            super().run()
        except sqlite3.Error as error:
            self._takeover.close(discard=is_damage(error))
            remedy = "the next start makes it anew" if is_damage(error) else "see --state-dir"
            raise ServiceError(f"cannot keep the join on disk ({error}); {remedy}") from None
        finally:
            self._takeover.close()

    def _start(self, clients: contextlib.ExitStack) -> None:
        job, cluster, takeover = self.job, self._cluster, self._takeover
        recovery = Recovery(job, self._inputs, self._force, self._refuse)
        partitions = recovery.partitions()
        saves = Saves(job, takeover.journal.prefix, self._codec, self._first, cluster, self._topics)
        shard = self._shard = takeover.run(clients, self._topics, saves, recovery)
        self._force = False  # it covers what is wrong at the start, and no later loss

        self.model = shard.checkpoint.model
        self._handler = make_handler(self.model, takeover.rules, self._decoder, shard.join)
        share = fetch_share(cluster, len(partitions))
        self._reader = clients.enter_context(Reader(cluster, shard.offsets, **share))
        self._order = TimeOrder(partitions)
        self._behind: set[Partition] = set()
        self._busy_at, self._is_due = time.monotonic(), False
        self.status.observe(self.model, shard.join)
        log.info("learning from %s, partitions %s", job.topic, takeover.journal.shard)

    def _work(self) -> bool:
        reader, order, shard, handler = self._reader, self._order, self._shard, self._handler
        reader.hold(order.full())
        fetched = reader.poll(wait=not (order.can_take(self._behind) or self._is_due))
        self._behind, now = reader.behind(self._topics), wall_clock()
        order.add(fetched, now)
        order.note_read(reader.finished(), self._ends_asked_at)
        records, runs = order.take(self._behind, now, self._batch_limit(handler))
        offsets = shard.offsets | order.positions(reader.positions)
        lag = self.status.lag = reader.lag(offsets)

        # The join's clock runs on for as long as the broker is known to have had nothing to read.
        if records or lag != 0:
            self._busy_at = time.monotonic()
        idle = int(1000 * max(self._checked_at - self._busy_at, 0))
        times = Times(now, idle, order.horizon(now))
        if records or offsets != shard.offsets or handler.is_due(times):
            self._step(records, runs, offsets, times)
            self._busy_at += idle / 1000
        if shard.needs_save(self.job.save_every):
            shard.save()
        self.status.saved_at = shard.saved_at
        self._is_due = handler.is_due(Times(now, 0, times.horizon))
        return lag == 0 and not self._is_due

    def _step(self, records: list[Record], runs: Fetched, offsets: Offsets, times: Times) -> None:
        # 1. Predict and learn. From here until the commit, the model is ahead of the journal.
        outcome = self._handler.handle(records, times)

        # 2. Stop now, with nothing committed, if the input is of no use.
        self._check_usable(records, outcome)
        self._learning.observe(records, outcome)
        if self._learning.is_misspelt and models.is_blank(self.model) and not self.job.force:
            raise ServiceError(f"{self._learning.warning}; correct it, or go on with --force")

        # 3. Commit. The model and the journal agree again, so the model may be saved.
        self._shard.commit_step(runs, offsets, self._results(outcome), times)
        self.status.count(len(records), outcome)
        self.status.observe(self.model, self._shard.join)
        self.status.records_since_label = self._learning.unlearned
        self.status.warn(self._learning.warning, self._features.warning)

    def _check(self) -> None:
        self._ends_asked_at = wall_clock()
        super()._check()
        self._shard.commit_offsets()
        if not self._shard.saves.is_intact():
            self._shard.save()

    def _finish(self) -> None:
        if self._shard.unsaved_steps or not self._shard.saves.is_intact():
            self._shard.save()
        self._shard.commit_offsets()
        self.status.saved_at = self._shard.saved_at
