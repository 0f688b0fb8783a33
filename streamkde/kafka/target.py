"""Notice a target that no record has."""

import contextlib
import logging
from collections.abc import Iterable

from streamkde.kafka.messages import Record, read_fields
from streamkde.records import Role, flatten, matching

log = logging.getLogger(__name__)

# Unlabelled records are welcome, but so many in a row at the start suggest a misspelling.
SUSPICIOUS_RECORDS = 100
SHOWN_FIELDS = 20


class TargetWatch:
    """Looks at the records of `topic` until one has the target among its fields."""

    def __init__(self, target: str, topic: str) -> None:
        self._target = target
        self._topic = topic
        self._found = False
        self._misses = 0
        self._fields: tuple[str, ...] = ()

    @property
    def is_suspicious(self) -> bool:
        return not self._found and self._misses >= SUSPICIOUS_RECORDS

    @property
    def complaint(self) -> str:
        fields = ", ".join(self._fields[:SHOWN_FIELDS])
        return f"no record of {self._topic} so far has the target {self._target!r}, only {fields}"

    def observe(self, records: Iterable[Record]) -> None:
        """Look at a batch, and warn if it is the first and lacks the target."""
        has_warned = self._misses > 0
        for record in records:
            if self._found:
                return
            if record.topic == self._topic:
                self._look_at(record)
        if self._misses and not self._found and not has_warned:
            log.warning("%s", self.complaint)

    def _look_at(self, record: Record) -> None:
        with contextlib.suppress(ValueError, RecursionError):
            self._fields = tuple(flatten(read_fields(record)))
            self._found = bool(matching(self._target, Role.LABEL, self._fields))
            self._misses += not self._found
