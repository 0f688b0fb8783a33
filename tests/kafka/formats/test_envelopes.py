"""Rows in the envelopes of Kafka Connect and Debezium."""

import json
from types import SimpleNamespace

import pytest

from streamkde import DensityClassifier
from streamkde.kafka import ServiceError
from streamkde.kafka.formats import Decoder
from tests.kafka.lab import make_rows, without

ROWS = make_rows(40)
SOURCE = {"connector": "postgresql", "table": "payments"}


def change(op, before=None, after=None):
    return {"before": before, "after": after, "source": SOURCE, "op": op, "ts_ms": 1}


def with_schema(payload, *fields):
    return {"schema": {"type": "struct", "fields": list(fields)}, "payload": payload}


def decode(value):
    return Decoder().fields(SimpleNamespace(value=json.dumps(value).encode(), key=None, headers=()))


def test_connects_times_and_decimals_are_spelled_out():
    data = "org.apache.kafka.connect.data."
    columns = [
        {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "at", "type": "int64", "name": f"{data}Timestamp"},
        {"field": "sum", "type": "bytes", "name": f"{data}Decimal", "parameters": {"scale": "2"}},
        {"field": "any", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
    ]
    row = {"day": 1, "at": 1500, "sum": "BOI=", "any": {"scale": 1, "value": "/w=="}, "n": 5}
    after = {"field": "after", "type": "struct", "fields": columns}
    assert decode(with_schema(change("c", after=row), after)) == {
        "day": "1970-01-02T00:00:00+00:00",
        "at": "1970-01-01T00:00:01.500000+00:00",
        "sum": 12.5,
        "any": -0.1,
        "n": 5,
    }


@pytest.mark.parametrize(
    "record",
    [
        {"op": "u", "before": 3, "after": 4, "label": "a"},
        {"op": "d", "source": "web", "label": "a"},
        {"op": "c", "before": {"n": 1}, "after": {"n": 2}, "label": "a"},
        {"schema": "v2", "payload": {"size": 1}},
        {"payload": "text", "label": "a"},
    ],
)
def test_an_ordinary_record_with_such_names_stays_whole(record):
    assert decode(record) == record


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"schema": {"type": "string"}, "payload": json.dumps(ROWS[0])}, "is not an object"),
        (change("INSERT", after=ROWS[0]), "'INSERT' is none of Debezium's"),
        ({**ROWS[0], "__op": "I"}, "'I' is none of Debezium's"),
        (change("c"), "has no row"),
    ],
)
def test_envelopes_that_cannot_be_opened_do_not_pass_for_deletes(lab, record, reason):
    lab.create(lab.events)
    lab.send([record] * 50)
    with pytest.raises(ServiceError, match=reason):
        lab.learn()
    assert lab.records(lab.dead_letters) == []


def test_a_decimal_out_of_range_is_a_dead_letter_before_any_label_has_come(lab):
    column = {"field": "sum", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}
    lab.create(lab.events)
    lab.send([with_schema({"sum": {"scale": -(10**9), "value": "AQ=="}}, column)])
    assert lab.learn().status.dead_letters == 1


def test_only_new_rows_and_first_labels_are_learned(lab):
    unlabelled = {**ROWS[0], "label": None}
    settled = {**ROWS[0], "width": 99.0}
    lab.create(lab.events)
    lab.send([change("r", after=ROWS[1]), with_schema(change("c", after=ROWS[2]))])
    lab.send([with_schema(ROWS[3]), {**ROWS[4], "__op": "c", "__deleted": "false"}])
    lab.send([change("c", after=unlabelled), change("u", unlabelled, settled)])
    updates = [change("u", ROWS[1], ROWS[5]), change("u", None, ROWS[6]), {**ROWS[7], "__op": "u"}]
    deletes = [change("d", ROWS[1]), change("t"), {**ROWS[2], "__deleted": "true"}]
    lab.send(updates + deletes * 100)
    model = lab.learn().model

    expected = DensityClassifier()
    for row in [*ROWS[1:5], ROWS[0]]:
        expected.learn_one(without(row, "label"), row["label"])
    assert model.class_counts == expected.class_counts
    assert set(model.features) == {"length", "width", "colour"}
    assert model.log_density_one({"width": 0.0}) == expected.log_density_one({"width": 0.0})
    assert len(lab.read()) == 9
    lab.assert_one_result_each()


def test_changes_of_two_tables_are_joined(lab):
    lab.create(lab.events)
    lab.create(lab.labels)
    events = [{"id": number, **without(row, "label")} for number, row in enumerate(ROWS[:3])]
    lab.send([change("c", after=event) for event in events])
    lab.send([change("u", None, events[0]), change("u", None, {**events[1], "label": "own"})])
    labels = [change("c", after={"id": 0, "label": "a"}), change("d", {"id": 2, "label": "gone"})]
    lab.send([*labels, change("u", None, {"id": 0, "label": "second"})], lab.labels)
    learner = lab.learn(id_field="id", labels_topic=lab.labels)
    assert learner.model.class_counts == {"own": 1, "a": 1}
    assert learner.status.waiting_events == 1
