"""Exactly once, through real kills of real processes."""

import json
import random
import signal
import time

import streamkde
from benchmarks.kafka_soak import soak
from tests.kafka.lab import (
    PATIENCE,
    SHORT_LEASE,
    assert_same_model,
    label_counts,
    make_rows,
    trained,
    wait_until,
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


def test_kills_a_broker_restart_and_a_standby(lab, broker):
    lab.create(lab.events)
    with lab.feeding(((lab.events, row) for row in make_rows(200_000)), rate=300) as rows:
        kill_at_random(lab, 4)
        first = lab.consume().wait_for(RUNNING)
        broker.kill()
        broker.start()
        lab.wait_for_results(len(rows) + 1)
        second = lab.consume().wait_for("standing by")
        first.stop()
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
        kill_at_random(lab, 2, "--model", model)
    lab.cluster.settings |= SHORT_LEASE
    learner = lab.learn(model=model)

    lab.assert_one_result_each()
    inputs = {(r.partition, r.offset): json.loads(r.value) for r in lab.records(lab.events)}
    assert learner.model.class_counts == label_counts(rows)
    handled = [inputs[result["partition"], result["offset"]] for result in lab.read()]
    assert_same_model(learner.model, trained(handled))


def test_a_short_soak_with_late_labels_avro_and_a_standby(lab, registry):
    assert len(soak(lab.address, registry, lab.folder, kills=5, lease=2.5, within=3)) == 2


def test_a_frozen_learner_wakes_to_find_itself_displaced_and_stands_by(lab):
    lab.create(lab.events)
    lab.cluster.settings |= SHORT_LEASE
    with lab.feeding(((lab.events, row) for row in make_rows(100_000)), rate=300) as rows:
        frozen = lab.consume("--save-every", 0).wait_for(RUNNING)
        lab.wait_for_results(1)
        frozen.process.send_signal(signal.SIGSTOP)
        successor = lab.learner()
        running = lab.start(successor)
        wait_until(lambda: successor.status.records)
        frozen.process.send_signal(signal.SIGCONT)
        frozen.wait_for("standing by: another learner has taken over").stop()
    lab.assert_one_result_each()
    successor.stop()
    running.result(PATIENCE)
    assert successor.status.restarts == 0
    assert_same_model(lab.saved(), trained(rows))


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
