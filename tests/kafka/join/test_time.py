"""The join goes by the records' times: in backlogs, at expiry, and when nothing comes."""

import json
import time
from collections import Counter
from datetime import timedelta

import pytest

from streamkde.kafka.client import Partition, Reader
from streamkde.kafka.services.ordering import TimeOrder
from tests.kafka.lab import DAY, PATIENCE, label_counts, make_rows, wait_until, without

LONG_AGO = int(1000 * time.time()) - 400 * DAY
ROWS = make_rows(6000)
EVENTS = [{"id": number, **without(row, "label")} for number, row in enumerate(ROWS)]
LABELS = [{"id": number, "label": row["label"]} for number, row in enumerate(ROWS)]
HOUR = DAY // 24


@pytest.fixture
def options(lab):
    lab.create(lab.events, partitions=6)
    lab.create(lab.labels, partitions=2)
    return {"id_field": "id", "labels_topic": lab.labels}


def test_a_skewed_backlog_of_many_weeks_is_joined_in_full(lab, options):
    """Labels trail by 150 events, of the 168 that fit in a week, and gone events' labels lead."""
    gone = [{"id": f"gone-{number}", "label": "a"} for number in range(600)]
    lab.send(gone, lab.labels, at=LONG_AGO)
    skewed = lambda number: 0 if number % 2 else 1 + number % 5  # noqa: E731
    lab.send(EVENTS, at=lambda number: LONG_AGO + number * HOUR, partition=skewed)
    lab.send(LABELS, lab.labels, at=lambda number: LONG_AGO + (number + 150) * HOUR)
    lab.cluster.settings |= {"max_poll_records": 500, "max_partition_fetch_bytes": 20_000}
    status = lab.learn(**options).status

    assert lab.saved().class_counts == label_counts(ROWS)
    assert (status.expired_events, status.dropped_labels) == (0, 600)
    assert "600 labels dropped" in status.line()
    letters = lab.read(lab.dead_letters)
    assert len(letters) == 600
    assert all("found no event within --label-within" in letter["reason"] for letter in letters)


