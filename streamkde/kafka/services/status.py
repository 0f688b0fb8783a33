"""What a service is doing: its figures, and a status line now and then."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from streamkde.kafka.join import Join, Kind
from streamkde.kafka.services import metrics
from streamkde.kafka.services.outcome import Outcome

log = logging.getLogger(__name__)

LINE_SECONDS = 5.0
STUCK_SECONDS = 300  # without progress; enough to compile an estimator on a busy machine
ACCURACY_WINDOW = 1000  # labels
SHOWN_REASON = 200  # characters


class Status:
    """The figures of one process, which `metrics` lists. One that is not yet known is NaN."""

    def __init__(self) -> None:
        self.records = self.learned = self.default_labels = self.dead_letters = 0
        self.expired_events = self.dropped_labels = self.lost_records = self.restarts = 0
        self.waiting_events = self.waiting_labels = self.records_since_label = 0
        self.records_per_second = 0.0
        self.lag = self.accuracy = self.saved_at = self.model_rows = self.concept_changes = math.nan
        self.standby = False
        self.registry_outage: str | None = None
        self.warning: str | None = None
        self._waiting_for: str | None = "the broker"
        self._hits: deque[bool] = deque(maxlen=ACCURACY_WINDOW)
        self._reason: str | None = None
        self.beat()

    @property
    def waiting_for(self) -> str | None:
        outage = self.registry_outage
        return f"the schema registry ({outage})" if outage else self._waiting_for

    @property
    def save_age_seconds(self) -> float:
        return time.monotonic() - self.saved_at

    @property
    def running(self) -> bool:
        return self.waiting_for is None and self.is_alive

    @property
    def is_alive(self) -> bool:
        """Whether the loop is turning, if only to wait. If not, a restart may help."""
        return time.monotonic() - self._beat_at < STUCK_SECONDS

    @property
    def is_ready(self) -> bool:
        """Whether records can flow, or this is a standby that could take over now."""
        return self.running or (self.standby and self.is_alive)

    def beat(self) -> None:
        self._beat_at = time.monotonic()

    def wait_for(self, what: str | None, standby: bool = False) -> None:
        self._waiting_for, self.standby = what, standby
        if what is not None:
            self.lag = math.nan

    def count(self, records: int, outcome: Outcome) -> None:
        """Take note of a committed batch."""
        self.records += records
        self.learned += outcome.learned
        self.default_labels += outcome.defaulted
        self.dead_letters += len(outcome.dead_letters)
        self.expired_events += outcome.expired_events
        self.dropped_labels += outcome.dropped_labels
        self._reason = outcome.last_reason or self._reason
        self._hits.extend(outcome.hits)
        if self._hits:
            self.accuracy = sum(self._hits) / len(self._hits)

    def observe(self, model: Any, join: Join | None = None) -> None:
        self.model_rows = getattr(model, "rows", math.nan)
        self.concept_changes = getattr(model, "change_count", math.nan)
        if join is not None:
            self.waiting_events = (
                join.summary.counts[Kind.EVENT] + join.summary.counts[Kind.LABELLED]
            )
            self.waiting_labels = join.summary.counts[Kind.LABEL]

    def warn(self, *warnings: str | None) -> None:
        """Log a warning when it begins. The status line repeats it for as long as it holds."""
        warning = "; ".join(filter(None, warnings)) or None
        if warning and not self.warning:
            log.warning("%s", warning)
        self.warning = warning

    def line(self) -> str:
        """The status line. It gives the reason of the latest dead letter once."""
        reason, self._reason = self._reason, None
        defaults = f" ({self.default_labels:,} by default)" if self.default_labels else ""
        parts = [
            self.waiting_for and f"waiting for {self.waiting_for}",
            f"{self.records:,} records",
            f"{self.records_per_second:,.0f}/s",
            self.lag >= 0 and f"lag {self.lag:,.0f}",
            (self.learned or self.records_since_label) and f"{self.learned:,} learned{defaults}",
            self.accuracy >= 0 and f"accuracy {self.accuracy:.3f}",
            self.waiting_events and f"{self.waiting_events:,} events waiting",
            self.waiting_labels and f"{self.waiting_labels:,} labels waiting",
            self.expired_events and f"{self.expired_events:,} events expired",
            self.dropped_labels and f"{self.dropped_labels:,} labels dropped",
            self.lost_records and f"{self.lost_records:,} records lost",
            f"{self.dead_letters:,} dead letters",
            self.save_age_seconds >= 0 and f"model saved {self.save_age_seconds:.0f} s ago",
            self.warning and f"warning: {self.warning}",
            reason and f"latest dead letter {reason[:SHOWN_REASON]}",
        ]
        return ", ".join(part for part in parts if part)

    @contextlib.contextmanager
    def logged(self) -> Iterator[None]:
        """Log the line from a thread of its own, so that a stuck service is not a silent one."""
        done = threading.Event()
        self._counted = (self.records, time.monotonic())

        def report() -> None:
            while not done.wait(LINE_SECONDS):
                self._log()

        threading.Thread(target=report, daemon=True).start()
        try:
            yield
        finally:
            done.set()
        self._log()

    def exported(self, port: int, host: str = "127.0.0.1") -> contextlib.AbstractContextManager:
        """Serve /metrics, /healthz and /readyz over HTTP, for the length of a `with` block."""
        return metrics.exported(self, port, host)

    def _log(self) -> None:
        (records, then), now = self._counted, time.monotonic()
        self._counted = (self.records, now)
        self.records_per_second = (self.records - records) / (now - then)
        figures = {name: value for name, value in metrics.figures(self).items() if value >= 0}
        log.info("%s", self.line(), extra={"figures": figures})
