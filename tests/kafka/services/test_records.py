"""What becomes of each kind of record."""

import json
import pickle

import confluent_kafka
import pytest
from river import linear_model, naive_bayes, preprocessing

from streamkde import DensityClassifier
from streamkde.kafka import Roles, ServiceError
from streamkde.kafka.client import Writer
from tests.kafka.lab import PATIENCE, assert_same_model, make_rows, trained, without

ROWS = make_rows(120)
BAD = [
    (b'{"length": 1.0,', "not valid JSON"),
    (b'{"colour": "\xff"}', "not valid JSON"),
    (b"", "not valid JSON"),
    (b'{"a":' * 50_000 + b"1" + b"}" * 50_000, "not valid JSON"),
    (b'{"length": NaN, "label": "\\ud800"}', "not valid JSON"),
    (b"[1, 2]", "not a JSON object"),
    (None, "tombstone"),
    (b'{"note": "' + b"\\u0001" * 160_000 + b'"}', "too large"),
    (b'{"length": Infinity, "label": "new"}', "length"),
    (b"\x00\x00\x00\x00\x01Avro", "give --schema-registry"),
    ({"length": 1.0, "label": ["a"]}, "label"),
    ({"length": 1.0, "label": "a" * 5000}, "label is longer"),
    ({"length": 1.0, "label": 10**300}, "label is longer"),
    (b'{"length": 1.0, "label": -Infinity}', "label is infinite"),
]


@pytest.fixture(autouse=True)
def topic(lab):
    lab.create(lab.events)


def test_each_record_is_predicted_and_then_learned(lab):
    lab.send(ROWS, key=b"customer-7")
    lab.learn()
    model = DensityClassifier()
    for offset, (row, record) in enumerate(zip(ROWS, lab.records(lab.output), strict=True)):
        x = without(row, "label")
        assert record.key == b"customer-7"
        assert json.loads(record.value) == {
            "prediction": model.predict_one(x),
            "proba": model.predict_proba_one(x),
            "topic": lab.events,
            "partition": 0,
            "offset": offset,
        }
        model.learn_one(x, row["label"])


def test_a_prediction_goes_to_the_partition_of_its_key(lab):
    topic = f"{lab.name}-keyed"
    lab.create(topic, partitions=5)
    for number in range(20):
        lab.send(ROWS[:2], topic, key=b"key-%d" % number)
    lab.learn(topic=topic)
    records = lab.records(lab.output)
    assert len(records) == 40
    assert all(record.partition == json.loads(record.value)["partition"] for record in records)


def test_bad_records_become_dead_letters_and_the_stream_goes_on(lab):
    lab.send(ROWS[:60])
    lab.send([value for value, _ in BAD], key=b"bad")
    lab.send(ROWS[60:])
    lab.learn()
    letters = lab.read(lab.dead_letters)
    for letter, (_, reason) in zip(letters, BAD, strict=True):
        assert reason in letter["reason"]
    assert letters[0]["value"] == '{"length": 1.0,'
    assert [letter["offset"] for letter in letters if letter["truncated"]] == [63, 67]
    assert {record.key for record in lab.records(lab.dead_letters)} == {b"bad"}
    assert lab.learn().status.records == 0  # none of them is tried again
    lab.assert_one_result_each()
    assert_same_model(lab.saved(), trained(ROWS))


def test_a_record_larger_than_any_fetch(lab):
    lab.configure(lab.events, max_message_bytes=8_000_000)
    lab.send([b"x" * 3_000_000], key=b"k" * 2_000_000, max_request_size=8_000_000)
    lab.send(ROWS)
    lab.learn()
    assert "too large" in lab.read(lab.dead_letters)[0]["reason"]
    lab.assert_one_result_each()


def test_a_prediction_too_large_to_send_does_not_stop_the_stream(lab):
    lab.send([b'{"ref": [' + b"1e15," * 100_000 + b"1]}", *ROWS])
    assert lab.learn(id_field="ref").model.rows == len(ROWS)
    assert "too large for Kafka" in lab.read(lab.dead_letters)[0]["reason"]


def test_many_classes_make_short_batches(lab, monkeypatch):
    monkeypatch.setattr("streamkde.kafka.services.handler.BATCH_PROBA_BYTES", 100_000)
    monkeypatch.setattr("streamkde.kafka.services.handler.FIRST_BATCH", 50)
    sizes, commit = [], Writer.commit

    def measure_and_commit(writer, messages, *arguments):
        messages = list(messages)
        sizes.append(sum(len(value) for topic, _, _, value, _ in messages if topic == lab.output))
        commit(writer, messages, *arguments)

    monkeypatch.setattr(Writer, "commit", measure_and_commit)
    lab.send([{"size": n % 7, "label": f"Home > Garden > Shelf {n % 50}"} for n in range(500)])
    assert lab.learn().model.rows == 500
    lab.start(lab.server(stop_at_end=True)).result(PATIENCE)
    assert len(lab.read()) == 1000
    assert max(sizes) < 120_000


def test_json_with_a_byte_order_mark(lab):
    for encoding, rows in (("utf-8-sig", ROWS[:60]), ("utf-16", ROWS[60:])):
        lab.send([json.dumps(row).encode(encoding) for row in rows])
    assert_same_model(lab.learn().model, trained(ROWS))


