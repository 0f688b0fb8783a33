"""Ways of doing the same thing give the same result, to the last bit."""

import copy
import itertools
import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks

import streamkde
from tests.streams import as_rows, assert_valid, blobs, error, mixed, replayed, trained

ROWS, LATER = mixed(700), mixed(400, seed=1)


def test_rivers_checks_pass_with_nothing_skipped(make):
    assert not make()._unit_test_skips()
    checks.check_estimator(make())


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("cuts", [(0, 700), (0, 1, 2, 65, 300, 300, 700)])
def test_batches_equal_the_row_loop(make, library, cuts):
    expected = pd.DataFrame(replayed(make(), ROWS)).fillna(0)
    names = ["size", "late", "colour", "age"]
    X = library.DataFrame({name: [x.get(name) for x, _ in ROWS] for name in names})
    y, model = library.Series([y for _, y in ROWS]), make()
    for start, stop in itertools.pairwise(cuts):
        proba = model.predict_proba_learn_many(X[start:stop], y[start:stop])
        np.testing.assert_array_equal(proba.to_numpy(), expected[start:stop][list(proba.columns)])
    assert model.predict_many(X).to_list() == [model.predict_one(x) for x, _ in ROWS]


def test_a_batch_shared_among_threads_equals_the_row_loop(make):
    model, (X, y) = trained(make(), as_rows(*blobs(300))), blobs(4200, seed=1)
    expected = [list(model.predict_proba_one(x).values()) for x, _ in as_rows(X, y)]
    np.testing.assert_array_equal(model.predict_proba_many(X), expected)


def test_predictions_and_key_order_change_no_lasting_answer(make):
    quiet, asked = trained(make(), ROWS), make()
    for (x, y), (other, _) in zip(ROWS, itertools.cycle(LATER)):
        asked.predict_one(x)
        asked.novelty_one(other)
        asked.learn_one(dict(reversed(x.items())), y)
    asked.trust_recent = quiet.trust_recent = False
    assert replayed(asked, LATER) == replayed(quiet, LATER)


@pytest.mark.parametrize("rows", [0, 1, 100, 700])
def test_copies_carry_on_exactly(make, rows, tmp_path):
    model = trained(make(), ROWS[:rows])
    model.save(tmp_path / "model")
    copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    copies.append(streamkde.load(tmp_path / "model"))
    assert model.clone().class_counts == {}
    expected = replayed(model, LATER)
    for twin in copies:
        assert replayed(twin, LATER) == expected


def test_threads_may_predict_while_one_learns(make):
    query, model, answers = {"size": 1.0, "colour": "g"}, make(), []
    possible, twin = [{}], make()
    for x, y in ROWS:
        twin.learn_one(x, y)
        possible.append(twin.predict_proba_one(query))

    def ask():
        answers.extend(model.predict_proba_one(query) for _ in range(1000))

    threads = [threading.Thread(target=ask) for _ in range(2)]
    for thread in threads:
        thread.start()
    X, y = pd.DataFrame([x for x, _ in ROWS]), [y for _, y in ROWS]
    for start in range(0, 700, 50):
        model.learn_many(X[start : start + 25], y[start : start + 25])
        trained(model, ROWS[start + 25 : start + 50])
    for thread in threads:
        thread.join()
    assert len(answers) == 2000
    assert {tuple(a.values()) for a in answers} <= {tuple(p.values()) for p in possible}
    assert model.predict_proba_one(query) == possible[-1]


def test_shards_merge_into_a_model_as_good_as_one_pass(make):
    rows, test = mixed(6000)[3001:], mixed(3000, seed=1)[1501:]
    shards = [trained(make(), rows[start::4]) for start in range(4)]
    before = pickle.dumps(shards)
    merged, whole = shards[0].merge(shards[1]).merge(shards[2].merge(shards[3])), make()
    assert pickle.dumps(shards) == before
    assert merged.class_counts == trained(whole, rows).class_counts
    assert error(merged, test) < error(whole, test) + 0.02
    assert error(trained(merged, LATER[201:]), test) < error(whole, test) + 0.02


def test_models_with_different_features_and_classes_merge(make):
    rows = as_rows(*blobs(1600, classes=4, gap=8))
    first = [(x | {"a": "ab"[i % 2]}, y) for i, (x, y) in enumerate(rows) if y < 2]
    second = [({1: x[1], 0: x[0], -1: x[1] ** 2}, y) for x, y in rows if y >= 2]
    merged = trained(make(), first[200:]).merge(trained(make(), second[200:]))
    assert_valid(merged.predict_proba_one(first[0][0] | second[0][0]), range(4))
    assert error(merged, first[:200] + second[:200]) < 0.1


def test_memory_levels_off(make):
    model = make()
    rows = 280_000 if model._model.pool else 15_000  # a pool knows 250,000 rows again
    X, y = blobs(2 * rows, features=4, classes=3, gap=1)
    model.learn_many(X[:rows], y[:rows])
    halfway = len(pickle.dumps(model))
    model.learn_many(X[rows:], y[rows:])
    assert len(pickle.dumps(model)) < 1.2 * halfway
