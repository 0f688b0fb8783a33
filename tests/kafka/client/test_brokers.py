"""Brokers that are old, strict, or have tidied their logs."""

import struct
from pathlib import Path

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.record import MemoryRecords, MemoryRecordsBuilder
from kafka.record.util import calc_crc32c

import streamkde
from streamkde.kafka import Cluster, ServiceError
from streamkde.kafka.client import Partition, Topics
from tests.kafka.lab import assert_same_model, make_rows, trained, wait_until

ROWS = make_rows(60)


def emptied_marker(offset):
    """A control batch of a transaction, without its record, as the log cleaner leaves one."""
    body = struct.pack(">hiqqqhii", 0x30, 0, 0, 0, 7, 0, -1, 0)
    return struct.pack(">qiibI", offset, len(body) + 9, 0, 2, calc_crc32c(body)) + body


def test_an_emptied_transaction_marker_is_passed_over(lab):
    builder = MemoryRecordsBuilder(2, 0, 1000)
    builder.append(0, b"key", b"value")
    builder.close()
    log = emptied_marker(0) + struct.pack(">q", 1) + bytes(builder.buffer())[8:]
    with lab.cluster.consumer() as consumer:
        fetcher = consumer._fetcher
        fetched = fetcher.PartitionRecords(
            0, Partition("t", 0), MemoryRecords(log), isolation_level=fetcher._isolation_level
        )
        assert [(record.offset, record.value) for record in fetched.take()] == [(1, b"value")]


def test_a_broker_that_gives_no_topic_ids(lab):
    lab.create(lab.events)
    current, old = lab.cluster, Cluster(lab.address, {"api_version": (2, 7)})
    with old.admin() as admin:
        assert Topics(admin).require(lab.events).id is None
    for lab.cluster, first in ((old, 0), (old, 20), (current, 40)):
        lab.send(ROWS[first : first + 20])
        lab.learn_without_saving()
    assert_same_model(lab.learn().model, trained(ROWS))


@pytest.mark.parametrize("refused", [1, 2])
def test_a_broker_that_refuses_a_segment_size(lab, monkeypatch, refused):
    sizes = ["state.journal.SEGMENT_BYTES", "client.topics.HOSTED_SEGMENT_BYTES"]
    for name in sizes[:refused]:
        monkeypatch.setattr(f"streamkde.kafka.{name}", 1000)  # too small for any broker
    lab.create(lab.events)
    lab.send(ROWS)
    assert lab.learn().model.rows == len(ROWS)
    settings = lab.settings_of(lab.state)
    assert settings["cleanup.policy"] == "compact"
    assert settings.get("segment.bytes") == (str(50 << 20) if refused == 1 else None)


def test_a_topic_whose_settings_are_hidden_is_not_taken_for_compacted(lab, secure, login):
    lab.create(lab.events)
    lab.create(lab.state)
    topic, user = ResourcePattern(ResourceType.TOPIC, lab.state), f"User:{secure.user}"
    allowed = (ACLOperation.READ, ACLOperation.WRITE)
    with lab.admin() as admin:
        admin.create_acls(
            [ACL(user, "*", each, ACLPermissionType.ALLOW, topic) for each in allowed]
        )
    lab.cluster = Cluster(secure.address, login)
    wait_until(lambda: not lab.settings_of(lab.state, lab.cluster))
    with pytest.raises(ServiceError, match=f"cannot check that '{lab.state}'.*DescribeConfigs"):
        lab.learn()


def test_only_one_package_touches_the_client():
    package = Path(streamkde.__file__).parent
    users = {
        path.parent
        for path in package.rglob("*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if line.strip().startswith(("import kafka", "from kafka"))
    }
    assert users == {package / "kafka" / "client"}
