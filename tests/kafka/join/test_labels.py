"""Labels that come on a topic of their own."""

import random
import shutil
import time

import pytest

from streamkde import DensityClassifier
from streamkde.kafka import Roles, ServiceError
from tests.kafka.lab import (
    DAY,
    PATIENCE,
    assert_same_model,
    label_counts,
    make_rows,
    trained,
    wait_until,
    without,
)

LONG_AGO = int(1000 * time.time()) - 100 * DAY
ROWS = make_rows(3000)
EVENTS = [{"id": number, **without(row, "label")} for number, row in enumerate(ROWS)]
LABELS = [{"id": str(number), "label": row["label"]} for number, row in enumerate(ROWS)]


@pytest.fixture
def learn(lab):
    lab.create(lab.events)
    lab.create(lab.labels)

    def send_and_learn(events=(), labels=(), **options):
        lab.send(events)
        lab.send(labels, lab.labels)
        return lab.learn(id_field="id", labels_topic=lab.labels, **options)

    return send_and_learn


def test_events_wait_through_a_restart_for_their_labels(lab, learn):
    assert learn(EVENTS[:200]).model.rows == 0
    assert_same_model(learn(labels=LABELS[:200]).model, trained(ROWS[:200]))
    assert [result["id"] for result in lab.read()] == [*range(200)]


def test_an_early_label_is_learned_after_its_event_is_predicted(lab, learn):
    learn(labels=LABELS[:200])
    assert_same_model(learn(EVENTS[:200]).model, trained(ROWS[:200]))
    assert lab.read()[0]["prediction"] is None


def test_accuracy_is_that_of_the_prediction_made_at_the_time(lab, learn):
    trained(ROWS[1000:1500], DensityClassifier()).save(lab.model)
    learn(EVENTS[:200])
    hits = [r["prediction"] == row["label"] for r, row in zip(lab.read(), ROWS, strict=False)]
    assert learn(labels=LABELS[:200]).status.accuracy == sum(hits) / 200


def test_an_event_takes_its_first_label(lab, learn):
    learn([EVENTS[0], {**EVENTS[2], "label": "own"}])
    labels = [{"id": number, "label": name} for name in ("first", "second") for number in (0, 1)]
    learn(labels=[*labels, {"id": 2, "label": "second"}])
    assert learn([EVENTS[1]]).model.class_counts == {"own": 1, "first": 2}
    letters = lab.read(lab.dead_letters)
    assert [letter["offset"] for letter in letters] == [2, 3, 4]
    assert all("already has a label" in letter["reason"] for letter in letters)


def end_all_waits(lab):
    lab.send([{**EVENTS[0], "id": "much later"}], at=LONG_AGO + 50 * DAY)


def test_a_default_label_is_one_class_with_the_same_label_in_quotes(lab, learn):
    lab.send(EVENTS[:3], at=LONG_AGO)
    lab.send([{"id": 0, "label": "0"}, {"id": 1, "label": "1"}], lab.labels, at=LONG_AGO + DAY)
    end_all_waits(lab)
    assert learn(default_label=0).model.class_counts == {"0": 2, "1": 1}


def test_an_event_that_is_delivered_again_does_not_get_the_default_beside_its_label(lab, learn):
    reused_id = {**EVENTS[2], "id": 1}
    lab.send(EVENTS[:2], at=LONG_AGO)
    lab.send([{"id": number, "label": "fraud"} for number in (0, 1)], lab.labels, at=LONG_AGO + 1)
    lab.send([EVENTS[0], reused_id], at=LONG_AGO + 2)
    end_all_waits(lab)
    assert learn(default_label="ok").model.class_counts == {"fraud": 2, "ok": 1}
    lab.assert_one_result_each()


def test_records_that_cannot_be_joined(lab, learn):
    learn([without(EVENTS[0], "id")], [{"label": "a"}, {"id": 1}, {"id": [1], "label": "a"}])
    reasons = sorted(letter["reason"] for letter in lab.read(lab.dead_letters))
    assert reasons == [
        "the label record has no 'label'",
        *["the record has no text or number as its 'id'"] * 3,
    ]


def test_the_weight_may_come_with_either_record(learn):
    events = [{**EVENTS[0], "w": 2}, EVENTS[1]]
    labels = [{"id": 0, "label": "a"}, {"id": 1, "label": "b", "w": 3}]
    learner = learn(events, labels, roles=Roles("label", weight="w"))
    assert learner.model.class_counts == {"a": 2, "b": 3}


