"""What a service is asked to do."""

import os
from dataclasses import dataclass, field

from streamkde.records import Roles

MODEL_TOPIC = "kafka:"


@dataclass(frozen=True)
class Job:
    """The topics and options of a `Learner` or a `Server`, named as on the command line."""

    topic: str
    output: str
    model: str | os.PathLike[str]  # a file, or "kafka:TOPIC"
    roles: Roles = field(default_factory=Roles)
    id_field: str | None = None
    dead_letters: str | None = None  # by default OUTPUT.dead-letters
    group: str | None = None  # by default made from the topic and the output
    force: bool = False  # go on although records or state are lost
    stop_at_end: bool = False

    # For a learner only.
    labels_topic: str | None = None
    waiting_room: int = 100_000
    partitions: tuple[int, ...] | None = None
    save_every: float = 10.0  # seconds

    def __post_init__(self) -> None:
        if self.labels_topic and not self.id_field:
            raise ValueError("--labels-topic needs --id, the field that joins a label to its event")
        if self.waiting_room < 1:
            raise ValueError("--waiting-room must be at least 1")
        names = [*self.inputs, self.output, self.dead_letter_topic, self.model_topic]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the topic {repeated[0]!r} is given twice; each use needs its own")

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
