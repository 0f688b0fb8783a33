"""Settings, TLS and SASL, and what is said when there is no way in."""

import logging
import socket
import threading

import pytest

from streamkde import DensityClassifier
from streamkde.kafka import Cluster, Job, Learner, Roles, ServiceError, produce, read_config
from tests.kafka.lab import make_rows, wait_until


def test_tls_and_sasl_from_a_config_file(lab, secure, login):
    config = lab.folder / "client.toml"
    config.write_text("".join(f"{name} = '{value}'\n" for name, value in login.items()))
    lab.create(lab.events)
    lab.send(make_rows(20))
    learner = lab.consume(
        "--bootstrap-servers", secure.address, "--config", config, "--stop-at-end"
    )
    learner.succeeds()
    lab.assert_one_result_each()
    assert secure.password not in learner.log


def test_the_password_reaches_no_log_and_no_model(lab, secure, login, caplog):
    caplog.set_level(logging.DEBUG)
    lab.cluster = Cluster(secure.address, login)
    produce(make_rows(20), lab.cluster, lab.events)
    assert lab.learn().model.rows == 20
    assert secure.password not in caplog.text
    assert secure.password.encode() not in lab.model.read_bytes()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"sasl_plain_password": "wrong"}, "password"),
        ({"ssl_cafile": None}, "certificate verify failed"),
        ({"ssl_cafile": "no-such.pem"}, "no-such.pem"),
    ],
)
def test_a_failed_login_names_its_cause(lab, secure, login, mistake, cause):
    with pytest.raises((ServiceError, ValueError), match=cause):
        lab.cluster = Cluster(secure.address, {**login, **mistake, "bootstrap_timeout_ms": 3000})
        lab.learn()


def test_an_unreachable_broker_is_named_and_leaves_no_thread(tmp_path):
    threads = set(threading.enumerate())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        cluster = Cluster(address, {"bootstrap_timeout_ms": 1000})
        job = Job("in", "out", tmp_path / "model.skde", Roles("label"))
        with pytest.raises(ServiceError, match=f"cannot reach Kafka at {address} .*[Rr]efused"):
            Learner(DensityClassifier(), cluster, job).run()
        with pytest.raises(ServiceError, match="cannot reach Kafka"):
            produce([{"a": 1}], cluster, "in")
    wait_until(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sasl_password": "hunter2"}, "no setting 'sasl_password'.*sasl_plain_password"),
        ({"isolation_level": "read_uncommitted"}, "cannot be changed"),
        ({"linger_ms": "hunter2"}, "without quotes"),
        ({"sasl_plain_password": "hunter2", "security_protocol": "TLS"}, "security_protocol"),
    ],
)
def test_bad_settings_are_refused_without_their_values(settings, message):
    with pytest.raises(ValueError, match=message) as refusal:
        Cluster(config=settings)
    assert "hunter2" not in str(refusal.value)


def test_a_config_file_that_is_not_toml(tmp_path):
    path = tmp_path / "client.properties"
    path.write_text("sasl.password=hunter2")
    with pytest.raises(ValueError, match=r"is not TOML.*line 1") as refusal:
        read_config(path)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "in"}, "given twice"),
        ({"model": "kafka:out"}, "given twice"),
        ({"model": "kafka:"}, "needs the name of a topic"),
        ({"default_label": "ok"}, "needs --labels-topic"),
        ({"start": "yesterday"}, "earliest, latest or a time"),
    ],
)
def test_a_job_that_makes_no_sense(options, message):
    with pytest.raises(ValueError, match=message):
        Job(**{"topic": "in", "output": "out", "model": "model.skde", **options})
