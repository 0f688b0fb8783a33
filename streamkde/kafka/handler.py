"""Turn records into predictions and dead letters, and learn from them.

Nothing here talks to Kafka or reads a clock. The same records in the same order give the same
model, however they are cut into batches: recovery rests on that.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from streamkde.kafka.messages import (
    Record,
    look_up,
    read_fields,
    write_dead_letter,
    write_prediction,
)
from streamkde.kafka.models import adapt
from streamkde.kafka.waiting import Guest, WaitingRoom
from streamkde.records import Example, Roles, as_category

# What a model may raise over a bad record. Anything else is a fault, and stops the service.
REFUSALS = (ValueError, TypeError, ArithmeticError, LookupError, RecursionError)
MAX_LABEL_LENGTH = 200  # every label stands in every prediction, which has to fit a record


@dataclass(frozen=True)
class Rules:
    """The options that decide what a record does to the model."""

    roles: Roles
    id_field: str | None = None
    labels_topic: str | None = None
    waiting_room: int = 0


@dataclass
class Outcome:
    """What came of a batch."""

    predictions: list[tuple[Record, bytes]] = field(default_factory=list)
    dead_letters: list[tuple[bytes | None, bytes]] = field(default_factory=list)
    last_reason: str | None = None
    hits: list[bool] = field(default_factory=list)  # for each label, whether it was predicted
    learned: int = 0
    expired: int = 0  # events that left the waiting room without a label


class Handler:
    """Without a waiting room, a handler only predicts."""

    def __init__(self, model: Any, rules: Rules, room: WaitingRoom | None = None) -> None:
        self._model = adapt(model)
        self._rules = rules
        self._room = room or WaitingRoom()
        self._learning = room is not None
        ids = (rules.id_field,) if rules.id_field else ()
        self._roles = replace(rules.roles, ignore=rules.roles.ignore + ids)

    def handle(self, records: Iterable[Record]) -> Outcome:
        self._outcome = Outcome()
        for record in records:
            try:
                if record.topic == self._rules.labels_topic:
                    self._handle_label(record)
                else:
                    self._handle_event(record)
            except REFUSALS as error:
                self._reject(record, str(error) or type(error).__name__)
        return self._outcome

    def _handle_event(self, record: Record) -> None:
        example, given_id = self._read(record)
        prediction, proba = self._model.answer(example.x)
        output = write_prediction(record, prediction, proba, given_id)
        if self._rules.labels_topic:
            self._meet_label(record, example, self._identity(given_id), str(prediction))
        elif example.y is not None:
            self._learn(example, prediction == example.y)
        self._outcome.predictions.append((record, output))

    def _meet_label(self, record: Record, event: Example, identity: str, prediction: str) -> None:
        """Learn an event if it has a label or finds one waiting. Otherwise let it wait."""
        early = self._room.labels.guests.get(identity)
        if event.y is None and early is not None:
            event = _joined(event, self._read(early)[0])
            self._learn(event, prediction == str(event.y))
            self._room.labels.take(identity)
        elif event.y is not None:
            self._learn(event, prediction == str(event.y))
        self._remember(identity, record, record.value if event.y is None else None, prediction)

    def _handle_label(self, record: Record) -> None:
        label, given_id = self._read(record)
        identity = self._identity(given_id)
        if label.y is None:
            raise ValueError(f"the label record has no {self._roles.target!r}")
        event = self._room.events.guests.get(identity)
        if identity in self._room.labels.guests or (event is not None and event.value is None):
            raise ValueError(f"the event {identity!r} already has a label")
        if event is not None:
            self._learn(_joined(self._read(event)[0], label), event.prediction == str(label.y))
            self._remember(identity, event, None, None)
            return
        guest = Guest(record.topic, record.partition, record.offset, record.key, record.value)
        for orphan in self._room.labels.admit(identity, guest, self._rules.waiting_room):
            self._reject(orphan, "the label found no event in the waiting room")

    def _remember(
        self, identity: str, event: Record, value: bytes | None, prediction: str | None
    ) -> None:
        """Keep an event. One that has had its label stays without a value, to refuse a second."""
        guest = Guest(event.topic, event.partition, event.offset, None, value, prediction)
        evicted = self._room.events.admit(identity, guest, self._rules.waiting_room)
        self._outcome.expired += sum(guest.value is not None for guest in evicted)

    def _read(self, record: Record) -> tuple[Example, object]:
        fields = read_fields(record)
        example = self._roles.split(fields)
        if isinstance(example.y, str) and len(example.y) > MAX_LABEL_LENGTH:
            raise ValueError(f"the label is longer than {MAX_LABEL_LENGTH} characters")
        if self._rules.id_field is None:
            return example, None
        return example, look_up(fields, self._rules.id_field)

    def _identity(self, given_id: object) -> str:
        """An id as text, so that 17 and "17" are one."""
        identity = as_category(given_id)
        if not isinstance(identity, str):
            raise ValueError(f"the record has no text or number as its {self._rules.id_field!r}")
        return identity

    def _learn(self, example: Example, hit: bool) -> None:
        if self._learning:
            self._model.learn(example)
            self._outcome.learned += 1
        self._outcome.hits.append(hit)

    def _reject(self, record: Record, reason: str) -> None:
        self._outcome.dead_letters.append(write_dead_letter(record, reason))
        self._outcome.last_reason = f"{record.topic}/{record.partition}@{record.offset}: {reason}"


def _joined(event: Example, label: Example) -> Example:
    """The weight may come with either record."""
    return Example(event.x, label.y, event.w if label.w == 1 else label.w)
