"""Fields and classes that come and go, and what a model does when it cannot grow."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from streamkde import DensityClassifier, densities
from streamkde.compiled import memory
from streamkde.compiled.memory import apart
from streamkde.schema import limits
from tests.streams import as_rows, assert_valid, blobs, error, mixed, notes, replayed, trained


def turning_names(rows):
    rng = np.random.default_rng(0)
    for index, y in enumerate(rng.integers(2, size=rows).tolist()):
        tags = {f"tag{index // 2 + step}": 1 for step in rng.integers(50, size=3)}
        yield {"u": rng.normal(4 * y), "colour": "rg"[y], **tags}, y


def test_names_that_turn_over_are_tokens():
    rows = list(turning_names(12_000))
    model = trained(DensityClassifier(), rows[:11_000])
    assert list(model.features) == ["colour", "u"]
    assert error(model, rows[11_000:]) < 0.01


def test_a_lone_estimator_retires_the_names_that_have_gone_quiet():
    rows = [({"u": x["u"], f"tag{i // 40}": 1}, y) for i, (x, y) in enumerate(turning_names(9000))]
    model = trained(DensityClassifier(densities.Naive()), rows[:8200])
    assert "tag0" not in model.features
    assert len(model.features) < 60
    assert error(model, rows[8200:]) < 0.05


def test_a_sparse_row_may_have_any_number_of_names():
    model = DensityClassifier()
    for y in (0, 1) * 3:
        model.learn_one(dict.fromkeys(range(20_000 * y, 20_000 * y + 20_000), 1), y)
    for y in (0, 1):
        x = dict.fromkeys(range(20_000 * y + 19_000, 20_000 * y + 19_010), 1)
        assert model.predict_proba_one(x)[y] > 0.6
    assert model._raw_memory_usage < 20e6


def test_a_column_that_joins_a_wide_table_gets_its_place():
    X, y = blobs(3000, features=80, gap=0)
    rows = as_rows(X, y)
    rows[500:] = [(x | {f"new{j}": x[j] + 2 * y for j in range(70)}, y) for x, y in rows[500:]]
    model = trained(DensityClassifier(), rows[:2500])
    assert len(model.features) == 150
    assert error(model, rows[2500:]) < 0.02


def test_a_feature_that_joins_late_does_no_harm_while_it_is_new():
    rows = as_rows(*blobs(6000))
    rows[5000:] = [
        (x | {"step": i // 7, "noise": x[1] ** 3}, y) for i, (x, y) in enumerate(rows[5000:])
    ]
    model = trained(DensityClassifier(), rows[:5000])
    for start, stop in [(5000, 5003), (5003, 5020), (5020, 5200)]:
        assert error(trained(model, rows[start:stop]), rows[5200:]) < 0.09


def turning_classes(rows, lifetime):
    """Four classes at a time, each near a place of its own, and each replaced in its turn."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) * 4 // lifetime + rng.integers(4, size=rows)
    return pd.DataFrame({"a": y % 8 + rng.normal(size=rows) / 10}), y


@pytest.mark.parametrize(
    "density", [None, densities.Parzen(max_points=1200)], ids=["pool", "parzen"]
)
def test_classes_that_turn_over_are_retired(density):
    X, y = turning_classes(24_000, lifetime=80)
    model = DensityClassifier(density)
    for start in range(0, 24_000, 4000):
        part = slice(start, start + 4000)
        answers = model.decide_many(model.process_many(X[part], y[part]))
    assert y.max() > limits.MAX_CLASSES
    assert len(model.predict_proba_one({"a": 1.0})) < 750
    assert model.class_counts[y[-1000]] == np.sum(y == y[-1000])
    if density is None:
        assert np.mean(answers == y[part]) > 0.7
    twin = pickle.loads(pickle.dumps(model))
    again = as_rows(X[:50].to_numpy(), y[:50])
    assert replayed(twin, again) == replayed(model, again)


def test_a_table_sorted_by_class_loses_none_of_many():
    y = np.repeat(np.arange(100), 300)
    model = DensityClassifier(densities.Gaussian())
    model.learn_many(y[:, None] + np.random.default_rng(0).normal(size=(30_000, 1)) / 10, y)
    assert model.predict_many(np.arange(100.0)[:, None]).tolist() == list(range(100))


@pytest.mark.parametrize("allocations", [0, 1, 3, 6])
def test_a_lack_of_memory_leaves_the_model_as_it_was(allocations, monkeypatch):
    model = trained(DensityClassifier(), [(x, y) for x, y in mixed(600) if y != "c"])
    twin, left = copy.deepcopy(model), iter(range(allocations))

    def scarce(*arguments):
        if next(left, None) is None:
            raise MemoryError
        return apart(*arguments)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(memory, "apart", scarce)
        model.learn_one({"size": 1.0, "fresh": "a", "other": 2.0}, "new")
    assert (model.classes, model.features) == (twin.classes, twin.features)
    assert replayed(model, mixed(300, seed=1)) == replayed(twin, mixed(300, seed=1))


@pytest.mark.parametrize(("classes", "columns", "megabytes"), [(10, 18, 20), (150, 0, 64)])
def test_new_ids_and_new_words_keep_memory_flat(classes, columns, megabytes):
    rng, model, sizes = np.random.default_rng(0), DensityClassifier(), []
    for _ in range(3):
        y, rows = rng.integers(classes, size=12_000), 12_000
        words = rng.integers(2**40, size=(rows, 5))
        X = pd.DataFrame({"id": [f"id{word:x}" for word in words[:, 0]]})
        X["note"] = [
            " ".join(f"{word:x}" for word in line) + f" topic{label}"
            for line, label in zip(words, y, strict=True)
        ]
        for column in range(columns):
            values = rng.normal(size=rows)
            X[f"c{column}"] = (
                values if column % 3 else np.char.add("v", (5 * values).astype(int).astype(str))
            )
        model.learn_many(X, y)
        sizes.append(model._raw_memory_usage)
    assert sizes[2] - sizes[1] < 1e6  # for knowing repeats, which takes a megabyte in the end
    assert sizes[2] + 1e6 < megabytes * 1e6
    assert (
        np.mean(
            model.predict_many(X[:200].assign(id=None, note=[f"topic{v} x" for v in y[:200]]))
            == y[:200]
        )
        > 0.9
    )


def test_a_row_of_only_unknown_names_gets_valid_probabilities():
    model = trained(DensityClassifier(), notes(50))
    assert_valid(model.predict_proba_one({"other": "some words", "list": [1, "a"]}), model.classes)


def test_a_young_model_is_small():
    rows = as_rows(*blobs(50, features=5))
    trained(DensityClassifier(), rows)
    tracemalloc.start()
    models = [trained(DensityClassifier(), rows) for _ in range(20)]
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size / len(models) < 150_000


def test_a_wide_row_is_searched_by_the_features_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 300))
    X[:, -2:] += 3 * rng.choice([-1, 1], (4000, 2))
    y = X[:, -1] * X[:, -2] > 0
    model = DensityClassifier(densities.AdaptiveParzen())
    model.learn_many(X[:3000], y[:3000])
    assert np.mean(model.predict_many(X[3000:]) != y[3000:]) < 0.05