@pytest.mark.parametrize(
    ("bound", "value"), [("ENOUGH_IN_ALL", 100), ("ENOUGH_BYTES_IN_ALL", 7000)]
)
def test_a_backlog_in_many_partitions_is_not_held_in_memory_at_once(lab, monkeypatch, bound, value):
    """Each partition is older than the next, with batches larger than its share of a fetch."""
    monkeypatch.setattr("streamkde.kafka.client.reader.FETCH_BYTES", 20_000)
    monkeypatch.setattr(f"streamkde.kafka.services.ordering.{bound}", value)
    held, add = [], TimeOrder.add

    def add_and_count(order, *arguments):
        add(order, *arguments)
        held.append(sum(map(len, order._held.values())))

    monkeypatch.setattr(TimeOrder, "add", add_and_count)
    lab.create(lab.events, partitions=20)
    lab.send(ROWS, at=lambda n: LONG_AGO + n, partition=lambda n: n // 300, batch_size=2000)
    assert lab.learn().model.class_counts == label_counts(ROWS)
    assert max(held) < len(ROWS) / 5


def test_no_count_or_size_bounds_the_join(lab, options, monkeypatch):
    monkeypatch.setattr("streamkde.kafka.state.shard.MAX_UNSAVED_JOIN_BYTES", 500_000)
    lab.cluster.settings["max_poll_records"] = 100
    lab.send([{**event, "padding": "x" * 1000} for event in EVENTS[:1500]])
    lab.send(LABELS[:1500], lab.labels)
    learner = lab.learn(save_every=600, **options)
    assert learner.model.class_counts == label_counts(ROWS[:1500])
    assert sum(record.key == b"summary" for record in lab.records(f"{lab.group}.join")) > 4


@pytest.mark.parametrize("default", [None, "silent"])
def test_events_expire_by_time(lab, options, default):
    lab.send(EVENTS[:30], at=lambda number: LONG_AGO + number * DAY)
    options |= {"default_label": default}
    status = lab.learn(**options).status
    assert (status.expired_events, status.waiting_events) == (22, 8)

    lab.send(LABELS[:30], lab.labels, at=LONG_AGO + 29 * DAY)
    learner = lab.learn(**options)
    assert learner.status.waiting_labels == 22
    assert learner.model.class_counts == ({"silent": 22} if default else label_counts(ROWS[22:30]))


def test_with_a_default_label_the_class_shares_are_true_at_every_moment(lab, options):
    """A tenth of the events get a label: early, with the event, or an hour later."""
    options |= {"default_label": "ok"}
    for first in (0, 100, 200):
        numbers = range(first, first + 100)
        own = {n: {"label": "fraud"} for n in numbers if n % 30 == 0}
        events = [{**EVENTS[n], **own.get(n, {})} for n in numbers]
        lab.send(events, at=lambda n: LONG_AGO + (first + n) * HOUR)  # noqa: B023
        late = [n for n in numbers if n % 30 in (10, 20)]
        at = [LONG_AGO + (n + (1 if n % 30 == 10 else -1)) * HOUR for n in late]
        lab.send([{"id": n, "label": "fraud"} for n in late], lab.labels, at=at.__getitem__)
        model = lab.learn(**options).model
        ended = range(first + 99 - 7 * 24)
        assert model.class_counts == Counter("ok" if n % 10 else "fraud" for n in ended)


def test_a_jump_of_the_clock_expires_all_in_short_steps(lab, options, monkeypatch):
    monkeypatch.setattr("streamkde.kafka.services.joining.EXPIRIES_PER_STEP", 100)
    lab.send(EVENTS[:1000], at=LONG_AGO)
    lab.learn(**options)
    lab.send(EVENTS[1000:1001])
    lab.learn_without_saving(default_label="silent", **options)
    assert lab.learn(**options).model.class_counts == {"silent": 1000}

    latest = {record.key: record.value for record in lab.records(f"{lab.group}.join")}
    assert sum(len(value or b"") for value in latest.values()) < 1000  # the rest are tombstones


def test_events_expire_although_nothing_more_comes(lab, options):
    lab.send(EVENTS[:10])
    learner = lab.learner(label_within=timedelta(seconds=1), default_label=False, **options)
    lab.start(learner)
    wait_until(lambda: learner.status.default_labels == 10)
    assert learner.model.class_counts == {False: 10}
    assert "10 learned (10 by default)" in learner.status.line()


def test_a_label_in_an_open_transaction_is_waited_for(lab, options):
    lab.send(EVENTS[:2], at=LONG_AGO)
    with lab.producer(transactional_id=lab.name) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        label = json.dumps(LABELS[0]).encode()
        producer.send(lab.labels, label, timestamp_ms=LONG_AGO + DAY).get(PATIENCE)
        lab.send(EVENTS[2:3], at=LONG_AGO + 8 * DAY)
        learner = lab.learner(default_label="silent", **options)
        lab.start(learner)
        wait_until(lambda: learner.status.records == 3)  # events are answered meanwhile
        producer.commit_transaction()
    wait_until(lambda: learner.status.learned == 2)
    assert learner.model.class_counts == {ROWS[0]["label"]: 1, "silent": 1}


def test_labels_on_a_slow_broker_are_waited_for(lab, options, monkeypatch):
    """Events run past the first one's time before the learner hears that labels have come."""
    slow, hold = [Partition(lab.labels, number) for number in range(2)], Reader.hold
    monkeypatch.setattr(Reader, "hold", lambda reader, full: hold(reader, [*full, *slow]))
    monkeypatch.setattr("streamkde.kafka.services.service.CHECK_SECONDS", 3600)
    learner = lab.learner(label_within=timedelta(seconds=1), default_label="silent", **options)
    learner._finish = lambda: None
    running = lab.start(learner)
    lab.send(EVENTS[:1], at=LONG_AGO)
    wait_until(lambda: learner.status.records == 1)

    now = int(1000 * time.time())
    lab.send(EVENTS[1:2], at=now)
    lab.send(LABELS[1:2], lab.labels, at=now + 100)
    time.sleep(1.1)
    lab.send(EVENTS[2:3])
    wait_until(lambda: learner.status.records == 3)
    slow.clear()
    monkeypatch.setattr("streamkde.kafka.services.service.CHECK_SECONDS", 0.1)
    wait_until(lambda: learner.status.learned == 3)
    learner.stop()
    running.result(PATIENCE)
    expected = {"silent": 2, ROWS[1]["label"]: 1}
    assert learner.model.class_counts == expected
    assert lab.learn(**options).model.class_counts == expected  # and so does the journal


def test_a_time_far_in_the_future_expires_nothing(lab, options):
    lab.configure(lab.events, message_timestamp_after_max_ms=2**62)
    lab.send(EVENTS[:10], at=lambda number: 1000 * LONG_AGO if number == 5 else LONG_AGO)
    lab.send(LABELS[:10], lab.labels, at=LONG_AGO + DAY)
    assert lab.learn(**options).model.rows == 10
