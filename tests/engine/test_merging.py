import itertools
import pickle
import zlib

import numpy as np
import pandas as pd
import pytest

import streamkde
from streamkde import DensityClassifier, archive, densities
from streamkde.classifier import to_parts
from streamkde.engine.transcript import MOST_ROWS
from tests.streams import held_out_loss


def orders(rows, seed=0):
    """Numbers, and ids whose effects take many rows to learn."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=400)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    user = rng.integers(400, size=rows)
    logit = 2 * X.a + 2 * np.sin(2 * X.b) + 1.5 * effects[user]
    return X.assign(user=[f"u{each}" for each in user]), (logit > rng.logistic(size=rows)).values


def notes(rows, seed=0):
    """Each class has its own odds for 2,000 words."""
    rng = np.random.default_rng(seed)
    odds = np.exp(0.7 * np.random.default_rng(99).normal(size=(4, 2000))) / np.arange(9, 2009)
    y = rng.integers(4, size=rows)
    words = np.array([rng.choice(2000, (rows, 12), p=each / each.sum()) for each in odds])
    texts = [" ".join(f"w{word:x}" for word in line) for line in words[y, np.arange(rows)]]
    return pd.DataFrame({"note": texts, "user": rng.integers(400, size=rows)}), y


def tiles(rows, seed=0):
    """Three classes on a fine board, which only kernels and trees can learn, and a rare fourth."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=list("abc"))
    y = (np.floor(12 * X.a) + np.floor(12 * X.b)).to_numpy(int) % 3
    return X, np.where(rng.random(rows) < 0.002, 3, y)


def fitted(X, y, density=None):
    model = DensityClassifier(density)
    model.learn_many(X, y)
    return model


def shards(X, y, shard_of, density=None):
    return [fitted(X[shard_of == each], y[shard_of == each], density) for each in set(shard_of)]


CUTS = {
    "at random": lambda X, y, count: np.arange(len(X)) % count,
    "by time": lambda X, y, count: np.arange(len(X)) ** 2 * count // len(X) ** 2,
    "by key": lambda X, y, count: np.array([zlib.crc32(f"{u}".encode()) % count for u in X.user]),
    "by class": lambda X, y, count: y,
}


@pytest.mark.parametrize(
    ("stream", "cut", "count", "margin"),
    [
        *((stream, cut, 16, 1.03) for stream in (orders, notes) for cut in CUTS),
        (orders, "at random", 64, 1.05),
        (notes, "by key", 64, 1.05),
    ],
)
def test_young_shards_merge_into_a_model_as_good_as_one_pass(stream, cut, count, margin):
    (X, y), test = stream(10_000), stream(4000, seed=1)
    merged, whole = streamkde.merge(shards(X, y, CUTS[cut](X, y, count))), fitted(X, y)
    assert merged.class_counts == whole.class_counts
    assert held_out_loss(merged, *test) < margin * held_out_loss(whole, *test)


@pytest.mark.parametrize("cut", ["at random", "by key"])
def test_so_do_mature_ones(cut):
    (X, y), test = orders(50_000), orders(8000, seed=1)
    parts = shards(X, y, CUTS[cut](X, y, 4))
    assert min(part.rows for part in parts) > MOST_ROWS
    assert held_out_loss(streamkde.merge(parts), *test) < 1.03 * held_out_loss(fitted(X, y), *test)


def test_a_merge_that_learns_on_does_not_depend_on_the_order_of_its_keys():
    """The sum's loss differs from a shard's, which is no change of concept."""
    (X, y), more, test = orders(72_000), orders(6000, seed=2), orders(8000, seed=1)
    parts, whole = shards(X, y, CUTS["by key"](X, y, 6)), fitted(X, y)
    whole.learn_many(*more)
    for first in range(0, 6, 2):
        merged = streamkde.merge(parts[first:] + parts[:first])
        merged.learn_many(*more)
        assert held_out_loss(merged, *test) < 1.03 * held_out_loss(whole, *test)


@pytest.fixture(scope="module")
def one_pass_of_tiles():
    """Its loss, and what it gives the rare class on average."""
    model, test = fitted(*tiles(72_000)), tiles(8000, seed=1)
    return held_out_loss(model, *test), model.predict_proba_many(test[0])[3].mean()


