"""All that a working learner commits: its steps, its saves, and its offsets."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from streamkde.kafka.client import Fetched, Message, Offsets, Topic, Writer
from streamkde.kafka.join import Changelog, Join
from streamkde.kafka.state.checkpoint import Checkpoint
from streamkde.kafka.state.journal import SLOTS, Journal, Place, Span, Step, Times
from streamkde.kafka.state.saves import Saves

# Half of the journal's slots, so that the save before the last can still be brought up to date.
MAX_UNSAVED_STEPS = SLOTS // 2 - 1
MAX_UNSAVED_JOIN_BYTES = 48 << 20  # they are held in memory, and saved in one transaction
LEARNER_METADATA = "streamkde consume"  # on its group's offsets, so that no server takes them up


@dataclass
class Shard:
    """The state of a shard, with its owner. Commits fail once another has fenced `writer`."""

    writer: Writer
    journal: Journal
    claim: Message  # in every commit that has no step, so that none is empty
    saves: Saves
    changelog: Changelog | None
    inputs: Mapping[str, Topic]

    checkpoint: Checkpoint  # its model is the one that learns
    join: Join | None
    place: Place
    offsets: Offsets
    saved_at: float = -math.inf
    unsaved_steps: int = 0

    def commit_step(
        self,
        runs: Fetched,
        offsets: Offsets,
        results: Iterable[Message] = (),
        times: Times | None = None,
    ) -> None:
        """Publish the `results` of `runs` together with the step that accounts for them."""
        spans = [
            Span(each.topic, each.partition, run[0].offset, run[-1].offset + 1, len(run))
            for each, run in runs.items()
        ]
        step = Step(spans, self.place.after(self.inputs, offsets), times)
        self.writer.commit([self.journal.record(step), *results])
        self.place, self.offsets = step.place, offsets
        self.unsaved_steps += 1

    def commit_offsets(self) -> None:
        """The group's offsets are for tools that show lag. They expire, so nothing reads them."""
        self.writer.commit([self.claim], self.offsets, self.journal.group, LEARNER_METADATA)

    def needs_save(self, every: float) -> bool:
        if self.unsaved_steps and time.monotonic() - self.saved_at >= every:
            return True
        is_join_large = self.join is not None and self.join.changed_bytes >= MAX_UNSAVED_JOIN_BYTES
        return is_join_large or self.unsaved_steps >= MAX_UNSAVED_STEPS

    def save(self) -> None:
        """Commit the model and the join's changes together."""

        def commit(model: list[Message]) -> None:
            if self.changelog is None or self.join is None:
                self.writer.commit([self.claim, *model])
                return
            with self.changelog.saving(self.join, self.place.name) as changes:
                self.writer.commit([self.claim, *model, *changes])

        self.saves.save(replace(self.checkpoint, place=self.place), commit)
        self.unsaved_steps, self.saved_at = 0, time.monotonic()
