"""Data whose shape or scale has broken other libraries."""

import numpy as np
import pandas as pd
import pytest

from streamkde import DensityClassifier
from tests.streams import as_rows, assert_valid, blobs, error, replayed, trained

TRAIN, TEST = as_rows(*blobs(1500)), as_rows(*blobs(600, seed=1))
GOOD = 0.11  # the Bayes error of these blobs is 0.067


def changed(rows, change):
    return [(change(x, y, index), y) for index, (x, y) in enumerate(rows)]


def test_no_rows_yet(make):
    assert make().predict_proba_one({"a": 1}) == {}
    assert make().predict_one({"a": 1}) is None


def test_every_class_seen_is_named_from_the_first_row_on(make):
    X, _ = blobs(40, features=30)
    model, labels = make(), ["a"] * 5 + ["b"] * 34 + ["late"]
    for index, (x, y) in enumerate(as_rows(X, np.array(labels))):
        model.learn_one(x, y)
        assert_valid(model.predict_proba_one(x), labels[: index + 1])
        assert_valid(model.predict_proba_one({}), labels[: index + 1])


@pytest.mark.parametrize(
    "extra",
    [
        pytest.param(lambda x, y, i: 7.0, id="constant"),
        pytest.param(lambda x, y, i: float(i % 10 == 0), id="zero IQR"),
        pytest.param(lambda x, y, i: 3 * x[0], id="multiple of another"),
        pytest.param(lambda x, y, i: None, id="always missing"),
        pytest.param(lambda x, y, i: x[1] ** 3 if i // 200 % 3 else None, id="comes and goes"),
        pytest.param(lambda x, y, i: f"id-{x[1]}", id="unique id"),
    ],
)
def test_a_useless_feature_does_no_harm(make, extra):
    train, test = (changed(r, lambda x, y, i: x | {"extra": extra(x, y, i)}) for r in (TRAIN, TEST))
    assert error(trained(make(), train), test) < GOOD


def test_a_long_constant_feature_is_used_once_it_moves(make):
    rng, model = np.random.default_rng(0), make()
    model.learn_many(np.c_[np.full(17_000, 5.0), rng.normal(size=17_000)], np.arange(17_000) % 2)
    X, y = blobs(4000, gap=6)
    X[:, 0] = 5 + (X[:, 0] - 3) / 100
    model.learn_many(X[:3500], y[:3500])
    assert np.mean(model.predict_many(X[3500:]) != y[3500:]) < 0.1


def test_a_feature_constant_within_classes_separates_them(make):
    rows = as_rows(*blobs(600, classes=3, gap=0))
    rows = changed(rows, lambda x, y, i: x | {"level": 10.0 * y})
    assert error(trained(make(), rows[:400]), rows[400:]) == 0


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1.8e9)])
def test_units_do_not_matter(make, factor, offset):
    X, y = blobs(600)
    X = np.round(X * 100)
    plain = make().predict_proba_learn_many(X, y)
    scaled = make().predict_proba_learn_many(X * factor + offset, y)
    assert np.mean(plain.argmax(axis=1) != scaled.argmax(axis=1)) < 0.005
    assert np.median(np.abs(plain - scaled)) < 1e-4


@pytest.mark.parametrize("at", [0, 2, 100, 700])
@pytest.mark.parametrize("wild", [1e6, -1e300])
def test_one_wild_value_is_shrugged_off(make, at, wild):
    spoiled = changed(TRAIN, lambda x, y, i: x | {0: wild} if i == at else x)
    assert error(trained(make(), spoiled), TEST) < error(trained(make(), TRAIN), TEST) + 0.02


@pytest.mark.parametrize("far", [1e3, -1e9, 1e300])
def test_a_far_query_gets_the_priors(make, far):
    model = trained(make(), [(x, y) for i, (x, y) in enumerate(TRAIN) if y or i % 3 == 0])
    share = model.class_counts[1] / sum(model.class_counts.values())
    assert model.predict_proba_one({0: far, 1: far})[1] == pytest.approx(share, abs=0.02)
    assert model.novelty_one({0: far, 1: far}) > 0.99
    assert model.novelty_one({0: 3.0, 1: 0.0}) < 0.6


def test_probabilities_are_valid_everywhere(make):
    model = trained(make(), as_rows(*blobs(300, gap=12)))
    proba = model.predict_proba_many(np.random.default_rng(0).uniform(-20, 30, (2000, 2)))
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize("counts", [False, True])
def test_dicts_without_their_zeros(make, counts):
    rng = np.random.default_rng(0)
    chance = np.array([[0.5] * 4 + [0.03] * 4, [0.03] * 4 + [0.5] * 4])
    rows = [
        ({f"word{j}": 1 + counts * rng.poisson(0.5) for j in np.flatnonzero(said)}, y)
        for y in rng.integers(2, size=2000).tolist()
        for said in [rng.random(8) < chance[y] * (0.7 if counts else 1)]
    ]
    assert error(trained(make(), rows[:1500]), rows[1500:]) < 0.2


