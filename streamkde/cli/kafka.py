"""The Kafka commands: produce, consume and serve."""

from __future__ import annotations

import contextlib
import gc
import logging
import signal
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamkde.cli import options
from streamkde.cli.console import announce_compiling, say
from streamkde.cli.options import option

if TYPE_CHECKING:
    from streamkde.kafka import Cluster
    from streamkde.kafka.service import Service

# Objects made between collections. At Python's 700, searching each batch for cycles over and over
# takes a seventh of a learner's time.
GC_THRESHOLD = 100_000
SHOWN_CHARACTERS = 300

commands = typer.Typer()

Servers = Annotated[
    str | None,
    option(
        "--bootstrap-servers",
        "HOST:PORT,...",
        "The brokers.  [default: localhost:9092]",
        envvar="STREAMKDE_BOOTSTRAP_SERVERS",
    ),
]
Config = Annotated[
    Path | None, option("--config", "FILE", "kafka-python's settings in TOML: TLS, SASL and so on.")
]
Topic = Annotated[str, option("--topic", "TOPIC", "The topic of JSON records.")]
Output = Annotated[str, option("--output", "TOPIC", "Where predictions go.")]
Model = Annotated[str, option("--model", "FILE|kafka:TOPIC", "Where the model is kept.")]
DeadLetters = Annotated[
    str | None,
    option("--dead-letters", "TOPIC", "Where bad records go.  [default: OUTPUT.dead-letters]"),
]
Id = Annotated[str | None, option("--id", "NAME", "The field that names an event; no feature.")]
Group = Annotated[
    str | None, option("--group", "NAME", "The job's name.  [default: from --topic and --output]")
]
Force = Annotated[bool, typer.Option("--force", help="Go on although records or state are lost.")]
StopAtEnd = Annotated[bool, typer.Option("--stop-at-end", help="Exit once there is no lag.")]
MetricsPort = Annotated[
    int | None, option("--metrics-port", "PORT", "Serve Prometheus metrics.", min=1, max=65535)
]
MetricsHost = Annotated[str, option("--metrics-host", "ADDRESS", "Where the metrics listen.")]

LabelsTopic = Annotated[
    str | None, option("--labels-topic", "TOPIC", "Labels that come apart, joined by --id.")
]
WaitingRoom = Annotated[
    int, option("--waiting-room", "N", "How many events, and labels, can wait.", min=1)
]
Shard = Annotated[str | None, option("--partitions", "N,...", "Learn from these partitions only.")]
SaveEvery = Annotated[float, option("--save-every", "SECONDS", "Time between saves.", min=0)]

Rate = Annotated[float | None, option("--rate", "N", "Records a second.  [default: flat out]")]
Key = Annotated[str | None, option("--key", "NAME", "The field that gives each record its key.")]
PartitionCount = Annotated[
    int | None, option("--partitions", "N", "For the topic, if it has to be created.", min=1)
]


@commands.command()
def produce(
    source: options.Source,
    topic: Topic,
    bootstrap_servers: Servers = None,
    config: Config = None,
    rate: Rate = None,
    key: Key = None,
    partitions: PartitionCount = None,
    target: options.Target = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    limit: options.Limit = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Send a recorded stream to a Kafka topic."""
    from streamkde import files, kafka

    roles = options.build_roles(target, ignore, categorical, weight)
    spelling = files.Spelling(encoding=encoding, decimal=decimal, date_format=date_format)
    reader = files.Reader(source, roles, spelling, limit=limit)
    cluster = _cluster(bootstrap_servers, config)
    sent = kafka.produce(
        reader.records(), cluster, topic, key=key, rate=rate, partitions=partitions
    )
    say(f"sent {sent:,} records to {topic}")
    kinds = defaultdict(list)
    for name, column in reader.columns.items():
        kinds[column.describe()].append(name)
    for kind, names in kinds.items():
        say(f"{kind}: {textwrap.shorten(', '.join(names), SHOWN_CHARACTERS, placeholder=' ...')}")


@commands.command()
def consume(
    topic: Topic,
    target: options.Target,
    output: Output,
    model: Model,
    bootstrap_servers: Servers = None,
    config: Config = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    id_field: Id = None,
    labels_topic: LabelsTopic = None,
    waiting_room: WaitingRoom = 100_000,
    dead_letters: DeadLetters = None,
    partitions: Shard = None,
    group: Group = None,
    save_every: SaveEvery = 10.0,
    force: Force = False,
    stop_at_end: StopAtEnd = False,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
    density: options.Density = None,
    priors: options.Priors = None,
    prior_half_life: options.PriorHalfLife = None,
    loss: options.Loss = None,
    reject_cost: options.RejectCost = None,
    reject_label: options.RejectLabel = None,
    imports: options.Imports = None,
) -> None:
    """Predict each record of a Kafka topic, then learn from it."""
    from streamkde.cli.density import IMPORT_PATH
    from streamkde.kafka import Job, Learner

    job = Job(
        topic,
        output,
        model,
        options.build_roles(target, ignore, categorical, weight),
        id_field=id_field,
        dead_letters=dead_letters,
        group=group,
        force=force,
        stop_at_end=stop_at_end,
        labels_topic=labels_topic,
        waiting_room=waiting_room,
        partitions=_shard(partitions),
        save_every=save_every,
    )
    first = options.build_model(density, priors, prior_half_life, loss, reject_cost, reject_label)
    own = options.imported_densities([*(imports or []), *IMPORT_PATH.findall(density or "")])
    learner = Learner(first, _cluster(bootstrap_servers, config), job, densities=own)
    _run(learner, metrics_port, metrics_host)


@commands.command()
def serve(
    topic: Topic,
    output: Output,
    model: Model,
    bootstrap_servers: Servers = None,
    config: Config = None,
    target: options.Target = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    id_field: Id = None,
    dead_letters: DeadLetters = None,
    group: Group = None,
    force: Force = False,
    stop_at_end: StopAtEnd = False,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
    imports: options.Imports = None,
) -> None:
    """Predict each record of a Kafka topic with the newest model."""
    from streamkde.kafka import Job, Server

    job = Job(
        topic,
        output,
        model,
        options.build_roles(target, ignore, categorical),
        id_field=id_field,
        dead_letters=dead_letters,
        group=group,
        force=force,
        stop_at_end=stop_at_end,
    )
    own = options.imported_densities(imports)
    _run(
        Server(_cluster(bootstrap_servers, config), job, densities=own), metrics_port, metrics_host
    )


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _cluster(bootstrap_servers: str | None, config: Path | None) -> Cluster:
    """The cluster. From here on, what the library logs about it goes to standard error."""
    from streamkde.kafka import Cluster
    from streamkde.kafka.config import read_config

    log = logging.getLogger("streamkde.kafka")
    log.handlers = [_Say()]
    log.setLevel(logging.INFO)
    return Cluster(bootstrap_servers, read_config(config) if config else None)


def _shard(partitions: str | None) -> tuple[int, ...] | None:
    try:
        return None if partitions is None else tuple(map(int, partitions.split(",")))
    except ValueError:
        raise ValueError(f"cannot read --partitions {partitions!r}; write it like 0,1") from None


def _run(service: Service, metrics_port: int | None, metrics_host: str) -> None:
    """Run until SIGTERM or Ctrl-C. A second one ends the process at once, which is safe too."""

    def stop(number: int, _: object) -> None:
        service.stop()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    gc.set_threshold(GC_THRESHOLD)
    with announce_compiling(), contextlib.ExitStack() as metrics:
        if metrics_port:
            metrics.enter_context(service.status.exported(metrics_port, metrics_host))
        service.run()
