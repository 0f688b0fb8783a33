"""Kafka only decodes: a record means to the model what it means in Python and in a file."""

import json
import math
import random
import uuid

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import streamkde
from streamkde import DensityClassifier
from streamkde.files import Predictions, Reader
from streamkde.kafka import Roles
from streamkde.replay import replay
from tests.kafka.lab import PATIENCE, Lab, without

NUMBERS = st.integers(-1000, 10**12) | st.floats(-1e6, 1e6)
WORDS = st.text("abcdé日本 ", max_size=6)
LEAVES = st.one_of(
    NUMBERS,
    NUMBERS.map(str),
    WORDS,
    st.lists(WORDS, min_size=4, max_size=9).map(" ".join),
    st.datetimes().map(lambda moment: moment.isoformat()),
    st.dates().map(str),
    st.sampled_from([None, math.nan, True, False, "true", "n/a", " 12.5 ", "007", "unknown"]),
    st.lists(WORDS, max_size=3),
    st.lists(st.floats(-1, 1), min_size=3, max_size=3),
)
NAMES = st.sampled_from("abcd")
FEATURES = st.dictionaries(NAMES, LEAVES | st.dictionaries(NAMES, LEAVES, max_size=2), min_size=1)
RECORD = st.builds(lambda x, y: {**x, "label": y}, FEATURES, st.sampled_from(["x", "y", "z", None]))
FIRST = {"a": 1, "label": "x"}


def in_python(records, **declared):
    model = DensityClassifier(**declared)
    for record in records:
        model.predict_proba_one(x := without(record, "label"))
        if record["label"] is not None:
            model.learn_one(x, record["label"])
    model.pause()
    return model


def answers(model, records):
    return [model.predict_proba_one(without(record, "label")) for record in records]


def predicted(model, source):
    """As `streamkde predict` does it."""
    reader = Reader(source, Roles("label"), features=model.features, classes=model.classes)
    with Predictions() as predictions:
        replay(model, reader, predictions=predictions, learn=False)
        predictions.write(
            str(output := source.with_name("out.jsonl")), reader.labels, model.classes
        )
    return [json.loads(line)["proba"] for line in output.read_text().splitlines()]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=8,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(records=st.lists(RECORD, min_size=30, max_size=60).map(lambda more: [FIRST, *more]))
def test_the_same_records_give_the_same_model_every_way(broker, tmp_path_factory, records):
    expected = in_python(records)
    with Lab(broker.address, tmp_path_factory.mktemp("schema")) as lab:
        source, replayed = lab.folder / "records.jsonl", lab.folder / "replayed.skde"
        source.write_text("".join(json.dumps(record) + "\n" for record in records))
        lab.create(lab.events)
        lab.send(records)
        lab.learn()
        from_file = DensityClassifier()
        replay(from_file, Reader(str(source), Roles("label")))
        from_file.save(replayed)
        for model in (lab.saved(), streamkde.load(replayed)):
            assert (model.features, model.class_counts) == (
                expected.features,
                expected.class_counts,
            )
            assert answers(model, records) == answers(expected, records)

        # A model trained in Python answers alike on Kafka, and one trained on Kafka in a file.
        expected.save(served := lab.folder / "served.skde")
        options = {"model": served, "output": f"{lab.name}-served", "roles": Roles("label")}
        lab.start(lab.server(stop_at_end=True, **options)).result(PATIENCE)
        assert [each["proba"] for each in lab.read(options["output"])] == answers(expected, records)
        assert predicted(lab.saved(), source) == answers(expected, records)


def noisy_number(rng, label):
    return round(rng.gauss(3 * label, 1), 3)


KINDS = {
    "a number as text first": lambda n, rng, y: "1.5" if n == 0 else noisy_number(rng, y),
    "a word first": lambda n, rng, y: "unknown" if n == 0 else noisy_number(rng, y),
    "a number first": lambda n, rng, y: 123 if n == 0 else f"A{y}",
    "a change of type": lambda n, rng, y: noisy_number(rng, y) if n < 200 else f"A{y}",
    "numbers as text": lambda n, rng, y: str(noisy_number(rng, y)),
    "free text": lambda n, rng, y: f"order {n} was {['fine', 'late'][y]} as I said before",
    "lists": lambda n, rng, y: [f"tag{y}", "new"] if n % 20 else [],
    "NaN": lambda n, rng, y: noisy_number(rng, y) if n % 20 else math.nan,
}


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_values_are_learned(lab, kind):
    rng = random.Random(0)
    labels = [rng.randrange(2) for _ in range(1000)]
    lab.create(lab.events)
    lab.send({"value": KINDS[kind](n, rng, y), "label": y} for n, y in enumerate(labels))
    assert lab.learn().model.rows == len(labels)
    hits = [result["prediction"] == y for result, y in zip(lab.read(), labels, strict=True)]
    assert sum(hits[500:]) / 500 > 0.87  # the best possible is 0.91 or more


def test_ever_new_keys_keep_the_model_small(lab):
    lab.create(lab.events)
    sizes = []
    for _ in range(2):
        lab.send({"cart": {uuid.uuid4().hex: 1}, "label": n % 2} for n in range(6000))
        model = lab.learn().model
        sizes.append(model._raw_memory_usage)
    assert model.rows == 12_000
    assert sizes[1] < min(1.2 * sizes[0], 20e6)


def test_declared_kinds_and_an_allow_list(lab):
    rows = [{"size": n, "note": "ok", "zip": n, "other": n, "label": n % 2} for n in range(40)]
    lab.create(lab.events)
    lab.send([*rows, {**rows[0], "size": "large"}])
    declared = ["--numeric", "SIZE", "--text", "note", "--features", "zip"]
    lab.consume(*declared, "--stop-at-end").succeeds()
    assert lab.saved().features == {"size": "number", "note": "text", "zip": "number"}
    (letter,) = lab.read(lab.dead_letters)
    assert "size" in letter["reason"]
