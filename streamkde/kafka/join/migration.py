"""Take in the events and labels that release 0.1 saved with its model."""

import msgspec

from streamkde.kafka.join.entries import Kind
from streamkde.kafka.join.join import Join


class Waiting(msgspec.Struct, array_like=True):
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None  # None for an event that has had its label
    prediction: str | None = None
    timestamp: int = 0

    @property
    def headers(self) -> tuple[()]:
        return ()


def import_waiting_room(data: bytes, join: Join, now: int) -> None:
    """That release kept no times, so each wait starts anew at `now`."""
    events, labels = msgspec.msgpack.decode(data, type=list[list[tuple[str, Waiting]]])
    if events or labels:
        join.advance(now)
    for kind, queue in ((Kind.LABEL, labels), (Kind.EVENT, events)):
        for name, record in queue:
            identity, own_kind = name.encode(), Kind.JOINED if record.value is None else kind
            join.add(identity, own_kind, record, record.prediction, join.get(identity))
