"""What the default pool promises beyond the contract of every estimator."""

import pickle

import numpy as np
import pytest

from streamkde import DensityClassifier, densities
from tests.streams import blobs


def mistakes(model, X, y):
    return np.array(model.decide_many(model.predict_proba_learn_many(X, y))) != y


def holdout_error(model, X, y):
    return np.mean(model.predict_many(X) != y)


def rings(rows, seed=0):
    """Six classes by distance from the origin, and three features of noise."""
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, 5))
    return X, np.minimum(np.hypot(X[:, 0], X[:, 1]) * 5, 5).astype(int)


def test_it_leans_on_the_member_that_predicts():
    model = DensityClassifier(densities.Pool(densities.Gaussian("shared"), densities.Histograms()))
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    assert mistakes(model, X, X[:, 0] * X[:, 1] > 0)[2000:].mean() < 0.03
    assert model.estimator_weights["Histograms"] > 0.8


def test_it_recovers_from_a_change_after_a_long_calm():
    X, y = rings(64_000)
    y[60_000:] = 5 - y[60_000:]
    wrong = mistakes(DensityClassifier(), X, y)
    assert wrong[62_000:].mean() < wrong[2000:4000].mean() + 0.03


def test_it_follows_a_turning_boundary():
    rng = np.random.default_rng(0)
    X, angle = rng.normal(size=(10_000, 6)), np.linspace(0, np.pi, 10_000)
    y = np.cos(angle) * X[:, :3].sum(axis=1) + np.sin(angle) * X[:, 3:].sum(axis=1) > 0
    assert mistakes(DensityClassifier(), X, y)[1000:].mean() < 0.04


def test_a_table_sorted_by_class_is_learned_nearly_as_well():
    (X, y), test = rings(6000), rings(3000, seed=1)
    order, models = np.argsort(y, kind="stable"), (DensityClassifier(), DensityClassifier())
    models[0].learn_many(X, y)
    models[1].learn_many(X[order], y[order])
    shuffled, in_order = (holdout_error(model, *test) for model in models)
    assert in_order < 2 * shuffled + 0.01


@pytest.mark.parametrize("sign", [1, -1])
def test_strong_skew_costs_little(sign):
    X = np.random.default_rng(0).normal(size=(4000, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] > 0
    plain, skewed = (mistakes(DensityClassifier(), x, y).mean() for x in (X, sign * np.exp(2 * X)))
    assert skewed < 1.4 * plain


def test_one_stray_label_does_not_take_over():
    X, y = blobs(6000, gap=8)
    y[5000] = 7
    assert mistakes(DensityClassifier(), X, y)[5001:].sum() <= 2


def test_its_probabilities_are_calibrated():
    X, y = blobs(20_000, features=4, gap=1.5)
    model = DensityClassifier()
    proba = model.predict_proba_learn_many(X, y)[2000:, model.classes.index(1)]
    bins = (proba * 5).astype(int).clip(max=4)
    observed = np.bincount(bins, y[2000:]) / np.bincount(bins)
    assert observed == pytest.approx(np.bincount(bins, proba) / np.bincount(bins), abs=0.03)


def test_four_shards_merge_to_within_a_point_of_one_pass():
    (X, y), test = rings(40_000), rings(10_000, seed=1)
    whole, *shards = (DensityClassifier() for _ in range(5))
    whole.learn_many(X, y)
    for start, shard in enumerate(shards):
        shard.learn_many(X[start::4], y[start::4])
    merged = shards[0].merge(shards[1]).merge(shards[2]).merge(shards[3])
    assert holdout_error(merged, *test) < holdout_error(whole, *test) + 0.01


def test_twenty_numbers_and_ten_classes_take_under_ten_megabytes():
    model = DensityClassifier()
    model.learn_many(*blobs(20_000, features=20, classes=10))
    assert model._raw_memory_usage < 10e6


def test_a_stream_that_grows_very_wide_is_still_learned_saved_and_merged():
    X, y = blobs(1500, features=300, gap=4)
    narrow, wide = DensityClassifier(numeric=range(300)), DensityClassifier(numeric=range(300))
    narrow.learn_many(X[:300, :200], y[:300])
    wide.learn_many(X[600:1000], y[600:1000])
    narrow.learn_many(X[300:600], y[300:600])
    assert len(narrow.features) == 300
    for model in (pickle.loads(pickle.dumps(narrow)), narrow.merge(wide)):
        assert holdout_error(model, X[1000:], y[1000:]) < 0.06


def test_naive_bayes_keeps_very_wide_rows_if_no_other_member_has_them():
    X, y = blobs(900, features=300, gap=6)
    model = DensityClassifier(densities.Pool(densities.Counts(), densities.Naive()))
    model.learn_many(X[:600], y[:600])
    assert holdout_error(model, X[600:], y[600:]) < 0.1
