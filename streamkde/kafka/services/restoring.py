"""Bring a saved model and its join up to the end of the journal."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from streamkde.kafka.client import Cluster
from streamkde.kafka.formats import Decoder
from streamkde.kafka.job import Rules
from streamkde.kafka.join import Changelog, Join, import_waiting_room
from streamkde.kafka.services import ordering
from streamkde.kafka.services.handler import Handler
from streamkde.kafka.services.joining import JoiningHandler
from streamkde.kafka.state.checkpoint import Checkpoint
from streamkde.kafka.state.journal import Span, Step
from streamkde.kafka.state.rereading import reread

log = logging.getLogger(__name__)


def make_handler(model: Any, rules: Rules, decoder: Decoder, join: Join | None) -> Handler:
    decoder = decoder if rules.uses_registry else Decoder()
    if join is not None and rules.labels_topic:
        return JoiningHandler(model, rules, decoder, join)
    return Handler(model, rules, decoder)


def restore_join(
    saved: Checkpoint, changelog: Changelog, refuse: Callable[[str, str], None]
) -> Join:
    """The join as it was when `saved` was saved."""
    had_join = saved.rules and saved.rules.labels_topic and saved.waiting_room is None
    name = saved.place.name if saved.place and had_join else None
    join = changelog.restore(name)
    if name is not None and join.summary.save != name:
        refuse(
            f"the topic {changelog.topic} does not hold the events that wait with this model",
            "go on with those that it has",
        )
    if saved.waiting_room is not None:
        import_waiting_room(saved.waiting_room, join, ordering.wall_clock())
    return join


def relearn(steps: list[Step], handler: Handler, cluster: Cluster, tick: Callable[[], None]) -> int:
    """Handle `steps` again, with output off. Returns how many of their records no longer exist."""
    lost = Counter[str]()

    def note_loss(span: Span, records: int) -> None:
        lost[f"{span.topic}/{span.partition}"] += records

    if count := sum(span.count for step in steps for span in step.spans):
        log.info("relearning %d records since the last save", count)
    for step, runs in reread(steps, cluster, note_loss):
        tick()
        times = step.times
        handler.handle(ordering.merge(runs, times.now) if times else itertools.chain(*runs), times)
    for partition, records_lost in lost.items():
        log.warning(
            "the model goes on without %d records of %s: they were answered after its last save, "
            "and retention or compaction has deleted them since",
            records_lost,
            partition,
        )
    return lost.total()
