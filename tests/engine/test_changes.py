"""The changes of concept that a model reports."""

import pickle

import numpy as np
import pytest

from streamkde import DensityClassifier, densities
from tests.streams import as_rows, blobs, trained


def swapping(rows, every):
    X, y = blobs(rows, features=4)
    return X, y ^ (np.arange(rows) // every % 2)


def learned(X, y, density=None):
    model = DensityClassifier(density)
    model.learn_many(X, y)
    return model


def test_each_change_is_reported_once_and_soon():
    X, y = swapping(12_000, every=3000)
    model = learned(X, y)
    assert model.change_count == 3
    delays = np.subtract(model.changes, [3000, 6000, 9000])
    assert ((delays > 0) & (delays < 100)).all()
    assert trained(DensityClassifier(), as_rows(X, y)[:4000]).changes == model.changes[:1]
    assert pickle.loads(pickle.dumps(model)).changes == model.changes


@pytest.mark.parametrize("gap", [0.0, 1.5, 5.0])
def test_a_stationary_stream_has_none(gap):
    model = learned(*blobs(30_000, features=4, classes=3, gap=gap))
    assert (model.changes, model.change_count) == ([], 0)


def test_a_change_in_what_words_mean():
    rng = np.random.default_rng(0)
    topics = rng.integers(2, size=4000)
    words = rng.integers(200, size=(4000, 8)) + 100 * topics[:, None]
    rows = [{"note": " ".join(f"w{word}" for word in note)} for note in words]
    (change,) = learned(rows, topics ^ (np.arange(4000) >= 2500)).changes
    assert 2500 < change < 2600


def test_only_the_latest_are_listed():
    model = learned(*swapping(600_000, every=1500), densities.Gaussian(half_life=100))
    assert model.change_count == 399
    assert [row // 1500 for row in model.changes] == list(range(144, 400))
