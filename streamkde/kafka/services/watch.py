"""Notice input that cannot be used, or that teaches nothing, before it is committed."""

import contextlib
import itertools
from collections import defaultdict, deque
from collections.abc import Sequence

from streamkde.kafka.client import Record
from streamkde.kafka.formats import Decoder, has_field
from streamkde.kafka.job import Job
from streamkde.kafka.services.handler import REFUSALS
from streamkde.kafka.services.outcome import Outcome
from streamkde.records import flatten

# A topic is unusable when this share of its latest records is, out of at least so many.
UNUSABLE_SHARE = 0.9
FEWEST_RECORDS = 20
LATEST_RECORDS = 1000
# Unlabelled records are welcome, but not so many in a row, and so many times the usual gap.
SUSPICIOUS_RECORDS = 100
SUSPICIOUS_GAPS = 20
SHOWN_FIELDS = 20


class UsabilityWatch:
    """Judges a topic at the end of a batch, so that a past burst of bad records stops nothing."""

    def __init__(self) -> None:
        self._latest: dict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=LATEST_RECORDS))

    def complaint(self, records: Sequence[Record], outcome: Outcome) -> str | None:
        """Why not to commit this batch, if there is cause."""
        reasons = {records[place].topic: reason for place, reason in outcome.unusable.items()}
        for place, record in enumerate(records):
            self._latest[record.topic].append(place in outcome.unusable)
        for topic, reason in reasons.items():
            bad, seen = sum(self._latest[topic]), len(self._latest[topic])
            if bad > UNUSABLE_SHARE * seen and seen >= FEWEST_RECORDS:
                return f"{bad:,} of the last {seen:,} records of {topic} cannot be used: {reason}"
        return None


class LearningWatch:
    """Counts the records since the last usable label, and looks for the cause of many."""

    def __init__(self, job: Job, decoder: Decoder) -> None:
        self.has_seen_target = bool(job.labels_topic)  # there, a record without it is unusable
        self.unlearned = 0
        self._job, self._decoder = job, decoder
        self._records = self._labels = 0  # since the first label
        self._cause = ""

    @property
    def is_suspicious(self) -> bool:
        usual_gap = (self._records - self.unlearned) / self._labels if self._labels else 0
        return self.unlearned >= max(SUSPICIOUS_RECORDS, SUSPICIOUS_GAPS * usual_gap)

    @property
    def is_misspelt(self) -> bool:
        return self.is_suspicious and not self.has_seen_target

    @property
    def warning(self) -> str | None:
        if self.is_suspicious or (self._cause and not self.has_seen_target):
            return f"no usable label in the last {self.unlearned:,} records{self._cause}"
        return None

    def observe(self, records: Sequence[Record], outcome: Outcome) -> None:
        self.unlearned += len(records)
        if outcome.last_label is not None:
            self.unlearned, self.has_seen_target = len(records) - 1 - outcome.last_label, True
            self._labels += outcome.labels
        self._records += len(records) if self._labels else 0
        if self._job.labels_topic or (self.has_seen_target and not self.is_suspicious):
            return
        target = self._job.roles.target or ""
        for record in records[-1:] if self.has_seen_target else records:
            with contextlib.suppress(*REFUSALS):
                fields = self._decoder.fields(record)
                if has_field(fields, target):
                    self.has_seen_target, self._cause = True, ""
                    return
                names = ", ".join(itertools.islice(flatten(fields), SHOWN_FIELDS))
                self._cause = f": none has the target {target!r}, only {names}"
