"""How a learner comes to work: it looks, stands by, fences its predecessor, and restores."""

import contextlib
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from streamkde.kafka.client import Cluster, Topics, Writer
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.formats import Decoder
from streamkde.kafka.job import Job
from streamkde.kafka.join import Changelog, Join, Store
from streamkde.kafka.services import models, restoring
from streamkde.kafka.services.status import Status
from streamkde.kafka.state.checkpoint import Checkpoint
from streamkde.kafka.state.journal import History, Journal, Place, Step
from streamkde.kafka.state.lease import Lease
from streamkde.kafka.state.recovery import Recovery
from streamkde.kafka.state.saves import Saves
from streamkde.kafka.state.shard import Shard

log = logging.getLogger(__name__)

RESTORING = "the model to be restored"


class Takeover:
    """It outlives a learner's errors. `tick` is called often during long work."""

    def __init__(
        self, job: Job, cluster: Cluster, decoder: Decoder, status: Status, tick: Callable[[], None]
    ) -> None:
        self.journal = Journal(job.group or f"streamkde.{job.topic}.{job.output}", job.partitions)
        self.rules = job.rules(bool(cluster.registry_settings))
        self._job, self._cluster, self._decoder = job, cluster, decoder
        self._status, self._tick = status, tick
        self._lease = Lease(cluster, self.journal)
        self._store: Store | None = None  # holds only what is saved, so an error does not spoil it
        self._has_owned = False

    def close(self, discard: bool = False) -> None:
        """With `discard`, the disk's copy of the join is deleted."""
        if self._store is not None:
            self._store.close(discard)
            self._store = None

    def run(
        self, clients: contextlib.ExitStack, topics: Topics, saves: Saves, recovery: Recovery
    ) -> Shard:
        """Return once this learner owns the shard and has saved. `clients` takes what it opens."""
        self._topics, journal, cluster = topics, self.journal, self._cluster
        self._status.wait_for(RESTORING)

        # 1. Look before fencing: a start that cannot succeed must not stop a working learner.
        history = self._check_right_to_start(saves, recovery)
        self._changelog = self._open_changelog() if self._job.labels_topic else None
        self._stand_by(history)
        if not recovery.force:
            recovery.rivals(history)

        # 2. Fence any predecessor, which also settles its open transaction, and say who did.
        writer = clients.enter_context(self._open_writer(journal.shard))
        writer.commit([claim := journal.claim(self._lease.token)])
        self._has_owned = True
        clients.enter_context(self._lease.held(lambda: self._status.is_alive))

        # 3. Only now can the journal and the saves be trusted to stand still.
        history = journal.read(cluster, topics, "read_committed")
        for rival in recovery.rivals(history):
            with self._open_writer(rival) as rivals_writer:
                rivals_writer.commit([journal.retire(rival)])
            history = journal.read(cluster, topics, "read_committed")
        found = saves.load(recovery.force)
        steps = recovery.steps(history, found, self.rules)
        saved = found.saved or saves.first()
        offsets = recovery.offsets(history, saved.place, topics)
        if found.saved:
            log.info("carrying on from the model in %s, with its own settings", self._job.model)

        # 4. Feed the model what was committed after its save, under the rules of that time.
        join = self._restore(saved, steps or [], recovery)

        # 5. Note the start and save, so that this journal has a model before it has a record.
        state = replace(found.offered or saved, rules=self.rules, waiting_room=None)
        place = history.end if history.end and steps is not None else Place.new()
        shard = Shard(
            writer, journal, claim, saves, self._changelog, recovery.inputs, state, join, place, {}
        )
        shard.commit_step({}, offsets)
        shard.save()
        return shard

    def _check_right_to_start(self, saves: Saves, recovery: Recovery) -> History:
        """Uncommitted records count, so as not to wait for a transaction that was left open."""
        for _ in range(2):  # another learner may make the job's first save between the two reads
            found = saves.load(recovery.force)
            history = self.journal.read(self._cluster, self._topics, "read_uncommitted")
            if history.end is None or (found.saved and found.saved.place):
                break
        if self._has_owned and history.owner is None:
            if history.rivals:
                raise ServiceError(f"another learner has taken over {self._job.topic}")
            raise ServiceError(f"the state topic {self.journal.topic} has been emptied")
        if not recovery.force:
            recovery.rivals(history)
            recovery.steps(history, found, self.rules)
        trial = (found.offered or found.saved or saves.first()).model
        models.check_fit(trial, self.rules)
        models.warm_up(trial, learning=True)
        return history

    def _stand_by(self, history: History) -> None:
        """Wait until no other learner is at work, and keep the join's store current meanwhile."""

        def keep_up() -> None:
            self._tick()
            if self._changelog:
                self._changelog.follow()

        keep_up()
        # Compiling and copying take long, and old heartbeats would look like silence.
        self.journal.read_on(history, self._cluster, self._topics, "read_uncommitted")
        if not self._lease.is_free(history):
            other = "has taken over" if self._has_owned else "is at work"
            log.info("standing by: another learner %s", other)
            self._status.wait_for("the working learner to stop", standby=True)
            self._lease.await_turn(history, self._topics, keep_up)
            self._status.wait_for(RESTORING)

    def _restore(self, saved: Checkpoint, steps: list[Step], recovery: Recovery) -> Join | None:
        rules, join = saved.rules or self.rules, None
        if rules.labels_topic and not self._changelog:
            self._changelog = self._open_changelog()
        if self._changelog:
            join = restoring.restore_join(saved, self._changelog, recovery.refuse)
        handler = restoring.make_handler(saved.model, rules, self._decoder, join)
        self._status.lost_records += restoring.relearn(steps, handler, self._cluster, self._tick)
        return join

    def _open_changelog(self) -> Changelog:
        name, job = f"{self.journal.prefix}.join", self._job
        if self._store is None:
            folder = job.state_dir or (None if job.model_topic else f"{os.fspath(job.model)}.join")
            self._store = Store(Path(folder) if folder else None, name)
        return Changelog(name, self._store, self._cluster, self._topics, self._tick)

    def _open_writer(self, shard: str) -> Writer:
        return Writer(self._cluster, f"{self.journal.group}/{shard}")
