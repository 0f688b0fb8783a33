import csv
import json
import socket
import subprocess
import urllib.request

import pytest
import typer
from kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

import streamkde
from streamkde import densities
from streamkde.cli.kafka import commands
from streamkde.kafka import ServiceError, load, produce
from tests.kafka.lab import assert_same_model, make_rows, trained, wait_until
from tools.broker import free_port

ROWS = make_rows(300)


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_produce_and_consume_give_the_model_of_replay(lab):
    rows = [{"ref": n, "zip": 100 + n % 5, "w": 1 + n % 2, **row} for n, row in enumerate(ROWS)]
    source = write_csv(lab.folder / "rows.csv", rows)
    options = ["--ignore", "ref", "--categorical", "zip", "--weight", "w", "--density", "gaussian"]
    options += ["--loss", "a:b=3", "--reject-cost", 0.2]
    where = ["--topic", lab.events, "--bootstrap-servers", lab.address]

    producer = lab.command("produce", source, *where, "--key", "ref", "--limit", 250)
    replayed = lab.folder / "replayed.skde"
    replay = ["replay", source, "--target", "label", "--limit", 250, "--save", replayed]
    lab.command(*replay, *options).succeeds()
    producer.succeeds()
    lab.consume(*options, "--stop-at-end").succeeds()

    assert "sent 250 records" in producer.log
    assert "category: colour, label" in producer.log
    assert isinstance(lab.saved().density, densities.Gaussian)
    assert lab.saved().features["zip"] == "category"
    assert_same_model(lab.saved(), streamkde.load(replayed))
    assert [record.key for record in lab.records(lab.output)] == [b"%d" % n for n in range(250)]
    assert "unsure" in {result["prediction"] for result in lab.read()}


def test_produce_keeps_to_a_rate(lab):
    assert produce(ROWS[:51], lab.cluster, lab.events, rate=100, partitions=2) == 51
    times = [record.timestamp for record in lab.records(lab.events)]
    assert len(times) == 51
    assert max(times) - min(times) >= 350  # half a second, less what a stall may make up


def test_produce_delivers_the_rows_before_a_bad_one(lab):
    with pytest.raises(ValueError, match="row 3 has no 'ref'"):
        produce([{"ref": 1}, {"ref": 2}, {}], lab.cluster, lab.events, key="ref")
    assert lab.read(lab.events) == [{"ref": 1}, {"ref": 2}]


def test_produce_sends_standard_input_as_it_comes(lab):
    lab.create(lab.events)
    where = ["--topic", lab.events, "--bootstrap-servers", lab.address]
    producer = lab.command("produce", "-", *where, stdin=subprocess.PIPE)
    rows = [{"size": 1, "note": None}, {"zip": "01234"}]
    with producer.process.stdin as pipe:
        for count, row in enumerate(rows, 1):
            pipe.write(json.dumps(row).encode() + b"\n")
            pipe.flush()
            wait_until(lambda: len(lab.records(lab.events)) == count)  # noqa: B023
    producer.succeeds()
    assert lab.read(lab.events) == rows


def test_a_source_that_cannot_be_read_creates_no_topic(lab):
    producer = lab.command(
        "produce", "no.csv", "--topic", lab.events, "--bootstrap-servers", lab.address
    )
    assert producer.exit_code() == 1
    assert "no.csv" in producer.log
    with lab.admin() as admin:
        assert lab.events not in admin.list_topics()


def test_an_estimator_of_ones_own_survives_a_restart(lab):
    own = "from streamkde import densities\nclass Mine(densities.Gaussian): pass"
    (lab.folder / "own.py").write_text(own)
    lab.create(lab.events)
    for _ in range(2):
        lab.send(ROWS)
        lab.consume("--density", "own:Mine", "--stop-at-end").succeeds()
    served = f"{lab.name}-served"
    lab.serve("--import", "own:Mine", "--output", served, "--stop-at-end").succeeds()
    lab.assert_one_result_each()
    assert len(lab.read(served)) == 2 * len(ROWS)


def test_a_missing_topic_gets_one_line(lab):
    learner, server = lab.consume(), lab.serve()
    for command in (learner, server):
        assert command.exit_code() == 1
        (line,) = command.log.splitlines()
        assert f"the topic '{lab.events}' does not exist" in line


