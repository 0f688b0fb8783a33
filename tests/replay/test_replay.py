"""A replay against plain loops over the rows, scored by scikit-learn and river."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from river import datasets, evaluate, metrics, naive_bayes
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from streamkde import DensityClassifier, densities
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
    examples, learned = [ROLES.split(record) for record in RECORDS], []
    for row in range(len(examples) + delay):
        if row < len(examples):
            x, y, _ = examples[row]
            yield y, model.predict_one(x), model.predict_proba_one(x), list(learned)
        if row >= delay and examples[row - delay].y is not None:
            model.learn_one(*examples[row - delay])
            learned.append(examples[row - delay].y)


def log_loss(probabilities):
    return -np.log(np.maximum(probabilities, 1e-15)).mean()


def use_small_batches(monkeypatch):
    monkeypatch.setattr("streamkde.files.delimited.BLOCK", 900)
    monkeypatch.setattr("streamkde.files.delimited.BLOCK_PER_COLUMN", 1)
    monkeypatch.setattr("streamkde.replay.schedule.MOST_ROWS", 17)


@pytest.mark.parametrize("small_batches", [False, True])
@pytest.mark.parametrize(("delay", "settings"), [(0, {}), (1, {}), (50, DECISIONS), (0, DECISIONS)])
def test_a_replay_equals_the_row_loop(path, tmp_path, monkeypatch, delay, settings, small_batches):
    if small_batches:
        use_small_batches(monkeypatch)
    model, twin = DensityClassifier(**settings), DensityClassifier(**settings)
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
    loss = settings.get("loss", {})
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
    use_small_batches(monkeypatch)
    result = replay(DensityClassifier(), Reader(path, ROLES), delay=delay)
    majority, previous = result.summary()["baselines"].values()
    rows = [(y, seen) for y, _, _, seen in row_loop(DensityClassifier(), delay) if y and seen]
    assert previous["accuracy"] == pytest.approx(np.mean([y == seen[-1] for y, seen in rows]))
    assert majority["accuracy"] == pytest.approx(np.mean([y == first_to_lead(s) for y, s in rows]))
    assert majority["log_loss"] == pytest.approx(log_loss([s.count(y) / len(s) for y, s in rows]))


def test_batch_boundaries_change_no_figure(path, monkeypatch):
    def figures():
        result = replay(DensityClassifier(**DECISIONS), Reader(path, ROLES), delay=5)
        summary = {k: v for k, v in result.summary().items() if "second" not in k}
        return summary, result.scores["streamkde"].log_loss_curve(50)

    summary, curve = figures()
    use_small_batches(monkeypatch)
    again, curve_again = figures()
    assert again == summary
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


def test_accuracy_is_rivers_for_the_model_and_for_a_peer():
    summary = replay(
        DensityClassifier(), Reader("river:Phishing", limit=300), compare=True
    ).summary()
    peer = summary["peers"]["Gaussian naive Bayes"]
    for figures, model in ((summary, DensityClassifier()), (peer, naive_bayes.GaussianNB())):
        theirs = evaluate.progressive_val_score(
            datasets.Phishing().take(300), model, metrics.Accuracy()
        )
        assert figures["accuracy"] == pytest.approx(theirs.get())


def test_peers_take_gaps_and_categories(path):
    summary = replay(
        DensityClassifier(densities.Gaussian()), Reader(path, ROLES), compare=True
    ).summary()
    assert summary["warnings"] == []
    assert len(summary["peers"]) == 5
    assert all(peer["accuracy"] > 0.5 for peer in summary["peers"].values())


def test_a_peer_that_fails_is_named_and_left_out(monkeypatch):
    monkeypatch.setattr(naive_bayes.GaussianNB, "learn_one", lambda *_: 1 / 0)
    summary = replay(DensityClassifier(), Reader("river:Bananas", limit=50), compare=True).summary()
    assert "Gaussian naive Bayes" not in summary["peers"]
    assert "Gaussian naive Bayes failed" in summary["warnings"][0]
