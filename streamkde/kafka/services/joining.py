"""Handle events whose labels come on a topic of their own, earlier or later.

With a default label, every event is learned at the end of its wait, whether or not a label came.
Labels that were learned as they came would run ahead of the defaults of their day, and the model
would take the rare class for common, and all that is new for a sign of it.
"""

from datetime import timedelta
from typing import Any

import msgspec

from streamkde.kafka.client import Record
from streamkde.kafka.formats import (
    Decoder,
    Fields,
    NoRowError,
    Update,
    as_identity,
    has_field,
    label_text,
    look_up,
)
from streamkde.kafka.job import Label, Rules
from streamkde.kafka.join import Entry, Join, Kind
from streamkde.kafka.services.handler import REFUSALS, Handler
from streamkde.kafka.services.ordering import time_of
from streamkde.kafka.state.journal import Times
from streamkde.records import Example

# A jump of the clock can end millions of waits at once. A step ends this many, and one more for
# each of its records, so that its transaction stays short and expiry still outruns arrival.
EXPIRIES_PER_STEP = 10_000
# An entry is saved as its id and its whole record, and the two have to fit one Kafka record.
MAX_ID_BYTES = 64 << 10


class JoiningHandler(Handler):
    """The join's clock is the latest timestamp so far, and never ahead of the wall clock.

    One partition can move that clock while another is held up. So a wait ends only when its time
    has also passed in every partition: no label that was sent in time is still to be handled.
    """

    def __init__(self, model: Any, rules: Rules, decoder: Decoder, join: Join) -> None:
        super().__init__(model, rules, decoder)
        self._join = join
        self._window = rules.label_within // timedelta(milliseconds=1)

    def is_due(self, times: Times) -> bool:
        oldest = self._join.oldest()
        until = min(self._clock + times.idle, times.horizon)
        return oldest is not None and self._deadline(oldest) < until

    @property
    def _clock(self) -> int:
        return self._join.summary.clock

    def _deadline(self, entry: Entry) -> int:
        return self._join.waits_since(entry) + self._window

    def _begin(self, times: Times | None) -> None:
        self._times, self._allowance, self._next_expiry = times, EXPIRIES_PER_STEP, 0
        if times:
            self._join.advance(self._clock + times.idle)

    def _end(self) -> None:
        if self._times:
            self._expire(min(self._clock, self._times.horizon))

    def _handle(self, record: Record) -> None:
        self._allowance += 1
        if times := self._times:
            moment = min(time_of(record, times.now), times.now)
            self._join.advance(moment)
            if moment > self._next_expiry:
                self._expire(min(moment, times.horizon))
        fields = self._decoder.fields(record)
        example, identity = self._example(fields), self._identity(record, fields)
        if record.topic == self._rules.labels_topic:
            self._handle_label(record, fields, example, identity)
        else:
            self._handle_event(record, fields, example, identity)

    def _handle_event(
        self, record: Record, fields: Fields, event: Example, identity: bytes
    ) -> None:
        """An event may have a label, or find one waiting. Otherwise it waits for one."""
        prediction, output = self._predict(record, fields, event)
        found = self._join.get(identity)
        if type(fields) is not Update:
            self._admit(record, event, identity, label_text(prediction), found)
        elif event.y is not None and found is not None and found.kind is Kind.EVENT:
            self._take_label(identity, found, event)
        self._outcome.predictions.append((record, output))

    def _admit(
        self, record: Record, event: Example, identity: bytes, prediction: str, found: Entry | None
    ) -> None:
        if found is not None and found.kind is Kind.LABELLED and found.value == record.value:
            return  # delivered twice: the copy would find no label, and get the default
        waiting_label = found if found is not None and found.kind is Kind.LABEL else None
        label = self._stored(waiting_label) if waiting_label and event.y is None else event
        is_learned = label.y is not None and self._rules.default_label is None
        if is_learned:
            self._learn(_joined(event, label), prediction)
        if found is not None and label is event:
            self._end_wait(found, "the event came with a label of its own", use_default=False)
        kind = Kind.JOINED if is_learned else Kind.EVENT
        entry = self._join.add(identity, kind, record, prediction, found)
        if label.y is not None and not is_learned:
            self._take_label(identity, entry, label)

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
            self._take_label(identity, found, label)
        else:
            name = identity.decode(errors="backslashreplace")
            raise NoRowError(f"the event {name!r} already has a label")

    def _take_label(self, identity: bytes, event: Entry, label: Example) -> None:
        if self._rules.default_label is None:
            self._learn(_joined(self._stored(event), label), event.prediction)
            self._join.mark_joined(identity, event)
        else:
            self._join.mark_labelled(identity, event, msgspec.json.encode((label.y, label.w)))
            self._outcome.note_label(self._place)

    def _expire(self, until: int) -> None:
        while self._allowance and self._next_expiry < until:
            oldest = self._join.oldest()
            self._next_expiry = self._deadline(oldest) if oldest else self._clock + self._window
            if oldest is None or until <= self._next_expiry:
                return
            self._end_wait(oldest, "the label found no event within --label-within")
            self._join.remove_oldest(oldest)
            self._allowance -= 1

    def _end_wait(self, entry: Entry, label_reason: str, use_default: bool = True) -> None:
        """Account for an entry that expires, or whose id a later event takes."""
        outcome, default = self._outcome, self._rules.default_label
        if entry.kind is Kind.LABEL:
            outcome.reject(entry, label_reason)
            outcome.dropped_labels += 1
        elif entry.label is not None:
            outcome.dropped_labels += not self._learn_late(entry, *msgspec.json.decode(entry.label))
        elif entry.kind is Kind.EVENT:
            outcome.expired_events += 1
            if default is not None and use_default:
                outcome.defaulted += self._learn_late(entry, default, 1.0)

    def _learn_late(self, event: Entry, y: Label, w: float) -> bool:
        """The event has had its one result, so a refusal is only counted and shown."""
        try:
            self._model.learn(_joined(self._stored(event), Example({}, y, w)))
        except REFUSALS as error:
            self._outcome.note_reason(event, f"its label was not learned: {error}")
            return False
        self._outcome.learned += 1
        self._outcome.hits.append(event.prediction == label_text(y))
        return True

    def _stored(self, entry: Entry) -> Example:
        return self._example(self._decoder.fields(entry))

    def _identity(self, record: Record, fields: Fields) -> bytes:
        name = self._rules.id_field
        identity = self._decoder.key(record) if name is None else as_identity(look_up(fields, name))
        if not identity:
            raise ValueError(f"the record has no text or number as its {name!r}")
        if len(identity) > MAX_ID_BYTES:
            raise ValueError(f"the id to join on is longer than {MAX_ID_BYTES} bytes")
        return identity


def _joined(event: Example, label: Example) -> Example:
    """The weight may come with either record."""
    return Example(event.x, label.y, event.w if label.w == 1 else label.w)
