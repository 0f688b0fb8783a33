"""What a service is doing: a status line now and then, and Prometheus metrics."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from streamkde.kafka.handler import Outcome

log = logging.getLogger(__name__)

LINE_SECONDS = 5.0
ACCURACY_WINDOW = 1000  # labels
SHOWN_REASON = 200  # characters

COUNTERS = {
    "records": "Input records whose results this process has committed.",
    "learned": "Labelled records learned.",
    "dead_letters": "Records sent to the dead-letter topic.",
    "expired_events": "Events that left the waiting room without a label.",
    "restarts": "Times that the service has started over after an error.",
}
GAUGES = {
    "records_per_second": "Input records a second, between the last two status lines.",
    "lag": "Offsets between this process and the ends of its partitions.",
    "accuracy": f"Share of the last {ACCURACY_WINDOW} labels that were predicted.",
    "save_age_seconds": "Time since the model was saved; for serve, since it was taken up.",
    "running": "1 while records can flow; 0 while starting, restoring or waiting.",
}


class Status:
    """The figures of one process. A figure that is not yet known is NaN."""

    def __init__(self) -> None:
        self.records = self.learned = self.dead_letters = self.expired_events = self.restarts = 0
        self.records_per_second = 0.0
        self.lag = self.accuracy = self.saved_at = math.nan
        self.waiting_for: str | None = "the broker"
        self._hits: deque[bool] = deque(maxlen=ACCURACY_WINDOW)
        self._reason: str | None = None

    @property
    def save_age_seconds(self) -> float:
        return time.monotonic() - self.saved_at

    @property
    def running(self) -> bool:
        return self.waiting_for is None

    def count(self, records: int, outcome: Outcome) -> None:
        """Take note of a committed batch."""
        self.records += records
        self.learned += outcome.learned
        self.dead_letters += len(outcome.dead_letters)
        self.expired_events += outcome.expired
        self._reason = outcome.last_reason or self._reason
        self._hits.extend(outcome.hits)
        if self._hits:
            self.accuracy = sum(self._hits) / len(self._hits)

    def line(self) -> str:
        """The status line. It gives the reason of the latest dead letter once."""
        reason, self._reason = self._reason, None
        parts = [
            self.waiting_for and f"waiting for {self.waiting_for}",
            f"{self.records:,} records",
            f"{self.records_per_second:,.0f}/s",
            self.lag >= 0 and f"lag {self.lag:,.0f}",
            self.accuracy >= 0 and f"accuracy {self.accuracy:.3f}",
            f"{self.dead_letters:,} dead letters",
            self.save_age_seconds >= 0 and f"model saved {self.save_age_seconds:.0f} s ago",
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

    @contextlib.contextmanager
    def exported(self, port: int, host: str = "127.0.0.1") -> Iterator[None]:
        """Serve the metrics over HTTP."""
        registry = CollectorRegistry()
        registry.register(self)
        try:
            server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise OSError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
        with server:
            try:
                yield
            finally:
                server.shutdown()

    def collect(self) -> Iterator[Metric]:
        for family, figures in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES)):
            for name, meaning in figures.items():
                yield family(f"streamkde_{name}", meaning, getattr(self, name))

    def _log(self) -> None:
        (records, then), now = self._counted, time.monotonic()
        self._counted = (self.records, now)
        self.records_per_second = (self.records - records) / (now - then)
        log.info("%s", self.line())
