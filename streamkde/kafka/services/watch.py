"""Notice input that cannot be used, or that teaches nothing, before it is committed."""

import contextlib
import itertools
import logging
from collections import defaultdict, deque
from collections.abc import Sequence

from streamkde.kafka.client import Record
from streamkde.kafka.formats import Decoder, Fields, Update, has_field
from streamkde.kafka.job import Job
from streamkde.kafka.services.handler import REFUSALS
from streamkde.kafka.services.outcome import Outcome
from streamkde.records import Role, flatten, matching

log = logging.getLogger(__name__)

# A topic is unusable when this share of its latest records is, out of at least so many.
UNUSABLE_SHARE = 0.9
FEWEST_RECORDS = 20
LATEST_RECORDS = 1000
# Records without a label or a feature are welcome, but not so many in a row; and for labels,
# so many times the usual gap.
SUSPICIOUS_RECORDS = 100
SUSPICIOUS_GAPS = 20
SHOWN_FIELDS = 20
UPDATES_TEACH = ": an update is learned only if its 'before' is the whole row, without a label"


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


class FeatureWatch:
    """Counts the records since the last with a feature. Their answers are only the priors."""

    def __init__(self, decoder: Decoder) -> None:
        self.has_seen_feature = False
        self.warning: str | None = None
        self._decoder, self._featureless = decoder, 0

    def observe(self, outcome: Outcome) -> None:
        if not outcome.predictions:
            return
        if outcome.featureless < len(outcome.predictions):
            self.has_seen_feature, self._featureless, self.warning = True, 0, None
        self._featureless += outcome.featureless
        if self._featureless >= SUSPICIOUS_RECORDS:
            record, _ = outcome.predictions[-1]
            self.warning = (
                f"none of the last {self._featureless:,} records of {record.topic} has a feature "
                f"for the model, only {_names(self._decoder.fields(record))}"
            )


class NameWatch:
    """Warns once of a name in the options that none of the first records has.

    A file is refused for that. In a topic the field may be rare, or still to come.
    """

    def __init__(self, job: Job, decoder: Decoder) -> None:
        # The target has a watch of its own, and a weight may come with labels, days later.
        later = (Role.LABEL, Role.WEIGHT) if job.labels_topic else (Role.LABEL,)
        self._unseen = [(name, role) for name, role in job.roles.named() if role not in later]
        if job.id_field:
            self._unseen.append((job.id_field, Role.LABEL))  # one field, found as a label is
        self._decoder, self._records = decoder, 0

    def observe(self, outcome: Outcome) -> None:
        for record, _ in outcome.predictions:
            if not self._unseen:
                return
            fields = self._decoder.fields(record)
            names = tuple(flatten(fields))
            with contextlib.suppress(ValueError):  # a name could mean either of two fields
                self._unseen = [named for named in self._unseen if not matching(*named, names)]
            self._records += 1
            if self._records == SUSPICIOUS_RECORDS and self._unseen:
                unseen = " or ".join(repr(name) for name, _ in self._unseen)
                first = f"the first {self._records} records of {record.topic}"
                log.warning("none of %s has the field %s, only %s", first, unseen, _names(fields))
                self._unseen = []


class LearningWatch:
    """Counts the records since the last usable label, and looks for the cause of many."""

    def __init__(self, job: Job, decoder: Decoder) -> None:
        self.has_seen_target = bool(job.labels_topic)  # there, a record without it is unusable
        self.unlearned = 0
        self._job, self._decoder = job, decoder
        self._records = self._labels = 0  # since the first label
        self._unjoined = 0  # records of the labels topic since the last usable one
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
        if self._job.labels_topic:
            self._explain_join(records, outcome.last_label)
        elif self.is_suspicious or not self.has_seen_target:
            self._look_for_target(records)

    def _explain_join(self, records: Sequence[Record], last_label: int | None) -> None:
        topic, name = self._job.labels_topic, self._job.id_field
        if last_label is not None:
            self._unjoined, records = 0, records[last_label + 1 :]
        self._unjoined += sum(record.topic == topic for record in records)
        self._cause = f": none has come on {topic}"
        if self._unjoined:
            by = repr(name) if name else "its key"
            self._cause = f": of {self._unjoined:,} on {topic}, none has found its event by {by}"

    def _look_for_target(self, records: Sequence[Record]) -> None:
        target = self._job.roles.target or ""
        for record in records[-1:] if self.has_seen_target else records:
            with contextlib.suppress(*REFUSALS):
                fields = self._decoder.fields(record)
                if has_field(fields, target):
                    self.has_seen_target = True
                    self._cause = UPDATES_TEACH if type(fields) is Update else ""
                    return
                self._cause = f": none has the target {target!r}, only {_names(fields)}"


def _names(fields: Fields) -> str:
    return ", ".join(itertools.islice(flatten(fields), SHOWN_FIELDS)) or "an empty object"
