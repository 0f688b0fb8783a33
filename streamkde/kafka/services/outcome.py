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
    last_learned: int | None = None  # the place of the last record that led to a real label's use
    expired_events: int = 0
    dropped_labels: int = 0

    def reject(self, record: Record, reason: str) -> None:
        self.dead_letters.append(write_dead_letter(record, reason))
        self.last_reason = f"{record.topic}/{record.partition}@{record.offset}: {reason}"