def test_compressed_input(lab):
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        lab.send(ROWS, compression_type=codec)
    assert lab.learn().model.rows == 4 * len(ROWS)


@pytest.mark.parametrize(("first", "later"), [(7, "7"), ("7", 7), (True, "true"), ("1.5", 1.5)])
def test_a_label_that_changes_its_type_stays_one_class(lab, first, later):
    lab.send([{**row, "label": label} for label in (first, later) for row in ROWS[:10]])
    learner = lab.learn()
    assert learner.model.class_counts == {first: 20}
    assert learner.status.accuracy == 19 / 20


def test_unlabelled_records_are_predicted_and_not_learned(lab):
    lab.send([*ROWS, without(ROWS[0], "label"), {**ROWS[1], "label": None}])
    assert_same_model(lab.learn().model, trained(ROWS))
    assert len(lab.read()) == len(ROWS) + 2


def test_record_options_and_nested_objects(lab):
    shop = {"zip": 75001, "size": 3.5}
    lab.send([{"ref": n, "note": "x", "shop": shop, "w": 2, "Label": n == 0} for n in range(3)])
    roles = Roles("label", ignore=("note",), categorical=("shop.zip",), weight="w")
    model = lab.learn(roles=roles, id_field="ref").model
    assert model.features == {"shop.zip": "category", "shop.size": "number"}
    assert model.class_counts == {True: 2, False: 4}
    last = lab.read()[-1]
    assert (last["id"], set(last["proba"]), type(last["prediction"])) == (
        2,
        {"true", "false"},
        bool,
    )


def test_a_prediction_keeps_the_headers(lab):
    headers = [("trace", b"abc"), ("trace", b"def"), ("empty", None)]
    with confluent_kafka.Producer({"bootstrap.servers": lab.address}) as producer:
        for value in (json.dumps(ROWS[0]), json.dumps(ROWS[1]), "not JSON"):
            producer.produce(lab.events, value, headers=headers)
    lab.learn()
    results = lab.records(lab.output) + lab.records(lab.dead_letters)
    assert [record.headers for record in results] == 3 * [[*headers[:2], ("empty", b"")]]


def test_the_likeliest_classes_and_the_novelty(lab):
    far = {**ROWS[0], "length": 40.0, "width": -30.0}
    lab.send([*ROWS, far])
    lab.learn(top=2, novelty=True)
    model = DensityClassifier()
    for row, result in zip([*ROWS, far], lab.read(), strict=True):
        x = without(row, "label")
        ranked = sorted(model.predict_proba_one(x).items(), key=lambda pair: -pair[1])
        assert list(result["proba"].items()) == ranked[:2]
        assert result["novelty"] == model.novelty_one(x)
        model.learn_one(x, row["label"])

    served = lab.server(top=1, novelty=True, output=f"{lab.name}-served", stop_at_end=True)
    lab.start(served).result(PATIENCE)
    first = lab.read(served.job.output)[0]
    assert list(first["proba"]) == [first["prediction"]]
    assert first["novelty"] == lab.saved().novelty_one(without(ROWS[0], "label"))


def test_options_that_a_model_would_pass_over_are_refused_at_the_start(lab):
    pipeline = preprocessing.StandardScaler() | naive_bayes.GaussianNB()
    with pytest.raises(ValueError, match=r"--weight cannot be used: GaussianNB"):
        lab.learner(pipeline, pickle, roles=Roles("label", weight="w"))
    with pytest.raises(ValueError, match="--novelty needs a DensityClassifier"):
        lab.learner(pipeline, pickle, novelty=True)


def test_a_weight_reaches_the_last_step_of_a_pipeline(lab):
    lab.send([{"a": 1.0, "w": 3, "label": "x"}])
    pipeline = preprocessing.StandardScaler() | DensityClassifier()
    model = lab.learn(pipeline, pickle, roles=Roles("label", weight="w")).model
    assert model[-1].class_counts == {"x": 3}


def test_any_river_classifier_with_a_serializer(lab):
    rows = [without(row, "colour") for row in ROWS]
    lab.send(rows[:40])
    lab.learn(naive_bayes.GaussianNB(), pickle)
    lab.send(rows[40:])
    lab.learn_without_saving(first=naive_bayes.GaussianNB(), serializer=pickle)
    model = lab.learn(naive_bayes.GaussianNB(), pickle).model
    x = without(rows[0], "label")
    assert model.predict_proba_one(x) == trained(rows, naive_bayes.GaussianNB()).predict_proba_one(
        x
    )
    lab.assert_one_result_each()
    with pytest.raises(ServiceError, match="saved with a serializer"):
        lab.learn()


@pytest.mark.parametrize("last", [linear_model.LogisticRegression(), DensityClassifier()])
def test_a_pipeline_does_not_half_learn_a_bad_record(lab, last):
    good = [{"a": n % 7, "b": n % 3, "label": n % 3 == 0} for n in range(40)]
    lab.send([{"a": 500, "b": "text", "label": True}, *good, {"a": 900, "b": [], "label": True}])
    pipeline = preprocessing.StandardScaler() | last
    model = lab.learn(pipeline, pickle).model
    assert [letter["offset"] for letter in lab.read(lab.dead_letters)] == [0, 41]
    assert model[0].means == trained(good, pipeline.clone())[0].means