@pytest.mark.parametrize("cut", ["at random", "by value", "unevenly"])
def test_the_kernels_of_mature_shards_are_tuned_to_each_other(cut, one_pass_of_tiles):
    (X, y), test, rows = tiles(72_000), tiles(8000, seed=1), np.arange(72_000)
    cuts = {"at random": rows % 8, "by value": X.a.argsort().argsort().to_numpy() // 9000}
    parts = shards(X, y, cuts.get(cut, np.minimum(rows // 9000, 4)))
    assert min(part.rows for part in parts) > MOST_ROWS
    loss, rare = one_pass_of_tiles
    for merged in map(streamkde.merge, (parts, parts[::-1])):
        assert held_out_loss(merged, *test) < 1.25 * loss
        assert 0.001 < merged.predict_proba_many(test[0])[3].mean() < 1.25 * rare
        assert merged.class_counts == dict(enumerate(np.bincount(y)))
        assert merged.change_count <= max(part.change_count for part in parts)


def test_mature_shards_with_other_features_classes_and_many_repeats():
    def stream(rows, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.integers(6, size=(rows, 5)) / 2, columns=list("abcde"))
        return X, (2 * (X.a + X.b) + (rng.random(rows) < 0.2)).to_numpy(int) % 3

    (X, y), test = stream(45_000, 0), stream(4000, 1)
    shard_of = np.where(np.arange(len(y)) < 9000, 2, np.minimum(y, 1))
    X.loc[shard_of == 2, "c"] = np.nan
    parts = [fitted(X[shard_of == i].dropna(axis=1), y[shard_of == i]) for i in range(3)]
    assert min(part.rows for part in parts) > MOST_ROWS
    whole = fitted(X, y)
    assert held_out_loss(streamkde.merge(parts), *test) < 1.2 * held_out_loss(whole, *test)


def test_the_order_of_young_shards_does_not_matter_and_they_are_left_alone():
    (X, y), (new, _) = notes(900), notes(50, seed=1)
    parts = shards(X, y, np.arange(900) % 3)
    before = list(map(pickle.dumps, parts))
    first, *others = (
        streamkde.merge(map(pickle.loads, order)).predict_proba_many(new)
        for order in itertools.permutations(before)
    )
    assert all(other.equals(first) for other in others)
    assert streamkde.merge(parts).predict_proba_many(new).equals(first)
    assert list(map(pickle.dumps, parts)) == before


def test_every_kind_of_value_survives_a_young_merge():
    def record(index, kind):
        y = index % 2
        values = {
            "tags": [f"t{y}", f"n{index}"],
            "at": f"2024-03-{1 + index % 28:02}T{3 + 12 * y:02}:{index % 60:02}:00",
            "nested": {"vector": [y + index / 1e4, 0.5]},
            "gap": None if y else index / 7,
        }
        rare = {f"k{y}-{(index + step) % 400}": 1 for step in range(0, 200, 2)}
        return rare if kind == "rare" else {kind: values[kind]}, y

    for kind in ("tags", "at", "nested", "gap", "rare"):
        X, y = zip(*(record(index, kind) for index in range(500)), strict=True)
        merged = fitted(X[:200], y[:200]).merge(fitted(X[200:400], y[200:400]))
        assert held_out_loss(merged, X[400:], y[400:]) < 0.1, kind


def test_a_young_model_keeps_no_text_and_a_mature_one_drops_its_rows():
    X, y = notes(MOST_ROWS + 1)
    X["note"] = "confidential " + X["note"]
    header, arrays = to_parts(fitted(X[:100], y[:100]))
    content = b"".join([repr(header).encode(), *(array.tobytes() for array in arrays.values())])
    assert not any("confidential".encode(code) in content for code in ("utf-8", "utf-32-le"))
    model, sizes = DensityClassifier(), []
    for start in range(0, len(X), 256):  # it matures by its rows or by their size
        model.learn_many(X[start : start + 256], y[start : start + 256])
        sizes.append(len(archive.pack(*to_parts(model))))
    assert np.diff(sizes).min() < -500_000


@pytest.mark.parametrize("young_is_kept", [True, False])
def test_a_tiny_shard_counts_by_its_size(young_is_kept):
    (X, y), (new, _) = orders(20_000), orders(1000, seed=1)
    large, tiny = fitted(X, y), fitted(*orders(10, seed=2))
    if not young_is_kept:  # as in a file of format 1
        tiny._model.driver.transcript.resume(None)
    for merged in (large.merge(tiny), tiny.merge(large)):
        change = merged.predict_proba_many(new)[True] - large.predict_proba_many(new)[True]
        assert change.abs().mean() < 0.015


def test_settings_that_differ_only_in_later_digits_are_refused():
    first, second = (
        DensityClassifier(densities.Pool(densities.Gaussian(half_life=half_life)))
        for half_life in (1.2e5, 1.4e5)
    )
    with pytest.raises(ValueError, match=r"half_life=120000.* and .*half_life=140000"):
        first.merge(second)
    same = DensityClassifier(densities.Pool(densities.Gaussian(half_life=120_000)))
    assert first.merge(same).rows == 0


def test_what_is_no_list_of_models_is_refused():
    with pytest.raises(ValueError, match="no models"):
        streamkde.merge([])
    with pytest.raises(TypeError, match="not str"):
        streamkde.merge([DensityClassifier(), "model.skde"])
