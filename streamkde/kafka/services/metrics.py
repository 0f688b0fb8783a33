"""A status over HTTP: Prometheus metrics, and probes of liveness and readiness."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Metric, make_wsgi_app, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

COUNTERS = {
    "records": "Input records whose results this process has committed.",
    "learned": "Labelled records learned.",
    "default_labels": "Events learned with --default-label.",
    "dead_letters": "Records sent to the dead-letter topic.",
    "expired_events": "Events that stopped waiting without a label.",
    "dropped_labels": "Labels that were not learned.",
    "lost_records": "Records that recovery needed, and that Kafka had deleted.",
    "restarts": "Times that the service has started over after an error.",
    "concept_changes": "Changes of concept that the model has noticed in its life.",
}
GAUGES = {
    "records_per_second": "Input records a second, between the last two status lines.",
    "lag": "Offsets between this process and the ends of its partitions.",
    "accuracy": "Share of the latest labels that were predicted.",
    "model_rows": "Rows that the model has learned in its life.",
    "records_since_label": "Input records since a label last met its features.",
    "waiting_events": "Events that wait to be learned.",
    "waiting_labels": "Labels that wait for their event.",
    "save_age_seconds": "Time since the model was saved; for serve, since it was taken up.",
    "running": "1 while records can flow; 0 while starting, restoring or waiting.",
    "standby": "1 while another learner of the job is at work.",
}
PROBES = {"/healthz": "is_alive", "/readyz": "is_ready"}


def figures(status: Any) -> dict[str, float]:
    return {name: getattr(status, name) for name in COUNTERS | GAUGES}


class _Collector:
    def __init__(self, status: Any) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        for name, value in figures(self._status).items():
            family = CounterMetricFamily if name in COUNTERS else GaugeMetricFamily
            yield family(f"streamkde_{name}", (COUNTERS | GAUGES)[name], value)


@contextlib.contextmanager
def exported(status: Any, port: int, host: str) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Collector(status))
    serve_metrics = make_wsgi_app(registry)

    def serve(request: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        if request["PATH_INFO"] not in PROBES:
            return serve_metrics(request, respond)
        holds = getattr(status, PROBES[request["PATH_INFO"]])
        respond("200 OK" if holds else "503 Service Unavailable", [("Content-Type", "text/plain")])
        state = f"waiting for {status.waiting_for}" if status.waiting_for else "running"
        return [f"{state if status.is_alive else 'stuck'}\n".encode()]

    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise OSError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    server.set_app(serve)
    with server:
        try:
            yield
        finally:
            server.shutdown()
