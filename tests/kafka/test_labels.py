"""Labels that come on a topic of their own."""

import pytest

from streamkde import DensityClassifier
from streamkde.kafka import Roles
from tests.kafka.lab import assert_same_model, label_counts, make_rows, trained, without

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


def test_the_waiting_room_is_bounded(lab, learn):
    assert learn(EVENTS[:30], waiting_room=10).status.expired_events == 20
    model = learn(labels=LABELS[:30][::-1], waiting_room=10).model
    assert model.class_counts == label_counts(ROWS[20:30])
    letters = lab.read(lab.dead_letters)
    assert [(letter["topic"], letter["offset"]) for letter in letters] == [
        (lab.labels, offset) for offset in range(10, 20)
    ]
    assert all("found no event" in letter["reason"] for letter in letters)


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


def test_a_backlog_far_longer_than_the_room_is_joined_in_full(lab, learn):
    lab.cluster.settings |= {"max_poll_records": 50, "max_partition_fetch_bytes": 20_000}
    assert learn(EVENTS, LABELS, waiting_room=400).model.class_counts == label_counts(ROWS)
