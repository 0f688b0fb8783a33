"""What a learner finds when it starts, and what it says when the promise cannot be kept."""

import logging
import time

import pytest
from kafka import TopicPartition

from streamkde import archive
from streamkde.kafka import Roles, ServiceError
from tests.kafka.lab import (
    PATIENCE,
    SHORT_LEASE,
    assert_same_model,
    label_counts,
    make_rows,
    trained,
    wait_until,
)
from tools.broker import Broker

ROWS = make_rows(300)


@pytest.fixture
def started(lab):
    """A learner has handled and saved the first hundred rows."""
    lab.create(lab.events)
    lab.send(ROWS[:100])
    lab.learn()
    return lab


def assert_needs_force(lab, problem, **options):
    with pytest.raises(ServiceError, match=f"{problem}.*--force"):
        lab.learn(**options)
    lab.learn(force=True, **options)
    return lab.learn(**options).model  # once is enough


def test_rows_after_the_last_save_are_relearned_but_not_answered_again(started):
    started.send(ROWS[100:200])
    started.learn_without_saving()
    started.send(ROWS[200:])
    started.learn()
    started.assert_one_result_each()
    assert_same_model(started.saved(), trained(ROWS))


def test_relearning_follows_the_options_of_its_time(started):
    started.send(ROWS[100:])
    started.learn_without_saving()
    assert_same_model(started.learn(roles=Roles("label", ignore=("width",))).model, trained(ROWS))


def test_a_model_from_replay_is_a_warm_start(lab):
    trained(ROWS[:100]).save(lab.model)
    lab.create(lab.events)
    warm_start = lab.model.read_bytes()
    lab.send(ROWS[100:200])
    lab.learn()
    lab.model.write_bytes(warm_start)  # as when each new pod gets it from its image
    lab.send(ROWS[200:])
    assert_same_model(lab.learn().model, trained(ROWS))


def test_empty_topics_do_not_hold_up_the_start(lab):
    lab.create(lab.events)
    lab.create(lab.state, cleanup_policy="compact")
    assert lab.learn().status.records == 0
    assert lab.saved().rows == 0


def test_markers_and_aborted_records_in_the_input(started):
    with started.producer(transactional_id=started.name) as producer:
        producer.init_transactions()
        for end in (producer.commit_transaction, producer.abort_transaction) * 2:
            producer.begin_transaction()
            producer.send(started.events, b'{"length": 1.0, "label": "new"}').get(PATIENCE)
            end()
    wait_until(lambda: len(started.records(started.events, "read_uncommitted")) == 104)
    started.learn_without_saving()
    assert started.learn().model.class_counts["new"] == 2
    assert len(started.read()) == 102


def test_a_transaction_left_open_does_not_block_the_next_start(started):
    name = f"{started.group}/all"
    with started.producer(transactional_id=name, transaction_timeout_ms=600_000) as killed:
        killed.init_transactions()
        killed.begin_transaction()
        killed.send(started.output, b"{}").get(PATIENCE)
        killed.send(started.state, b"the killed learner", b"all/owner").get(PATIENCE)
        started.cluster.settings |= SHORT_LEASE
        started.send(ROWS[100:])
        started.learn()
    started.assert_one_result_each()


def test_retention_of_what_was_handled_does_no_harm(started):
    started.expire(started.events, before=100)
    started.send(ROWS[100:])
    assert_same_model(started.learn().model, trained(ROWS))


def test_retention_passes_the_stored_offset(started):
    started.send(ROWS[100:])
    started.expire(started.events, before=150)
    model = assert_needs_force(started, "retention has deleted offsets 100 to 149")
    assert_same_model(model, trained(ROWS[:100] + ROWS[150:]))


def test_deleted_records_that_the_save_lacks_are_reported_and_passed_over(started, caplog):
    started.send(ROWS[100:])
    started.learn_without_saving()
    started.expire(started.events, before=150)
    learner = started.learn()
    assert f"goes on without 50 records of {started.events}/0" in caplog.text
    assert learner.status.lost_records == 50
    assert_same_model(learner.model, trained(ROWS[:100] + ROWS[150:]))
    started.assert_one_result_each()