def test_recovery_gives_the_same_model_and_predictions(lab):
    """Two jobs read the same records. One crashes three times, and once loses its disk."""
    lab.create(lab.events, partitions=2)
    lab.create(lab.labels, partitions=2)
    options = {"id_field": "id", "labels_topic": lab.labels, "default_label": "silent"}
    steady = lab.learner(output=f"{lab.name}-steady", model=lab.folder / "steady.skde", **options)
    spacing = DAY // 20
    for first in range(0, 450, 150):
        at = lambda number: LONG_AGO + spacing * (first + number)  # noqa: B023, E731
        lab.send(EVENTS[first : first + 150], at=at, partition=lambda number: number % 2)
        labels = LABELS[max(first - 40, 0) : first + 110 : 2]
        lab.send(labels, lab.labels, at=lambda number: at(2 * number) + 1)  # noqa: B023
        crashed = lab.learn_without_saving(**options)
        if first == 150:
            lab.model.unlink()
            shutil.rmtree(f"{lab.model}.join")
    running = lab.start(steady)
    wait_until(lambda: steady.status.records == len(lab.sent))
    steady.stop()
    running.result(PATIENCE)

    def answers(topic):
        return sorted(lab.read(topic), key=lambda result: result["id"])

    assert crashed.model.class_counts["silent"] > 100
    assert answers(lab.output) == answers(steady.job.output)
    assert_same_model(lab.learn(**options).model, steady.model)


def test_a_save_holds_neither_the_join_nor_what_an_earlier_save_wrote(lab, learn):
    def changelog_bytes():
        return sum(len(record.value or b"") for record in lab.records(f"{lab.group}.join"))

    learn(EVENTS[:1])
    small = lab.model.stat().st_size
    learn(EVENTS[1:-1])
    written = changelog_bytes()
    assert learn(EVENTS[-1:]).status.waiting_events == len(EVENTS)
    assert lab.model.stat().st_size < small + 100
    assert changelog_bytes() < 1.02 * written


def test_a_damaged_store_is_made_anew(lab, learn):
    learn(EVENTS[:50])
    (store,) = lab.folder.glob("model.skde.join/*.sqlite")
    assert store.stat().st_mode & 0o077 == 0
    store.write_bytes(b"damaged" * 1000)
    assert learn(labels=LABELS[:50]).model.rows == 50


def test_damage_deep_in_the_store_stops_only_one_start(lab, learn):
    learn(EVENTS)
    (store,) = lab.folder.glob("model.skde.join/*.sqlite")
    with store.open("r+b") as file:
        file.seek(store.stat().st_size // 2)
        file.write(b"damaged" * 2000)
    with pytest.raises(ServiceError, match=r"malformed.*the next start makes it anew"):
        learn(labels=LABELS)
    assert learn().model.class_counts == label_counts(ROWS)


def test_an_id_too_long_to_save_is_a_dead_letter(lab, learn):
    lab.send([{"label": "a"}], lab.labels, key=random.Random(0).randbytes(524_200))
    assert lab.learn(labels_topic=lab.labels).status.dropped_labels == 1
    assert "the id to join on is longer" in lab.read(lab.dead_letters)[0]["reason"]


def test_a_lost_changelog_is_not_passed_over_in_silence(lab, learn):
    learn(EVENTS[:50])
    lab.delete(f"{lab.group}.join")
    with pytest.raises(ServiceError, match=r"does not hold the events that wait.*--force"):
        learn()
    assert learn(labels=LABELS[:50], force=True).status.waiting_labels == 50


def test_without_an_id_the_message_key_joins(lab, learn):
    lab.send([without(event, "id") for event in EVENTS[:50]], key=lambda n: b"order-%d" % n)
    wrapped = lambda n: b'{"schema": null, "payload": {"order": "order-%d"}}' % n  # noqa: E731
    lab.send([without(label, "id") for label in LABELS[:50]], lab.labels, key=wrapped)
    lab.send([without(EVENTS[0], "id")])
    assert lab.learn(labels_topic=lab.labels).model.class_counts == label_counts(ROWS[:50])
    (letter,) = lab.read(lab.dead_letters)
    assert "has no key to join on" in letter["reason"]
