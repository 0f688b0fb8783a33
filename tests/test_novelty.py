"""The anomaly detector, on its own and inside river."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import anomaly, checks, datasets
from sklearn.metrics import roc_auc_score

from streamkde import NoveltyDetector

WORDS = "the parcel came late early today box was fine broken thanks again".split()  # noqa: SIM905


def payments(rows, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(rows):
        items = rng.normal(50, 10)
        yield {
            "items": items,
            "amount": 1000 * (items + rng.normal()),
            "retries": 0,
            "country": str(rng.choice(["PL", "DE", "FR"])),
            "note": " ".join(rng.choice(WORDS, 9)),
        }


def scored(detector, rows):
    scores = []
    for x in rows:
        scores.append(detector.score_one(x))
        detector.learn_one(x)
    return scores


@pytest.fixture(scope="module")
def detector():
    detector = NoveltyDetector()
    detector.learn_many(list(payments(1500)))
    return detector


def test_rivers_checks_pass_with_nothing_skipped(monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", datasets.Shuttle)  # which needs no download
    assert not NoveltyDetector()._unit_test_skips()
    checks.check_estimator(NoveltyDetector())


@pytest.mark.parametrize(
    "oddity",
    [
        {"amount": 1e12},
        {"items": 35.0, "amount": 65_000.0},
        {"country": "XX"},
        {"note": "urgent wire transfer needed to claim your lottery prize now"},
        {"retries": 1},
        {"items": None},
        {"items": "many"},
    ],
    ids=str,
)
def test_each_kind_of_oddity_stands_out(detector, oddity):
    usual = list(payments(200, seed=1))
    scores = detector.score_many(usual + [x | oddity for x in usual])
    assert roc_auc_score([0] * 200 + [1] * 200, scores) > 0.97
    assert 0.4 < np.mean(scores[:200]) < 0.6
    assert scores.max() <= 1


def test_it_is_ahead_of_half_space_trees_on_the_shuttle_data():
    rows, labels = zip(*datasets.Shuttle().take(3000), strict=True)
    limits = {name: (column.min(), column.max()) for name, column in pd.DataFrame(rows).items()}
    theirs = scored(anomaly.HalfSpaceTrees(limits=limits, seed=0), rows)
    assert roc_auc_score(labels, scored(NoveltyDetector(), rows)) > roc_auc_score(labels, theirs)


def test_anomalies_that_are_alike_do_not_hide_each_other():
    rng = np.random.default_rng(0)
    is_odd = rng.random(3000) < 0.05
    X = np.where(is_odd[:, None], rng.normal(5, 0.3, (3000, 3)), rng.normal(size=(3000, 3)))
    scores = scored(NoveltyDetector(), pd.DataFrame(X).to_dict("records"))
    assert roc_auc_score(is_odd[1000:], scores[1000:]) > 0.9


def test_an_early_anomaly_stands_out():
    rows = list(payments(40))
    rows[20]["amount"] *= 10
    scores = scored(NoveltyDetector(), rows)
    assert scores[20] > 0.8 and scores[20] > max(scores[:20])


@pytest.mark.parametrize("q", [0.9, 0.99])
def test_a_filter_does_not_lock_the_first_rows_out(q):
    for seed in range(10):
        guard = anomaly.QuantileFilter(NoveltyDetector(), q=q)
        for x in payments(200, seed):
            guard.learn_one(x)
        assert guard.anomaly_detector._classifier.rows > 150 * q


def test_in_a_quantile_filter():
    guard, flagged = anomaly.QuantileFilter(NoveltyDetector(), q=0.97), []
    for index, x in enumerate(payments(2000)):
        x["amount"] *= 3 if index % 100 == 99 else 1
        flagged.append(guard.classify(guard.score_one(x)))
        guard.learn_one(x)
    assert all(flagged[599::100])
    assert np.mean(flagged[500:]) < 0.05


def test_what_has_become_usual_is_no_longer_novel():
    values = np.random.default_rng(0).normal(size=3000) + 30 * (np.arange(3000) >= 1500)
    scores = scored(NoveltyDetector(window=500), [{"level": value} for value in values])
    assert scores[1500] > 0.9
    assert np.median(scores[2500:]) < 0.6


def test_copies_and_batches_carry_on_as_the_row_loop_does(detector):
    rows, looped, batched = list(payments(100, seed=2)), NoveltyDetector(), NoveltyDetector()
    scored(looped, payments(1500))
    batched.learn_many(pd.DataFrame(payments(1500)))
    expected = scored(looped, rows)
    for twin in (batched, copy.deepcopy(detector), pickle.loads(pickle.dumps(detector))):
        assert scored(twin, rows) == expected


def test_a_bad_row_is_refused_and_nothing_is_learned(detector):
    twin, rows = copy.deepcopy(detector), list(payments(20, seed=3))
    with pytest.raises(ValueError, match="amount"):
        twin.learn_many([*rows, {"amount": math.inf}])
    with pytest.raises(ValueError, match="amount"):
        twin.learn_one({"amount": math.inf})
    assert twin.score_many(rows).tolist() == detector.score_many(rows).tolist()
    with pytest.raises(ValueError, match="window"):
        NoveltyDetector(window=0)
