"""Exactly once, through real kills of real processes."""

import json
import random
import signal
import time

import pytest

import streamkde
from streamkde.kafka import ServiceError
from tests.kafka.lab import (
    PATIENCE,
    assert_same_model,
    label_counts,
    make_rows,
    trained,
    wait_until,
    without,
)

RUNNING = "learning from"


def kill_at_random(lab, times, *options):
    """Kill learners while they work, and every fourth while it restores."""
    rng = random.Random(times)
    for kill in range(times):
        learner = lab.consume("--save-every", rng.choice([0, 0.3, 60]), *options)
        if kill % 4 == 3:
            learner.wait_for("carrying on")
            time.sleep(rng.uniform(0, 0.2))
        else:
            learner.wait_for(RUNNING)
            time.sleep(rng.uniform(0, 1))
        learner.kill()


def test_twenty_kills_a_broker_restart_and_a_second_learner(lab, broker):
    lab.create(lab.events)
    with lab.feeding(((lab.events, row) for row in make_rows(200_000)), rate=300) as rows:
        kill_at_random(lab, 20)
        first = lab.consume().wait_for(RUNNING)
        broker.kill()
        broker.start()
        lab.wait_for_results(len(rows) + 1)
        second = lab.consume()
        assert first.exit_code() == 1
        assert "another learner has taken over" in first.log
        second.wait_for(RUNNING)
    lab.assert_one_result_each()
    second.stop()
    lab.assert_one_result_each()

    recording, replayed = lab.folder / "rows.jsonl", lab.folder / "replayed.skde"
    recording.write_text("".join(json.dumps(row) + "\n" for row in rows))
    lab.command("replay", recording, "--target", "label", "--save", replayed).succeeds()
    assert lab.saved().class_counts == label_counts(rows)
    assert_same_model(lab.saved(), streamkde.load(replayed))


def test_kills_on_several_partitions_keep_the_order_of_learning(lab):
    lab.create(lab.events, partitions=4)
    lab.create(lab.output)  # one partition, so that it shows the order in which rows were handled
    model = f"kafka:{lab.name}-model"
    with lab.feeding(((lab.events, row) for row in make_rows(100_000)), rate=300) as rows:
        kill_at_random(lab, 4, "--model", model)
    learner = lab.learn(model=model)

    lab.assert_one_result_each()
    inputs = {(r.partition, r.offset): json.loads(r.value) for r in lab.records(lab.events)}
    assert learner.model.class_counts == label_counts(rows)
    handled = [inputs[result["partition"], result["offset"]] for result in lab.read()]
    assert_same_model(learner.model, trained(handled))


def test_kills_lose_no_late_label(lab):
    lab.create(lab.events, partitions=2)
    lab.create(lab.labels, partitions=3)
    rows, delay = make_rows(50_000), 150

    def events_and_labels():
        for number, row in enumerate(rows):
            yield lab.events, {"id": number, **without(row, "label")}
            if number >= delay:
                yield lab.labels, {"id": number - delay, "label": rows[number - delay]["label"]}

    with lab.feeding(events_and_labels(), rate=400) as fed:
        kill_at_random(lab, 3, "--id", "id", "--labels-topic", lab.labels)
    lab.learn(id_field="id", labels_topic=lab.labels)

    lab.assert_one_result_each()
    assert lab.saved().class_counts == label_counts(row for row in fed if "label" in row)


def test_a_frozen_learner_wakes_to_find_itself_displaced(lab):
    lab.create(lab.events)
    with lab.feeding(((lab.events, row) for row in make_rows(100_000)), rate=300) as rows:
        frozen = lab.consume("--save-every", 0).wait_for(RUNNING)
        lab.wait_for_results(1)
        frozen.process.send_signal(signal.SIGSTOP)
        successor = lab.learner()
        running = lab.start(successor)
        wait_until(lambda: successor.status.records)
        frozen.process.send_signal(signal.SIGCONT)
        assert frozen.exit_code() == 1
    assert "another learner has taken over" in frozen.log
    lab.assert_one_result_each()
    successor.stop()
    running.result(PATIENCE)
    assert successor.status.restarts == 0
    assert_same_model(lab.saved(), trained(rows))


def test_an_idle_learner_notices_that_it_is_displaced(lab):
    lab.create(lab.events)
    idle = lab.learner()
    running = lab.start(idle)
    wait_until(lambda: idle.status.running)
    lab.learn()
    with pytest.raises(ServiceError, match="another learner has taken over"):
        running.result(PATIENCE)


def test_a_second_learner_that_cannot_work_leaves_the_first_alone(lab):
    lab.create(lab.events)
    lab.send(make_rows(50))
    first = lab.learner()
    lab.start(first)
    lab.wait_for_results(50)
    with pytest.raises(ServiceError, match="is missing"):
        lab.learn(model=lab.folder / "elsewhere.skde")
    lab.send(make_rows(50))
    lab.assert_one_result_each()
    assert first.status.restarts == 0


def test_sigterm_in_full_flow_saves_and_leaves_no_transaction_open(lab):
    lab.create(lab.events)
    rows = make_rows(30_000)
    lab.send(rows)
    learner = lab.consume("--save-every", 600).wait_for(RUNNING)
    wait_until(lambda: lab.records(lab.output, "read_uncommitted"))
    learner.stop()
    assert lab.saved().rows == len(lab.records(lab.output, "read_uncommitted")) == len(lab.read())

    assert lab.learn().model.class_counts == label_counts(rows)
    lab.assert_one_result_each()
