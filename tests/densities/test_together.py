"""What the classical estimators have in common: categories, forgetting, pools and settings."""

import copy

import numpy as np
import pandas as pd
import pytest

from streamkde import DensityClassifier
from streamkde.densities import Gaussian, Mixture, Naive, NearestNeighbors, Parzen, Pool, Series
from tests.densities.helpers import fitted, log_densities, sample
from tests.streams import blobs, error, mixed, replayed, trained

FORGETTING = [Parzen, Series, Mixture, Gaussian, Naive]


@pytest.mark.parametrize("kind", [*FORGETTING, NearestNeighbors])
def test_a_category_multiplies_the_density_by_its_share_of_the_class(kind):
    X, y = sample(2000, 1)
    is_red = np.random.default_rng(1).random(2000) < np.where(y, 0.8, 0.3)
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.where(is_red, "red", "blue")})
    model = fitted(kind(), frame, y)
    both, alone = (model.log_density_one({"size": 51.0, "colour": c}) for c in ("red", None))
    for label in (0, 1):
        share = np.exp(both[label] - alone[label])
        assert share == pytest.approx(is_red[y == label].mean(), abs=0.002)


@pytest.mark.parametrize("kind", FORGETTING)
def test_a_half_life_follows_labels_that_swap(kind):
    X, y = blobs(8000)
    y[6000:] = 1 - y[6000:]
    forgetful, steady = (
        np.mean(fitted(kind(half_life=h), X[:7500], y[:7500]).predict_many(X[7500:]) != y[7500:])
        for h in (200, None)
    )
    assert forgetful < 0.11
    assert steady > 0.5


@pytest.mark.parametrize("kind", FORGETTING)
def test_a_class_that_returns_after_thousands_of_half_lives(kind):
    X, y = blobs(6000, gap=8)
    X[200:5800, 0] -= 8 * y[200:5800]
    y[200:5800] = 0
    proba = DensityClassifier(kind(half_life=3)).predict_proba_learn_many(X, y)
    np.testing.assert_allclose(proba[1:].sum(axis=1), 1)


@pytest.mark.parametrize("kind", [*FORGETTING, NearestNeighbors])
def test_a_small_class_far_beyond_the_others_is_learned(kind):
    X, _ = blobs(4000, gap=0)
    y = np.arange(4000) % 20 == 19
    X[:, 0] += 100 * y
    found = log_densities(fitted(kind(), X[:3000], y[:3000]), X[3000:]) @ [-1, 1] > np.log(19)
    assert found[y[3000:]].mean() > 0.9
    assert found[~y[3000:]].mean() < 0.01


def test_they_work_in_a_pool():
    pool = Pool(Parzen(max_points=None), Series(), NearestNeighbors(max_points=300), Mixture())
    rows, test = mixed(3000), mixed(2000, seed=1)[1001:]
    model = trained(DensityClassifier(pool), rows[::2])
    alone = min(error(trained(DensityClassifier(m), rows[::2]), test) for m in pool.members)
    assert error(model, test) < alone + 0.02
    assert error(model.merge(trained(DensityClassifier(pool), rows[1::2])), test) < alone + 0.02
    assert replayed(copy.deepcopy(model), test) == replayed(model, test)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Parzen, "kernel", "box"),
        (Parzen, "bandwidth", "scott"),
        (Parzen, "bandwidth", 0),
        (Parzen, "recursive", "no"),
        (Parzen, "max_points", 1),
        (Series, "basis", "wavelet"),
        (Series, "terms", 0),
        (Series, "terms", 1000),
        (Series, "half_life", -1),
        (NearestNeighbors, "k", 2.5),
        (Mixture, "components", 0),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        kind(**{name: value})
