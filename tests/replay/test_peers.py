import numpy as np
import pandas as pd
import pytest
from river import datasets, evaluate, metrics, naive_bayes

from streamkde import DensityClassifier
from streamkde.files import Reader
from streamkde.replay import replay

ROWS = 400


def test_accuracy_is_rivers_for_the_model_and_for_a_peer():
    reader = Reader("river:Phishing", limit=200)
    summary = replay(DensityClassifier(), reader, compare=True).summary()
    peer = summary["peers"]["Gaussian naive Bayes"]
    for figures, model in ((summary, DensityClassifier()), (peer, naive_bayes.GaussianNB())):
        theirs = evaluate.progressive_val_score(
            datasets.Phishing().take(200), model, metrics.Accuracy()
        )
        assert figures["accuracy"] == pytest.approx(theirs.get())


def texts(labels, random):
    words = [["poor", "broken", "late"], ["great", "lovely", "quick"]]
    return [f"order {random.integers(10**6)} was {random.choice(words[y])} for me" for y in labels]


def times(labels, random):
    hours = 24 * np.arange(ROWS) + 3 + 12 * labels + random.integers(4, size=ROWS)
    return np.datetime64("2024-01-01T00:00") + 60 * hours


def towns(labels, random):
    return [random.choice([["Lyon", "Oslo"], ["Kyiv", "Lima"]][y]) for y in labels]


@pytest.mark.parametrize(
    ("telling", "slow_to_learn"),
    [
        (texts, {"adaptive random forest", "Hoeffding tree", "nearest neighbours"}),
        (times, set()),
        (towns, set()),
    ],
)
def test_peers_learn_from_text_times_and_categories(play, telling, slow_to_learn):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=ROWS)
    frame = pd.DataFrame({"x": telling(labels, random), "label": labels})
    summary = play(frame.mask(random.random(frame.shape) < 0.03), compare=True).summary()
    assert [warning for warning in summary["warnings"] if "failed" in warning] == []
    assert len(summary["peers"]) == 5
    assert {name for name, p in summary["peers"].items() if p["roc_auc"] < 0.8} <= slow_to_learn


def test_a_peer_that_fails_is_named_and_left_out(monkeypatch):
    monkeypatch.setattr(naive_bayes.GaussianNB, "learn_one", lambda *_: 1 / 0)
    summary = replay(DensityClassifier(), Reader("river:Bananas", limit=50), compare=True).summary()
    assert "Gaussian naive Bayes" not in summary["peers"]
    assert "Gaussian naive Bayes failed" in summary["warnings"][0]