def test_status_line_metrics_and_group_offsets(lab):
    lab.create(lab.events)
    lab.send([*ROWS, b"\x1b[2J"])
    port = free_port()
    learner = lab.consume("--metrics-port", port).wait_for("301 records")
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    metrics = {sample.name: sample.value for family in families for sample in family.samples}

    hits = [result["prediction"] == ROWS[result["offset"]]["label"] for result in lab.read()]
    assert metrics["streamkde_accuracy"] == sum(hits) / 300
    assert metrics["streamkde_records_total"] == 301
    assert metrics["streamkde_dead_letters_total"] == 1
    assert metrics["streamkde_lag"] == 0
    assert metrics["streamkde_learned_total"] == metrics["streamkde_model_rows"] == 300
    assert metrics["streamkde_records_per_second"] >= 0
    assert metrics["streamkde_save_age_seconds"] > 0
    assert f"latest dead letter {lab.events}/0@300: the record is not valid JSON" in learner.log

    group = lab.group
    with lab.admin() as admin:
        offsets = lambda: admin.list_group_offsets(group)[group]  # noqa: E731
        wait_until(lambda: offsets()[TopicPartition(lab.events, 0)].offset == 301)
    learner.stop()


def test_options_from_the_environment_and_a_log_in_json(lab, monkeypatch):
    lab.create(lab.events)
    lab.create(lab.labels)
    events = [{"id": n, "first name": "A", "note": "x", "size": n} for n in range(3)]
    lab.send(events, at=lambda number: 1 + number * 3_600_000)
    environment = {
        "BOOTSTRAP_SERVERS": lab.address,
        "TOPIC": lab.events,
        "LABELS_TOPIC": lab.labels,
        "OUTPUT": lab.output,
        "MODEL": lab.model,
        "TARGET": "label",
        "ID": "id",
        "IGNORE": "first name,note",
        "LABEL_WITHIN": "30m",
        "DEFAULT_LABEL": "0",
        "START": "1970-01-01T00:00Z",
        "STOP_AT_END": "true",
        "LOG_FORMAT": "json",
    }
    for name, value in environment.items():
        monkeypatch.setenv(f"STREAMKDE_{name}", str(value))
    learner, mistaken = lab.command("consume"), lab.command("consume", "--label-within", "soon")
    learner.succeeds()
    assert (lab.saved().class_counts, list(lab.saved().features)) == ({0: 2}, ["size"])
    last = [json.loads(line) for line in learner.log.splitlines()][-1]
    assert (last["level"], last["learned"], last["waiting_events"]) == ("info", 2, 1)
    assert mistaken.exit_code() == 1
    assert json.loads(mistaken.log)["level"] == "error"
    assert "soon" in json.loads(mistaken.log)["message"]


@pytest.mark.parametrize("name", ["produce", "consume", "serve"])
def test_every_option_has_a_variable(name):
    parameters = typer.main.get_command(commands).commands[name].params
    variables = {each.opts[0]: each.envvar for each in parameters if each.opts[0].startswith("--")}
    assert variables["--bootstrap-servers"] == "STREAMKDE_BOOTSTRAP_SERVERS"
    assert all(variables.values())
    assert len(set(variables.values())) == len(variables)


def test_the_waiting_room_of_release_0_1_drops_nothing_and_gets_a_warning(lab):
    lab.create(lab.events)
    lab.create(lab.labels)
    lab.send([{"id": number, "size": number} for number in range(20)])
    lab.send([{"id": number, "label": number % 2} for number in range(20)], lab.labels)
    join = ["--id", "id", "--labels-topic", lab.labels, "--waiting-room", 1]
    learner = lab.consume(*join, "--stop-at-end")
    learner.succeeds()
    assert "--waiting-room has no effect" in learner.log
    assert lab.saved().rows == 20


def test_the_file_commands_take_a_model_topic(lab, monkeypatch):
    lab.create(lab.events)
    lab.send(ROWS[:200])
    model = f"kafka:{lab.name}-model"
    lab.learn(model=model)
    trained(ROWS[200:]).save(lab.model)
    monkeypatch.setenv("STREAMKDE_BOOTSTRAP_SERVERS", lab.address)
    source, merged = write_csv(lab.folder / "rows.csv", ROWS[:5]), lab.folder / "merged.skde"
    commands = [
        lab.command("inspect", model, "--json"),
        lab.command("predict", model, source),
        lab.command("merge", model, lab.model, "--output", merged),
    ]
    for command in commands:
        command.succeeds()
    assert json.loads(commands[0].log.splitlines()[-1])["rows"] == 200
    assert streamkde.load(merged).rows == 300
    with pytest.raises(ServiceError, match="does not exist"):
        load(lab.cluster, f"{lab.name}-none")


def test_a_metrics_port_that_is_taken(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(OSError, match=f"cannot serve metrics on 127.0.0.1:{port}"),
            lab.learner().status.exported(port),
        ):
            pass
