"""The waiting room, where events wait for late labels and early labels for their events.

Who leaves depends on the order of the records alone, never on a clock. So going through the
journal again rebuilds the same room.
"""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Self

import msgspec

MAX_BYTES = 64 << 20  # for events and for labels, since all of it is saved with the model


class Guest(msgspec.Struct, array_like=True, gc=False):
    """A record that waits. It has the fields of a consumer's record that a dead letter needs."""

    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None  # None for an event that has had its label
    prediction: str | None = None


class Queue:
    """Guests by id, the oldest first."""

    def __init__(self, guests: Iterable[tuple[str, Guest]] = ()) -> None:
        self.guests = OrderedDict(guests)
        self._bytes = sum(_size(*pair) for pair in self.guests.items())

    def take(self, identity: str) -> Guest | None:
        guest = self.guests.pop(identity, None)
        if guest is not None:
            self._bytes -= _size(identity, guest)
        return guest

    def admit(self, identity: str, guest: Guest, capacity: int) -> list[Guest]:
        """Add a guest, and return those who had to make room."""
        self.take(identity)
        self.guests[identity] = guest
        self._bytes += _size(identity, guest)
        evicted = []
        while len(self.guests) > capacity or self._bytes > MAX_BYTES:
            oldest = self.guests.popitem(last=False)
            self._bytes -= _size(*oldest)
            evicted.append(oldest[1])
        return evicted

    def is_half_full(self, capacity: int) -> bool:
        return 2 * len(self.guests) >= capacity or 2 * self._bytes >= MAX_BYTES


class WaitingRoom:
    def __init__(self) -> None:
        self.events = Queue()
        self.labels = Queue()

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode([list(q.guests.items()) for q in (self.events, self.labels)])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        room = cls()
        queues = msgspec.msgpack.decode(data, type=list[list[tuple[str, Guest]]])
        room.events, room.labels = map(Queue, queues)
        return room


def _size(identity: str, guest: Guest) -> int:
    return len(identity) + len(guest.key or b"") + len(guest.value or b"")
