"""The options of the Kafka commands. Each can also be set in the environment."""

from __future__ import annotations

import enum
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from streamkde.cli.options import option, parse_label

if TYPE_CHECKING:
    from streamkde.kafka import job


class FromEnvironment(TyperCommand):
    """A command whose --label-within can be given as STREAMKDE_LABEL_WITHIN, and so on."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.epilog = "Each option can be set in the environment: STREAMKDE_TOPIC for --topic."
        for parameter in self.params:
            if isinstance(parameter, TyperOption):
                name = parameter.opts[0].removeprefix("--").replace("-", "_")
                parameter.envvar, parameter.show_envvar = f"STREAMKDE_{name.upper()}", False
                # A list is split at commas, later on. Names may hold spaces.
                parameter.split_envvar_value = lambda rv: [rv]  # type: ignore[method-assign]


class LogFormat(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


Servers = Annotated[
    str | None,
    option("--bootstrap-servers", "HOST:PORT,...", "The brokers.  [default: localhost:9092]"),
]
Config = Annotated[
    Path | None, option("--config", "FILE", "Settings in TOML: TLS, SASL, OAuth, the registry's.")
]
Registry = Annotated[
    str | None, option("--schema-registry", "URL", "For Avro, Protobuf and JSON Schema records.")
]
Topic = Annotated[str, option("--topic", "TOPIC", "The topic of records.")]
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
    int | None, option("--metrics-port", "PORT", "For Prometheus and probes.", min=1, max=65535)
]
MetricsHost = Annotated[str, option("--metrics-host", "ADDRESS", "Where the metrics listen.")]
Logs = Annotated[LogFormat, option("--log-format", "text|json", "How to write standard error.")]
Start = Annotated[str, option("--start", "earliest|latest|TIME", "Where a new job starts reading.")]
Novelty = Annotated[bool, typer.Option("--novelty", help="Add how unusual each record is, 0 to 1.")]

LabelsTopic = Annotated[
    str | None, option("--labels-topic", "TOPIC", "Labels to join by --id, or else by key.")
]
LabelWithin = Annotated[str, option("--label-within", "DURATION", "How long an event waits.")]
DefaultLabel = Annotated[
    str | None, option("--default-label", "LABEL", "For an event that gets none in that time.")
]
StateDir = Annotated[
    Path | None, option("--state-dir", "FOLDER", "Where events wait.  [default: MODEL.join]")
]
WaitingRoom = Annotated[int | None, typer.Option("--waiting-room", hidden=True)]
Shard = Annotated[str | None, option("--partitions", "N,...", "Learn from these partitions only.")]
SaveEvery = Annotated[float, option("--save-every", "SECONDS", "Time between saves.", min=0)]

Rate = Annotated[float | None, option("--rate", "N", "Records a second.  [default: flat out]")]
Key = Annotated[str | None, option("--key", "NAME", "The field that gives each record its key.")]
PartitionCount = Annotated[
    int | None, option("--partitions", "N", "For the topic, if it has to be created.", min=1)
]


def parse_start(text: str) -> job.Start:
    match text:
        case "earliest" | "latest":
            return text
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        example = "earliest, latest, or a time like 2026-03-01T08:00Z"
        raise ValueError(f"cannot read --start {text!r}; write {example}") from None


def parse_shard(partitions: str | None) -> tuple[int, ...] | None:
    try:
        return None if partitions is None else tuple(map(int, partitions.split(",")))
    except ValueError:
        raise ValueError(f"cannot read --partitions {partitions!r}; write it like 0,1") from None


def parse_default_label(text: str | None) -> Any:
    try:
        return None if text is None else parse_label(text)
    except ValueError:
        raise ValueError(
            f"--default-label {text!r} is a word for no label; write it in ''"
        ) from None
