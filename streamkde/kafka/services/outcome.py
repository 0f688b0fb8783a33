"""What came of a batch of records."""

from dataclasses import dataclass, field

from streamkde.kafka.client import Headers, Record
from streamkde.kafka.formats import write_dead_letter


@dataclass
class Outcome:
    predictions: list[tuple[Record, bytes]] = field(default_factory=list)
    dead_letters: list[tuple[bytes | None, bytes, Headers]] = field(default_factory=list)
    last_reason: str | None = None
    unusable: dict[int, str] = field(default_factory=dict)  # reasons, by place in the batch
    hits: list[bool] = field(default_factory=list)  # for each label, whether it was predicted
    learned: int = 0
    defaulted: int = 0  # of those, with --default-label
    labels: int = 0  # that met their features, and have been or will be learned
    last_label: int | None = None  # the place in the batch at which the last of them did
    featureless: int = 0  # how many of the last predictions had no feature to go by
    expired_events: int = 0
    dropped_labels: int = 0

    def reject(self, record: Record, reason: str) -> None:
        self.dead_letters.append(write_dead_letter(record, reason))
        self.note_reason(record, reason)

    def note_label(self, place: int) -> None:
        self.labels, self.last_label = self.labels + 1, place

    def note_reason(self, record: Record, reason: str) -> None:
        self.last_reason = f"{record.topic}/{record.partition}@{record.offset}: {reason}"
