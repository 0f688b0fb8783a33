"""A replay against plain loops over the rows, scored by scikit-learn and river."""

import csv
import json
from collections import Counter
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from streamkde import DensityClassifier
from streamkde.files import Reader
from streamkde.files.predictions import Predictions
from streamkde.records import Roles
from streamkde.replay import replay

ROLES = Roles("label", weight="w")
DECISIONS = {
    "loss": {("a", "late"): 4.0},
    "reject_cost": 0.35,
    "priors": {"a": 0.4, "b": 0.4, "late": 0.2},
}


def awkward_records():
    """Gaps, rows without labels, zero weights, and a class and a column that come late."""
    random = np.random.default_rng(0)
    for row in range(700):
        center = int(random.integers(3 if row > 300 else 2))
        record = {
            "x": round(random.normal(center), 4),
            "count": int(random.poisson(2 + center)) + (0.5 if row > 500 else 0),
            "town": str(random.choice(["Lyon", "Oslo", "Kyiv"][: center + 1])),
            "new": round(random.normal(center), 4) if row > 400 else None,
            "w": float(random.choice([0, 1, 1, 1, 2.5])),
            "label": ["a", "b", "late"][center],
        }
        yield {name: None if random.random() < 0.1 else value for name, value in record.items()}


RECORDS = list(awkward_records())


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "stream.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, RECORDS[0])
        writer.writeheader()
        writer.writerows(RECORDS)
    return path


def row_loop(model, delay):
    """Yield each row's label, answer and probabilities, and the labels learned before it."""
    examples, learned = [ROLES.select(record) for record in RECORDS], []
    for row in range(len(examples) + delay):
        if row < len(examples):
            x, y, _ = examples[row]
            proba = model.predict_proba_one(x)
            yield y, model.decide(proba), proba, list(learned)
        if row >= delay and examples[row - delay].y is not None:
            model.learn_one(*examples[row - delay])
            learned.append(examples[row - delay].y)


def log_loss(probabilities):
    return -np.log(np.maximum(probabilities, 1e-15)).mean()


def use_small_blocks(monkeypatch):
    monkeypatch.setattr("streamkde.files.formats.delimited.BLOCK", 900)
    monkeypatch.setattr("streamkde.files.formats.delimited.BLOCK_PER_COLUMN", 1)
    monkeypatch.setattr("streamkde.files.formats.lines.READ", 100)
    monkeypatch.setattr("streamkde.replay.schedule.MOST_ROWS", 17)