def test_compaction_after_a_crash(lab):
    lab.create(lab.events, cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0)
    lab.send(ROWS[:100], key=lambda number: b"%d" % number)
    lab.learn_without_saving()
    lab.send(ROWS[100:140], key=lambda number: b"%d" % number)
    lab.send(ROWS[140:141], key=b"closes the segment", at=int(1000 * time.time()) + 1000)
    wait_until(lambda: len(lab.records(lab.events)) == 101)
    learner = lab.learn()
    assert learner.status.lost_records == 40
    assert_same_model(learner.model, trained(ROWS[40:141]))


def test_a_recreated_topic(started):
    started.delete(started.events)
    started.create(started.events)
    started.send(ROWS[100:])
    assert_same_model(assert_needs_force(started, "was recreated"), trained(ROWS))


def test_a_topic_deleted_under_a_running_learner(started):
    learner = started.learner()
    running = started.start(learner)
    wait_until(lambda: learner.status.running)
    started.delete(started.events)
    with pytest.raises(ServiceError, match="does not exist"):
        running.result(PATIENCE)


def test_a_learner_without_its_file_recovers_from_kafka(started):
    started.send(ROWS[100:200])
    started.learn_without_saving()
    started.model.unlink()
    started.send(ROWS[200:])
    started.learn()
    assert_same_model(started.saved(), trained(ROWS))
    started.assert_one_result_each()


def test_a_learner_without_its_model_topic_recovers_from_the_file(started):
    started.delete(started.saves)
    started.send(ROWS[100:])
    assert_same_model(started.learn().model, trained(ROWS))


def test_a_model_that_is_nowhere(started):
    started.model.unlink()
    started.delete(started.saves)
    started.send(ROWS[100:])
    assert_same_model(assert_needs_force(started, "is missing"), trained(ROWS[100:]))
    started.assert_one_result_each()


def test_a_model_that_is_not_the_journals(started):
    trained(ROWS[200:]).save(started.model)
    assert_same_model(assert_needs_force(started, "not the one"), trained(ROWS[200:]))
    started.assert_one_result_each()


def test_a_late_write_of_a_displaced_learner_is_mended(started):
    stale = started.model.read_bytes()
    started.send(ROWS[100:])
    started.start(started.learner(save_every=0))
    wait_until(lambda: started.saved().rows == 300)
    archive.write(started.model, stale)
    wait_until(lambda: started.saved().rows == 300)
    assert_same_model(started.saved(), trained(ROWS))


def test_a_damaged_model_is_never_overwritten(started):
    damaged = started.model.read_bytes()[:-10]
    started.model.write_bytes(damaged)
    with pytest.raises(ServiceError, match="cannot load the model"):
        started.learn(force=True)
    assert started.model.read_bytes() == damaged


@pytest.mark.parametrize("how", ["deleted", "emptied"])
def test_a_lost_state_topic(started, how):
    if how == "deleted":
        started.delete(started.state)
    else:
        started.configure(started.state, cleanup_policy="delete")
        started.expire(started.state, before=-1)
        started.configure(started.state, cleanup_policy="compact")
    started.send(ROWS[100:])
    assert_same_model(assert_needs_force(started, "state topic has been emptied"), trained(ROWS))
    started.assert_one_result_each()


def test_the_journal_reuses_its_keys(started, monkeypatch):
    monkeypatch.setattr("streamkde.kafka.state.journal.SLOTS", 8)
    monkeypatch.setattr("streamkde.kafka.state.shard.MAX_UNSAVED_STEPS", 3)
    started.cluster.settings["max_poll_records"] = 5
    old = started.model.read_bytes()
    started.send(ROWS[100:200])
    started.learn()
    started.send(ROWS[200:210])
    started.learn_without_saving()
    assert_same_model(started.learn().model, trained(ROWS[:210]))
    assert len({record.key for record in started.records(started.state)}) <= 8 + 3

    started.model.write_bytes(old)
    started.delete(started.saves)
    with pytest.raises(ServiceError, match="out of date"):
        started.learn()


