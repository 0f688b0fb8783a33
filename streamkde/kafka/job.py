"""What a service is asked to do."""

import logging
import os
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from streamkde.records import Roles

log = logging.getLogger(__name__)

MODEL_TOPIC = "kafka:"
WEEK = timedelta(weeks=1)

Start = Literal["earliest", "latest"] | datetime
Label = str | bool | int | float


@dataclass(frozen=True)
class Rules:
    """The options that decide what a record does. They are saved with the model, for recovery."""

    roles: Roles
    id_field: str | None = None
    labels_topic: str | None = None
    label_within: timedelta = WEEK
    default_label: Label | None = None
    top: int | None = None
    novelty: bool = False
    uses_registry: bool = False


@dataclass(frozen=True)
class Job:
    """The topics and options of a `Learner` or a `Server`, named as on the command line."""

    topic: str
    output: str
    model: str | os.PathLike[str]  # a file, or "kafka:TOPIC"
    roles: Roles = field(default_factory=Roles)
    id_field: str | None = None  # without one, labels are joined on the message key
    dead_letters: str | None = None  # by default OUTPUT.dead-letters
    group: str | None = None  # by default made from the topic and the output
    force: bool = False  # go on although records or state are lost
    stop_at_end: bool = False

    # For a learner only.
    labels_topic: str | None = None
    waiting_room: int | None = None  # has no effect: `label_within` bounds the join
    partitions: tuple[int, ...] | None = None
    save_every: float = 10.0  # seconds
    _: KW_ONLY
    label_within: timedelta = WEEK
    default_label: Label | None = None  # for an event that gets none in time
    state_dir: str | os.PathLike[str] | None = None  # where the join is kept

    # For both.
    start: Start = "earliest"  # of a new job; a time without a zone is UTC
    top: int | None = None  # how many classes a prediction lists
    novelty: bool = False

    def __post_init__(self) -> None:
        if self.default_label is not None and not self.labels_topic:
            raise ValueError("--default-label needs --labels-topic, where the other labels come")
        if self.label_within <= timedelta(0):
            raise ValueError("--label-within must be above zero")
        if self.top is not None and self.top < 1:
            raise ValueError("--top must be at least 1")
        if not isinstance(self.start, datetime) and self.start not in ("earliest", "latest"):
            raise ValueError(f"--start must be earliest, latest or a time, not {self.start!r}")
        if self.model_topic == "":
            raise ValueError(f"--model {MODEL_TOPIC} needs the name of a topic after the colon")
        names = [*self.inputs, self.output, self.dead_letter_topic, self.model_topic]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the topic {repeated[0]!r} is given twice; each use needs its own")
        if self.waiting_room is not None:
            log.warning("--waiting-room has no effect: events wait for as long as --label-within")

    @property
    def inputs(self) -> list[str]:
        return [self.topic, self.labels_topic] if self.labels_topic else [self.topic]

    @property
    def dead_letter_topic(self) -> str:
        return self.dead_letters or f"{self.output}.dead-letters"

    @property
    def model_topic(self) -> str | None:
        location = os.fspath(self.model)
        return location.removeprefix(MODEL_TOPIC) if location.startswith(MODEL_TOPIC) else None

    def rules(self, uses_registry: bool) -> Rules:
        join = (self.labels_topic, self.label_within, self.default_label)
        return Rules(self.roles, self.id_field, *join, self.top, self.novelty, uses_registry)
