"""The Kafka commands: produce, consume and serve."""

from __future__ import annotations

import textwrap
from collections import defaultdict

import typer

from streamkde.cli import kafka_options as own
from streamkde.cli import options, service
from streamkde.cli.console import say
from streamkde.cli.durations import read_duration

SHOWN_CHARACTERS = 300

commands = typer.Typer()


@commands.command(cls=own.FromEnvironment)
def produce(
    source: options.Source,
    topic: own.Topic,
    bootstrap_servers: own.Servers = None,
    config: own.Config = None,
    rate: own.Rate = None,
    key: own.Key = None,
    partitions: own.PartitionCount = None,
    target: options.Target = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    text: options.Text = None,
    features: options.Features = None,
    weight: options.Weight = None,
    limit: options.Limit = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Send a recorded stream to a Kafka topic."""
    from streamkde import files, kafka

    roles = options.build_roles(target, ignore, categorical, weight, numeric, text, features)
    spelling = files.Spelling(encoding=encoding, decimal=decimal, date_format=date_format)
    reader = files.Reader(source, roles, spelling, limit=limit)
    service.log_to_standard_error()
    cluster = service.open_cluster(bootstrap_servers, config)
    sent = kafka.produce(
        reader.records(), cluster, topic, key=key, rate=rate, partitions=partitions
    )
    say(f"sent {sent:,} records to {topic}")
    kinds = defaultdict(list)
    for name, column in reader.columns.items():
        kinds[column.describe()].append(name)
    for kind, names in kinds.items():
        say(f"{kind}: {textwrap.shorten(', '.join(names), SHOWN_CHARACTERS, placeholder=' ...')}")


@commands.command(cls=own.FromEnvironment)
def consume(
    topic: own.Topic,
    target: options.Target,
    output: own.Output,
    model: own.Model,
    bootstrap_servers: own.Servers = None,
    config: own.Config = None,
    schema_registry: own.Registry = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    text: options.Text = None,
    features: options.Features = None,
    weight: options.Weight = None,
    id_field: own.Id = None,
    labels_topic: own.LabelsTopic = None,
    label_within: own.LabelWithin = "7d",
    default_label: own.DefaultLabel = None,
    state_dir: own.StateDir = None,
    waiting_room: own.WaitingRoom = None,
    top: options.Top = None,
    novelty: own.Novelty = False,
    start: own.Start = "earliest",
    dead_letters: own.DeadLetters = None,
    partitions: own.Shard = None,
    group: own.Group = None,
    save_every: own.SaveEvery = 10.0,
    force: own.Force = False,
    stop_at_end: own.StopAtEnd = False,
    metrics_port: own.MetricsPort = None,
    metrics_host: own.MetricsHost = "127.0.0.1",
    log_format: own.Logs = own.LogFormat.TEXT,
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

    with service.logging_as(log_format):
        job = Job(
            topic,
            output,
            model,
            options.build_roles(target, ignore, categorical, weight, numeric, text, features),
            id_field=id_field,
            dead_letters=dead_letters,
            group=group,
            force=force,
            stop_at_end=stop_at_end,
            labels_topic=labels_topic,
            waiting_room=waiting_room,
            partitions=own.parse_shard(partitions),
            save_every=save_every,
            label_within=read_duration("--label-within", label_within),
            default_label=own.parse_default_label(default_label),
            state_dir=state_dir,
            start=own.parse_start(start),
            top=top,
            novelty=novelty,
        )
        decisions = (priors, prior_half_life, loss, reject_cost, reject_label)
        first = options.build_model(density, *decisions)
        known = options.imported_densities([*(imports or []), *IMPORT_PATH.findall(density or "")])
        cluster = service.open_cluster(bootstrap_servers, config, schema_registry)
        service.run(Learner(first, cluster, job, densities=known), metrics_port, metrics_host)


@commands.command(cls=own.FromEnvironment)
def serve(
    topic: own.Topic,
    output: own.Output,
    model: own.Model,
    bootstrap_servers: own.Servers = None,
    config: own.Config = None,
    schema_registry: own.Registry = None,
    target: options.Target = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    text: options.Text = None,
    features: options.Features = None,
    id_field: own.Id = None,
    top: options.Top = None,
    novelty: own.Novelty = False,
    start: own.Start = "earliest",
    dead_letters: own.DeadLetters = None,
    group: own.Group = None,
    force: own.Force = False,
    stop_at_end: own.StopAtEnd = False,
    metrics_port: own.MetricsPort = None,
    metrics_host: own.MetricsHost = "127.0.0.1",
    log_format: own.Logs = own.LogFormat.TEXT,
    imports: options.Imports = None,
) -> None:
    """Predict each record of a Kafka topic with the newest model."""
    from streamkde.kafka import Job, Server

    with service.logging_as(log_format):
        job = Job(
            topic,
            output,
            model,
            options.build_roles(target, ignore, categorical, None, numeric, text, features),
            id_field=id_field,
            dead_letters=dead_letters,
            group=group,
            force=force,
            stop_at_end=stop_at_end,
            start=own.parse_start(start),
            top=top,
            novelty=novelty,
        )
        known = options.imported_densities(imports)
        cluster = service.open_cluster(bootstrap_servers, config, schema_registry)
        service.run(Server(cluster, job, densities=known), metrics_port, metrics_host)
