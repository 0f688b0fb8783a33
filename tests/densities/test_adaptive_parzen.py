import numpy as np
import pytest

from streamkde import DensityClassifier, densities
from tests.streams import blobs


def reference_posterior(model, X, y, query):
    """The formula, in NumPy, with the scale and the metric that the model has learned."""
    state, features = model._model.driver.arrays(), X.shape[1]
    center, scale = (state[f"row.space.scaling.{name}"][:features] for name in ("center", "scale"))
    stored, point = (2 * np.arcsinh((rows - center) / scale / 2) for rows in (X, query))
    age = np.array([np.sum(y[index + 1 :] == label) for index, label in enumerate(y)])
    distance = (stored - point) ** 2 @ state["estimate.metric.sharpness"][:features]
    distance += age * np.exp(state["estimate.metric.log_ageing"]) * 3 / 1024
    nearest = np.argsort(distance)[:32]
    kernel = (1 + distance[nearest]) ** -np.exp(state["estimate.metric.log_tail"])
    share = np.bincount(y[nearest], kernel, 3) / kernel.sum() + 0.05 * np.bincount(y) / len(y)
    return dict(enumerate(share / share.sum()))


@pytest.mark.parametrize("features", [1, 4, 7])
def test_it_matches_the_formula(features):
    X, y = blobs(120, features, classes=3, gap=2)
    model = DensityClassifier(densities.AdaptiveParzen())
    model.learn_many(X, y)
    for query in X[:30] * 0.9:
        expected = reference_posterior(model, X, y, query)
        assert model.predict_proba_one(dict(enumerate(query))) == pytest.approx(expected, abs=1e-3)


def test_it_learns_to_ignore_irrelevant_features():
    X = np.random.default_rng(0).uniform(-1, 1, (6000, 20))
    y = X[:, 0] * X[:, 1] > 0
    model = DensityClassifier(densities.AdaptiveParzen(max_points=512))
    model.learn_many(X[:5000], y[:5000])
    assert np.mean(model.predict_many(X[5000:]) != y[5000:]) < 0.05


def test_a_window_forgets_what_has_left_it():
    X, y = blobs(2200, gap=8)
    y[2000:] = 1 - y[2000:]
    model = DensityClassifier(densities.AdaptiveParzen(window=64))
    model.learn_many(X[:2100], y[:2100])
    assert (model.predict_many(X[2100:]) == y[2100:]).all()