def test_a_refused_prediction_is_never_committed_as_done(lab):
    lab.create(lab.events)
    lab.create(lab.output, max_message_bytes=100)
    lab.send(ROWS[:5])
    with pytest.raises(ServiceError, match="MessageSizeTooLarge"):
        lab.learn()
    lab.configure(lab.output, max_message_bytes=1_000_000)
    assert_same_model(lab.learn().model, trained(ROWS[:5]))
    lab.assert_one_result_each()


def test_a_batch_that_is_too_large_is_split_and_no_part_fails_unseen(lab):
    lab.create(lab.events)
    lab.create(lab.output, max_message_bytes=5000)
    lab.send(ROWS[:200])
    lab.learn()
    lab.assert_one_result_each()
    lab.send(ROWS[200:], key=lambda number: b"k" * 6000 if number == 70 else None)
    with pytest.raises(ServiceError, match="MessageSizeTooLarge"):
        lab.learn()
    assert len(lab.read()) == 200


def test_new_partitions_are_taken_up(started):
    learner = started.learner()
    started.start(learner)
    wait_until(lambda: learner.status.running)
    with started.admin() as admin:
        admin.create_partitions({started.events: 3})
        wait_until(lambda: len(admin.describe_topics([started.events])[0]["partitions"]) == 3)
    started.send(ROWS[100:])
    assert {partition for _, partition, _ in started.sent} == {0, 1, 2}
    started.assert_one_result_each()


def test_a_change_of_leader(started, broker):
    learner = started.learner()
    running = started.start(learner)
    topics = [started.events, started.output, started.state]

    def move_to(node):
        with started.admin() as admin:
            wait_until(
                lambda: node in [b["broker_id"] for b in admin.describe_cluster()["brokers"]]
            )
            admin.alter_partition_reassignments({TopicPartition(t, 0): [node] for t in topics})
            described = lambda: admin.describe_topics(topics)  # noqa: E731
            wait_until(
                lambda: all(t["partitions"][0]["replica_nodes"] == [node] for t in described())
            )

    with Broker(join=broker) as second:
        with started.feeding(((started.events, row) for row in ROWS * 300), rate=200) as fed:
            for node in (2, 1):
                move_to(node)
                started.wait_for_results(100 + len(fed) + 1)
        second.stop()
    started.assert_one_result_each()
    learner.stop()
    running.result(PATIENCE)
    # Losing a broker can make it start over. If stopped just then, it leaves its save to the next.
    started.cluster.settings |= SHORT_LEASE
    assert_same_model(started.learn().model, trained(ROWS[:100] + fed))
    started.assert_one_result_each()


def test_an_outage_is_reported_and_outlasted(started, broker, caplog):
    caplog.set_level(logging.INFO, "streamkde")
    started.cluster.settings |= {"request_timeout_ms": 3000, "bootstrap_timeout_ms": 2000}
    started.cluster.settings |= {"max_block_ms": 3000, **SHORT_LEASE}
    learner, server = started.learner(), started.server(output=f"{started.name}-served")
    for service in (learner, server):
        started.start(service)
    wait_until(lambda: learner.status.running and server.status.records == 100)
    broker.stop()
    try:
        wait_until(lambda: "cannot reach Kafka" in caplog.text)
        wait_until(lambda: not learner.status.running and not server.status.running)
    finally:
        broker.start()
    started.send(ROWS[100:])
    started.assert_one_result_each()
    wait_until(lambda: len(started.read(server.job.output)) >= 300)
    assert sorted(result["offset"] for result in started.read(server.job.output)) == [*range(300)]
    assert learner.model.class_counts == label_counts(ROWS)
