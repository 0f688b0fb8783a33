"""Replicas of one learner, and what their probes say."""

import os
import time

import pytest

from streamkde.kafka import ServiceError
from tests.kafka.lab import PATIENCE, assert_same_model, get, make_rows, trained, wait_until
from tools.broker import free_port

ROWS = make_rows(100)


@pytest.fixture
def first(lab):
    lab.create(lab.events)
    lab.send(ROWS[:50])
    lab.cluster.settings["heartbeat_interval_ms"] = 200
    learner = lab.learner()
    learner.running = lab.start(learner)
    wait_until(lambda: learner.status.records == 50)
    return learner


def test_a_second_replica_stands_by_and_takes_over_without_a_shared_disk(lab, first):
    lab.cluster.settings["session_timeout_ms"] = 3_600_000  # so only a release lets it in
    second, port = lab.learner(model=lab.folder / "elsewhere.skde"), free_port()
    lab.enter_context(second.status.exported(port))
    assert (get(port, "/healthz")[0], get(port, "/readyz")[0]) == (200, 503)
    lab.start(second)
    wait_until(lambda: second.status.standby)
    assert get(port, "/readyz") == (200, "waiting for the working learner to stop\n")
    assert "streamkde_standby 1.0" in get(port, "/metrics")[1]

    lab.send(ROWS[50:80])
    lab.assert_one_result_each()
    assert (first.status.restarts, second.status.records) == (0, 0)
    first.stop()
    first.running.result(PATIENCE)
    lab.send(ROWS[80:])
    lab.assert_one_result_each()
    assert get(port, "/readyz") == (200, "running\n")
    assert_same_model(second.model, trained(ROWS))


def test_a_replica_that_starts_slowly_displaces_nobody(lab, first, monkeypatch):
    monkeypatch.setattr("streamkde.kafka.services.models.warm_up", lambda *_, **__: time.sleep(3))
    lab.cluster.settings["session_timeout_ms"] = 2400
    second = lab.learner()
    lab.start(second)
    wait_until(lambda: second.status.standby or second.status.running)
    assert second.status.standby


def test_a_replica_with_a_read_only_folder_exits_alone(lab, first):
    folder = lab.folder / "read-only"
    folder.mkdir(0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    second = lab.consume("--model", folder / "model.skde", wrapper=as_a_user)
    assert second.exit_code() == 1
    assert f"cannot write the model in {folder}: Permission denied" in second.log
    lab.send(ROWS[50:])
    lab.assert_one_result_each()
    assert first.status.restarts == 0


def test_a_replica_with_another_model_exits_alone(lab, first):
    trained(ROWS).save(other := lab.folder / "other.skde")
    with pytest.raises(ServiceError, match="is not the one this learner saved"):
        lab.learn(model=other)
    lab.send(ROWS[50:])
    lab.assert_one_result_each()
    assert first.status.restarts == 0


def test_a_loop_that_is_stuck_is_neither_alive_nor_ready(lab, first, monkeypatch):
    port = free_port()
    lab.enter_context(first.status.exported(port))
    assert get(port, "/healthz") == (200, "running\n")
    monkeypatch.setattr("streamkde.kafka.services.status.STUCK_SECONDS", 0)
    assert get(port, "/healthz") == get(port, "/readyz") == (503, "stuck\n")