@pytest.mark.parametrize("small_blocks", [False, True])
@pytest.mark.parametrize(("delay", "options"), [(0, {}), (1, {}), (50, DECISIONS), (0, DECISIONS)])
def test_a_replay_equals_the_row_loop(path, tmp_path, monkeypatch, delay, options, small_blocks):
    if small_blocks:
        use_small_blocks(monkeypatch)
    model, twin = DensityClassifier(**options), DensityClassifier(**options)
    expected = list(row_loop(twin, delay))
    reader = Reader(path, ROLES)
    with Predictions() as kept:
        summary = replay(model, reader, delay=delay, predictions=kept).summary()
        kept.write(str(tmp_path / "out.jsonl"), reader.labels, model.classes)

    written = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    for record, (label, answer, proba, _) in zip(written, expected, strict=True):
        assert (record["label"], record["prediction"]) == (label, answer)
        assert record["proba"] == pytest.approx(dict.fromkeys(twin.classes, 0) | proba, abs=1e-12)
    assert model.class_counts == twin.class_counts

    scored = [row for row in expected if row[0] is not None and row[1] is not None]
    labels, answers = zip(*(row[:2] for row in scored if row[1] != "unsure"), strict=True)
    loss = options.get("loss", {})
    costs = [0.35 if a == "unsure" else loss.get((a, y), a != y) for y, a, *_ in scored]
    assert summary["rows"] == len(RECORDS)
    assert summary["unlabelled"] == sum(record["label"] is None for record in RECORDS)
    assert summary["accuracy"] == pytest.approx(accuracy_score(labels, answers))
    assert summary["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, answers))
    assert summary["log_loss"] == pytest.approx(log_loss([p.get(y, 0) for y, _, p, _ in scored]))
    assert summary["coverage"] == pytest.approx(len(labels) / len(scored))
    assert summary["mean_cost"] == pytest.approx(np.mean(costs))


def first_to_lead(labels):
    counts, leader = Counter(), labels[0]
    for label in labels:
        counts[label] += 1
        leader = label if counts[label] > counts[leader] else leader
    return leader


@pytest.mark.parametrize("delay", [0, 30])
def test_baselines_know_only_the_labels_that_have_arrived(path, monkeypatch, delay):
    use_small_blocks(monkeypatch)
    result = replay(DensityClassifier(), Reader(path, ROLES), delay=delay)
    majority, previous = result.summary()["baselines"].values()
    rows = [(y, seen) for y, _, _, seen in row_loop(DensityClassifier(), delay) if y and seen]
    assert previous["accuracy"] == pytest.approx(np.mean([y == seen[-1] for y, seen in rows]))
    assert majority["accuracy"] == pytest.approx(np.mean([y == first_to_lead(s) for y, s in rows]))
    assert majority["log_loss"] == pytest.approx(log_loss([s.count(y) / len(s) for y, s in rows]))


def rounded(summary):
    return json.loads(json.dumps(summary), parse_float=lambda text: round(float(text), 12))


def test_block_boundaries_change_no_figure(path, monkeypatch):
    def figures():
        result = replay(DensityClassifier(**DECISIONS), Reader(path, ROLES), delay=5)
        summary = {
            k: v for k, v in result.summary().items() if "second" not in k and k != "model_bytes"
        }
        return summary, result.scores["streamkde"].log_loss_curve(50)

    summary, curve = figures()
    use_small_blocks(monkeypatch)
    again, curve_again = figures()
    assert rounded(again) == rounded(summary)
    np.testing.assert_array_equal(curve_again, curve)


def test_curves_and_calibration_follow_the_rows(path):
    result = replay(DensityClassifier(), Reader(path, ROLES))
    rows = list(row_loop(DensityClassifier(), 0))
    for end, accuracy in zip(*result.scores["streamkde"].accuracy_curve(100), strict=True):
        if hits := [y == answer for y, answer, *_ in rows[max(end - 100, 0) : end] if y and answer]:
            assert accuracy == pytest.approx(np.mean(hits))
    gaps = Counter()
    for y, answer, proba, _ in (row for row in rows if row[0] and row[1]):
        gaps[min(int(proba[answer] * 10), 9)] += proba[answer] - (y == answer)
    expected = sum(map(abs, gaps.values())) / result.summary()["scored"]
    assert result.calibration.error == pytest.approx(expected)


def test_a_delay_longer_than_the_stream_scores_nothing_and_learns_everything(path):
    result = replay(DensityClassifier(), Reader(path, Roles("label")), delay=10_000)
    assert result.summary()["accuracy"] is None
    assert result.model.class_counts == Counter(r["label"] for r in RECORDS if r["label"])


FIELDS = {
    "n": st.one_of(st.integers(-5, 5), st.floats(-9, 9), st.sampled_from(["2.5", "n/a", "many"])),
    "when": st.datetimes(datetime(2020, 1, 1), datetime(2021, 1, 1)).map(datetime.isoformat),
    "note": st.sampled_from([" a ", "1,5", "01234", "a long remark, in several words", True]),
    "tags": st.lists(st.sampled_from("xyz"), max_size=3),
    "seen": st.dictionaries(st.text("abc", min_size=1, max_size=3), st.integers(0, 3), max_size=3),
    "label": st.sampled_from(["a", "b", 1]),
}
RAW = st.fixed_dictionaries({}, optional={k: st.none() | values for k, values in FIELDS.items()})


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(RAW, min_size=5, max_size=40))
def test_json_records_give_the_model_that_learn_one_gives(tmp_path_factory, records):
    records = [{"n": 1, "label": "a"}, *records]
    path = tmp_path_factory.mktemp("raw") / "stream.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    model, twin = DensityClassifier(), DensityClassifier()
    replay(model, Reader(path, Roles("label")))
    rows = [{k: v for k, v in record.items() if k != "label"} for record in records]
    for x, record in zip(rows, records, strict=True):
        twin.predict_proba_one(x)
        if record.get("label") is not None:
            twin.learn_one(x, record["label"])
    assert model.features == twin.features
    assert list(map(model.predict_proba_one, rows)) == list(map(twin.predict_proba_one, rows))


def test_a_value_that_the_model_refuses_is_named_by_its_line(tmp_path):
    (tmp_path / "data").write_text('{"x": 1, "label": 1}\n\n{"x": "two", "label": 1}')
    with pytest.raises(ValueError, match=r"data: line 3: .*'x'"):
        replay(DensityClassifier(), Reader(tmp_path / "data", Roles("label", numeric=("x",))))
