"""Run a Kafka service as a process: its cluster, its log and its signals."""

from __future__ import annotations

import contextlib
import gc
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from streamkde.cli.console import MISTAKES, announce_compiling, say

if TYPE_CHECKING:
    from streamkde import DensityClassifier
    from streamkde.kafka import Cluster
    from streamkde.kafka.services import Service

log = logging.getLogger("streamkde.kafka")

# Objects made between collections. At Python's 700, searching each batch for cycles over and over
# takes a seventh of a learner's time.
GC_THRESHOLD = 100_000


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "figures", {}),
        }
        if record.exc_info:
            fields["traceback"] = logging.Formatter().formatException(record.exc_info)
        print(json.dumps(fields), file=sys.stderr, flush=True)


def log_to_standard_error(handler: logging.Handler | None = None) -> None:
    log.handlers = [handler or _Lines()]
    log.setLevel(logging.INFO)


@contextlib.contextmanager
def logging_as(log_format: str) -> Iterator[None]:
    """In JSON, the error that ends a service is JSON too."""
    if log_format != "json":
        log_to_standard_error()
        with announce_compiling():
            yield
        return
    log_to_standard_error(_JsonLines())
    try:
        yield
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, MISTAKES))
        raise SystemExit(1) from None


def open_cluster(
    bootstrap_servers: str | None, config: Path | None, schema_registry: str | None = None
) -> Cluster:
    from streamkde.kafka import Cluster, read_config

    return Cluster(bootstrap_servers, read_config(config) if config else None, schema_registry)


def run(service: Service, metrics_port: int | None, metrics_host: str) -> None:
    """Run until SIGTERM or Ctrl-C. A second one ends the process at once, which is safe too."""

    def stop(number: int, _: object) -> None:
        service.stop()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    gc.set_threshold(GC_THRESHOLD)
    with contextlib.ExitStack() as metrics:
        if metrics_port:
            metrics.enter_context(service.status.exported(metrics_port, metrics_host))
        service.run()


def topic_of(model: Path) -> str | None:
    """The topic that a model's name gives, if it has the form kafka:TOPIC."""
    scheme, _, topic = str(model).partition(":")
    return topic if scheme == "kafka" else None


def load_model(topic: str, densities: list[type]) -> DensityClassifier:
    """For the commands on files, which learn from the environment where Kafka is."""
    from streamkde import kafka

    config = os.environ.get("STREAMKDE_CONFIG")
    servers = os.environ.get("STREAMKDE_BOOTSTRAP_SERVERS")
    return kafka.load(open_cluster(servers, Path(config) if config else None), topic, densities)