def test_categories_alone_are_enough(make):
    rows = [({"colour": "rgb"[i % 3], "shape": "xy"[i % 2]}, i % 3 == 0) for i in range(300)]
    assert error(trained(make(), rows), rows) == 0


def test_unique_ids_do_not_grow_the_model(make):
    model = make()
    rows = 120_000 if model._model.fields.keeps_tokens else 12_000  # to fill the table of counts
    X, y = blobs(rows)
    X = pd.DataFrame(X).assign(id=[f"row-{index}" for index in range(rows)])
    model.learn_many(X[: rows * 3 // 4], y[: rows * 3 // 4])
    before = model._raw_memory_usage
    model.learn_many(X[rows * 3 // 4 :], y[rows * 3 // 4 :])
    assert model._raw_memory_usage <= before * 1.01


def test_repeated_rows_do_not_collapse_bandwidths(make):
    model = trained(make(), [row for row in TRAIN[:700] for _ in range(6)])
    assert error(model, TEST) < GOOD + 0.02


def test_a_rare_class_is_kept_and_a_loss_table_finds_it(make):
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % 1000 == 500
    model = make(loss={(False, True): 500})
    model.learn_many(rng.normal(size=(20_000, 2)) + 3 * y[:, None], y)
    assert model.predict_many(rng.normal(size=(200, 2)) + 3).mean() > 0.7
    assert model.predict_many(rng.normal(size=(2000, 2))).mean() < 0.1


def test_a_small_distant_class_is_not_a_thin_region(make):
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.05
    X, model = rng.normal(size=(4000, 2)) + 100 * y[:, None], make()
    model.learn_many(X[:3000], y[:3000])
    assert model.predict_many(X[3000:][y[3000:]]).mean() > 0.9


@pytest.mark.parametrize("weight", [1e-9, 1e9])
def test_the_unit_of_the_weights_does_no_harm(make, weight):
    model = make()
    model.learn_many(*blobs(1500), w=weight)
    assert error(model, TEST) < GOOD


def test_weights_count_like_rows(make):
    X, y = blobs(3000, gap=0)
    model = make()
    model.learn_many(X, y, w=np.where(y, 4.0, 1.0))
    assert model.class_counts == {0: np.sum(y == 0), 1: 4 * np.sum(y == 1)}
    assert model.predict_proba_many(X / 2 + 0.01)[:, model.classes.index(1)].mean() > 0.7


def test_a_query_may_lack_a_feature_that_every_row_had(make):
    rows = [({"zip": "75001", "member": True}, 1), ({"zip": "69001", "member": False}, 2)] * 20
    model = trained(make(), rows)
    assert model.predict_proba_one({"zip": "69001"})[2] >= 0.45
    assert model.predict_proba_one({"member": True})[1] >= 0.45


def test_a_thousand_features(make):
    X, y = blobs(200, features=1000, gap=0)
    X += y[:, None]
    model = make()
    proba = model.predict_proba_learn_many(X, y)
    np.testing.assert_allclose(proba[1:].sum(axis=1), 1)
    assert np.mean(np.array(model.classes)[proba[150:].argmax(axis=1)] != y[150:]) < 0.2
    assert model._raw_memory_usage < 200e6


def test_five_hundred_classes(make):
    model = make()
    answers = replayed(model, as_rows(*blobs(3000, classes=500, gap=10)))
    assert_valid(answers[-1], model.classes)
    assert len(model.classes) > 490
    assert model._raw_memory_usage < 200e6


def test_a_stream_may_open_with_rows_that_have_no_feature(make):
    rows = as_rows(*blobs(600, gap=6))
    model = trained(make(), [({}, y) for _, y in rows[:40]] + rows[40:400])
    assert_valid(model.predict_proba_one(rows[0][0]), [0, 1])
    assert error(model, rows[400:]) < 0.1


def test_a_feature_too_small_to_square_spoils_no_other(make):
    rows = changed(TRAIN + TEST, lambda x, y, index: x | {1: x[1] * 1e-200})
    model = trained(make(), rows[:1500])
    assert_valid(model.predict_proba_one(rows[-1][0]), [0, 1])
    assert error(model, rows[1500:]) < GOOD


def test_a_column_whose_parts_differ_by_hundreds_of_orders_of_magnitude(make):
    X, y = blobs(700, features=5)
    rng = np.random.default_rng(1)
    for column, (share, small, large) in enumerate(
        [(0.5, 1e-200, 1), (0.7, 1e-200, 1), (0.7, 1e-300, 1e-290), (0.7, 1, 1e200)], start=1
    ):
        X[:, column] = abs(X[:, column]) * np.where(rng.random(700) < share, small, large)
    model, rows = make(), as_rows(X, y)
    for proba in replayed(model, rows)[20:]:
        assert_valid(proba, (0, 1))
    assert error(model, rows) < 0.25


def test_every_feature_may_be_retired():
    rng = np.random.default_rng(0)
    rows = [({f"w{2 * k + y}": 1 for k in rng.integers(200, size=3)}, y) for y in (0, 1) * 400]
    model = trained(DensityClassifier(), rows[:700])
    assert not model.features
    assert error(model, rows[700:]) < 0.05
