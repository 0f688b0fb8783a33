"""Prediction sets hold the truth as often as asked."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from river import preprocessing
from scipy import stats

import streamkde
from streamkde import DensityClassifier, densities
from tests.streams import as_rows, blobs, replayed, trained

ROWS, LATER = (as_rows(*blobs(6000, classes=4, gap=1.5, seed=seed)) for seed in (0, 1))


def drifting(rows):
    """The classes trade places every 1,500 rows, and all the while draw closer."""
    X, y = blobs(rows, classes=4, gap=0)
    X[:, 0] += (y + np.arange(rows) // 1500) % 4 * np.linspace(4, 1, rows)
    return as_rows(X, y)


def covered(sets, rows):
    return np.mean([y in labels for labels, (_, y) in zip(sets, rows, strict=True)])


def frozen_coverage(model, rows, coverage=0.9):
    return covered(model.predict_set_many([x for x, _ in rows], coverage), rows)


@pytest.mark.parametrize(("delay", "coverage"), [(0, 0.9), (0, 0.75), (0, 0.98), (600, 0.9)])
def test_coverage_holds_under_drift_and_late_labels(delay, coverage):
    rows, model, sets = drifting(12_000), DensityClassifier(), []
    for index, (x, _) in enumerate(rows):
        sets.append(model.predict_set_one(x, coverage))
        if index >= delay:
            model.learn_one(*rows[index - delay])
    assert covered(sets[delay:], rows[delay:]) == pytest.approx(coverage, abs=0.015)


@pytest.mark.parametrize(
    "settings", [{}, {"priors": {0: 0.85}}, {"density": densities.Gaussian()}], ids=str
)
def test_a_loaded_model_covers_without_having_been_asked(settings, tmp_path):
    trained(DensityClassifier(**settings), ROWS).save(tmp_path / "model")
    model = streamkde.load(tmp_path / "model")
    for coverage in (0.8, 0.9, 0.97):
        assert frozen_coverage(model, LATER, coverage) == pytest.approx(coverage, abs=0.025)


def test_they_are_about_as_small_as_the_true_posterior_allows():
    X, y = blobs(6000, classes=4, gap=1.5, seed=1)
    truth = stats.norm.pdf(X[:, :1], 1.5 * np.arange(4))
    truth /= truth.sum(axis=1, keepdims=True)
    sets = trained(DensityClassifier(), ROWS).predict_set_many(X)
    least = np.quantile(truth[np.arange(6000), y], 1 - covered(sets, LATER))
    assert np.mean(list(map(len, sets))) < 1.05 * (truth >= least).sum(axis=1).mean()


def test_a_paused_model_is_a_pure_function_of_what_it_learned():
    quiet, asked = trained(DensityClassifier(), ROWS), DensityClassifier()
    replayed(asked, ROWS)
    quiet.pause()
    asked.pause()
    queries = [x for x, _ in LATER[:500]]
    expected = quiet.predict_set_many(pd.DataFrame(queries))
    assert [asked.predict_set_one(x) for x in queries] == expected
    assert asked.predict_set_many(queries[::-1]) == expected[::-1]


def test_asking_for_sets_changes_nothing_and_a_copy_carries_on():
    plain, asked = DensityClassifier(), DensityClassifier()
    replayed(plain, ROWS[:1000])
    for x, y in ROWS[:1000]:
        assert asked.predict_set_one(x, 0.5) <= asked.predict_set_one(x, 0.99)
        asked.learn_one(x, y)
    models = plain, asked, pickle.loads(pickle.dumps(asked)), copy.deepcopy(asked)
    for x, y in LATER[:300]:
        assert len({frozenset(model.predict_set_one(x)) for model in models}) == 1
        for model in models:
            model.learn_one(x, y)


def test_several_passes_do_not_narrow_them():
    assert frozen_coverage(trained(DensityClassifier(), ROWS[:1500] * 5), LATER) > 0.87


def test_a_merged_model_covers():
    merged = streamkde.merge([trained(DensityClassifier(), ROWS[start::2]) for start in (0, 1)])
    assert frozen_coverage(merged, LATER) == pytest.approx(0.9, abs=0.03)


def test_behind_a_running_scaler():
    pipeline, sets = preprocessing.StandardScaler() | DensityClassifier(), []
    for x, y in ROWS:
        sets.append(pipeline[-1].predict_set_one(pipeline[0].transform_one(x)))
        pipeline.learn_one(x, y)
    assert covered(sets, ROWS) == pytest.approx(0.9, abs=0.02)


def test_coverage_holds_while_there_is_one_class():
    model, hits = DensityClassifier(), []
    for x, _ in ROWS[:1000]:
        hits.append("ok" in model.predict_set_one(x))
        model.learn_one(x, "ok")
    assert np.mean(hits) > 0.88


def test_a_young_model_rules_nothing_out():
    model = DensityClassifier()
    assert model.predict_set_one({0: 1.0}) == set()
    assert model.predict_set_many([{0: 1.0}]) == [set()]
    assert trained(model, ROWS[:8]).predict_set_one({0: 1.0}) == set(model.classes)


@pytest.mark.parametrize("coverage", [0, 1, 90, float("nan"), "0.9", None])
def test_a_coverage_that_is_not_a_share_is_refused(coverage):
    for ask, x in (("predict_set_one", {}), ("predict_set_many", [{}])):
        with pytest.raises(ValueError, match="between 0 and 1"):
            getattr(DensityClassifier(), ask)(x, coverage)
