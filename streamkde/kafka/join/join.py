"""The join, as a handler sees it: entries by id, which expire in the order of their coming.

Its clock is moved by its caller and by nothing else. So going through the journal again gives the
same join, wherever the saves fell.
"""

from collections import deque
from collections.abc import Iterator

from msgspec.structs import replace

from streamkde.kafka.client import Record
from streamkde.kafka.join.entries import Entry, Kind, Row, decode, encode
from streamkde.kafka.join.store import Store

ENTRY_OVERHEAD = 400  # bytes that Python spends on an unsaved entry, besides its value
READ_AHEAD = 200  # entries


class Join:
    """The saved entries in `store`, under the changes since. To drop it is to undo those."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.summary = store.summary()
        self.forget_changes()

    def advance(self, time: int) -> None:
        """Move the clock, which never goes back."""
        summary = self.summary
        if time > summary.clock:
            summary.clock, summary.began = time, summary.began or time

    def waits_since(self, entry: Entry) -> int:
        return entry.timestamp or self.summary.began

    def get(self, identity: bytes) -> Entry | None:
        entry = self._changed.get(identity)
        if entry is None and (stored := self._store.get(identity)):
            entry = decode(stored)
        return entry if entry is not None and entry.number >= self.summary.first else None

    def add(
        self,
        identity: bytes,
        kind: Kind,
        record: Record,
        prediction: str | None = None,
        replacing: Entry | None = None,
    ) -> Entry:
        """Start the wait of a record. `replacing` is what `get` gave for its id."""
        summary = self.summary
        entry = Entry(summary.next, summary.clock, kind)
        if kind is not Kind.JOINED:
            entry.topic, entry.partition = record.topic, record.partition
            entry.offset, entry.value, entry.prediction = record.offset, record.value, prediction
            entry.key = record.key if kind is Kind.LABEL else None
        summary.next += 1
        self._unsaved.append((identity, entry))
        self._put(identity, entry, replacing)
        return entry

    def mark_labelled(self, identity: bytes, event: Entry, label: bytes) -> None:
        self._put(identity, replace(event, kind=Kind.LABELLED, label=label), event)

    def mark_joined(self, identity: bytes, event: Entry) -> None:
        self._put(identity, Entry(event.number, event.timestamp, Kind.JOINED), event)

    def oldest(self) -> Entry | None:
        """The next entry to expire."""
        while queue := self._queue():
            identity, entry = queue[0]
            current = self._changed.get(identity, entry)
            if current.number == entry.number:
                return current
            queue.popleft()  # a later entry has replaced it
        return None

    def remove_oldest(self, oldest: Entry) -> None:
        self._queue().popleft()
        self.summary.first = oldest.number + 1
        self.summary.counts[oldest.kind] -= 1

    def changes(self) -> Iterator[Row]:
        """What a save has to add to the store."""
        for identity, entry in self._changed.items():
            if entry.number >= self.summary.first:
                yield entry.number, identity, encode(entry)

    def forget_changes(self) -> None:
        """Call it once they are in the store."""
        self.changed_bytes = 0
        self._changed: dict[bytes, Entry] = {}
        # All entries in their order: some read ahead, then those from `_unread` on, then the new.
        self._read_ahead: deque[tuple[bytes, Entry]] = deque()
        self._unread: int | None = self.summary.first
        self._unsaved: deque[tuple[bytes, Entry]] = deque()

    def _put(self, identity: bytes, entry: Entry, replacing: Entry | None) -> None:
        self._changed[identity] = entry
        self.changed_bytes += len(identity) + len(entry.value or b"") + ENTRY_OVERHEAD
        self.summary.counts[entry.kind] += 1
        if replacing is not None:
            self.summary.counts[replacing.kind] -= 1

    def _queue(self) -> deque[tuple[bytes, Entry]]:
        if not self._read_ahead and self._unread is not None:
            rows = self._store.rows_from(self._unread, READ_AHEAD)
            self._read_ahead.extend((identity, decode(data)) for _, identity, data in rows)
            self._unread = rows[-1][0] + 1 if rows else None
        return self._read_ahead or self._unsaved
