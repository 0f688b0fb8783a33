"""Handle events whose labels come on a topic of their own, earlier or later."""

import contextlib
from datetime import timedelta
from typing import Any

from streamkde.kafka.client import Record
from streamkde.kafka.formats import (
    Decoder,
    Fields,
    NoRowError,
    Update,
    as_identity,
    has_field,
    look_up,
)
from streamkde.kafka.job import Rules
from streamkde.kafka.join import Entry, Join, Kind
from streamkde.kafka.services.handler import REFUSALS, Handler
from streamkde.kafka.services.ordering import time_of
from streamkde.records import Example

# A jump of the clock can end millions of waits at once. A step ends this many, and one more for
# each of its records, so that its transaction stays short and expiry still outruns arrival.
EXPIRIES_PER_STEP = 10_000


class JoiningHandler(Handler):
    """The join's clock is the latest timestamp so far, and never ahead of the wall clock."""

    def __init__(self, model: Any, rules: Rules, decoder: Decoder, join: Join) -> None:
        super().__init__(model, rules, decoder)
        self._join = join
        self._window = rules.label_within // timedelta(milliseconds=1)

    def is_due(self, idle: int) -> bool:
        oldest = self._join.oldest()
        return oldest is not None and self._deadline(oldest) < self._clock + idle

    @property
    def _clock(self) -> int:
        return self._join.summary.clock

    def _deadline(self, entry: Entry) -> int:
        return self._join.waits_since(entry) + self._window

    def _begin(self, now: int | None, idle: int) -> None:
        self._now, self._allowance, self._next_expiry = now, EXPIRIES_PER_STEP, 0
        self._join.advance(self._clock + idle)
        if now is not None:
            self._expire()

    def _handle(self, record: Record) -> None:
        summary, now = self._join.summary, self._now
        if now is not None and record.timestamp > summary.clock:
            self._join.advance(min(time_of(record, now), now))
        self._allowance += 1
        if summary.clock > self._next_expiry and now is not None:
            self._expire()
        fields = self._decoder.fields(record)
        example, identity = self._example(fields), self._identity(record, fields)
        if record.topic == self._rules.labels_topic:
            self._handle_label(record, fields, example, identity)
        else:
            self._handle_event(record, fields, example, identity)

    def _handle_event(
        self, record: Record, fields: Fields, event: Example, identity: bytes
    ) -> None:
        """Learn an event if it has a label or finds one waiting. Otherwise let it wait."""
        prediction, output = self._predict(record, fields, event)
        found = self._join.get(identity)
        if type(fields) is not Update:
            self._admit(record, event, identity, str(prediction), found)
        elif event.y is not None and found is not None and found.kind is Kind.EVENT:
            self._learn_waiting(identity, found, event)
        self._outcome.predictions.append((record, output))

    def _admit(
        self, record: Record, event: Example, identity: bytes, prediction: str, found: Entry | None
    ) -> None:
        has_own_label = event.y is not None
        if found is not None and found.kind is Kind.LABEL and not has_own_label:
            event = _joined(event, self._stored(found))
        if event.y is not None:
            self._learn(event, prediction == str(event.y))
        if found is not None and found.kind is Kind.LABEL and has_own_label:
            self._drop_label(found, "the event came with a label of its own")
        elif found is not None and found.kind is Kind.EVENT:
            self._outcome.expired_events += 1  # a later event of the same id takes its place
        kind = Kind.EVENT if event.y is None else Kind.JOINED
        self._join.add(identity, kind, record, prediction, found)

    def _handle_label(
        self, record: Record, fields: Fields, label: Example, identity: bytes
    ) -> None:
        if label.y is None:
            target = self._roles.target or ""
            refusal = NoRowError if has_field(fields, target) else ValueError
            raise refusal(f"the label record has no {target!r}")
        found = self._join.get(identity)
        if found is None:
            self._join.add(identity, Kind.LABEL, record)
        elif found.kind is Kind.EVENT:
            self._learn_waiting(identity, found, label)
        else:
            name = identity.decode(errors="backslashreplace")
            raise NoRowError(f"the event {name!r} already has a label")

    def _learn_waiting(self, identity: bytes, event: Entry, label: Example) -> None:
        self._learn(_joined(self._stored(event), label), event.prediction == str(label.y))
        self._join.mark_joined(identity, event)

    def _expire(self) -> None:
        while self._allowance:
            oldest = self._join.oldest()
            self._next_expiry = self._deadline(oldest) if oldest else self._clock + self._window
            if oldest is None or self._clock <= self._next_expiry:
                return
            if oldest.kind is Kind.LABEL:
                self._drop_label(oldest, "the label found no event within --label-within")
            elif oldest.kind is Kind.EVENT:
                self._expire_event(oldest)
            self._join.remove_oldest(oldest)
            self._allowance -= 1

    def _expire_event(self, event: Entry) -> None:
        outcome, label = self._outcome, self._rules.default_label
        outcome.expired_events += 1
        if label is not None:
            with contextlib.suppress(*REFUSALS):  # the event has had its one result
                self._model.learn(self._stored(event)._replace(y=label))
                outcome.learned += 1
                outcome.defaulted += 1
                outcome.hits.append(event.prediction == str(label))

    def _drop_label(self, label: Entry, reason: str) -> None:
        self._outcome.reject(label, reason)
        self._outcome.dropped_labels += 1

    def _stored(self, entry: Entry) -> Example:
        return self._example(self._decoder.fields(entry))

    def _identity(self, record: Record, fields: Fields) -> bytes:
        name = self._rules.id_field
        if name is None:
            return self._decoder.key(record)
        if identity := as_identity(look_up(fields, name)):
            return identity
        raise ValueError(f"the record has no text or number as its {name!r}")


def _joined(event: Example, label: Example) -> Example:
    """The weight may come with either record."""
    return Example(event.x, label.y, event.w if label.w == 1 else label.w)
