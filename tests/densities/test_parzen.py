import copy

import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import KernelDensity

from streamkde.densities import Parzen
from tests.densities.helpers import (
    faded,
    fitted,
    integrals,
    log_densities,
    merged,
    sample,
    weights,
    within_variance,
)

KERNELS = ["gaussian", "epanechnikov"]


def kernel_density(X, y, queries, w=None, **settings):
    w = np.ones(len(y)) if w is None else w
    peers = [KernelDensity(**settings).fit(X[y == c], sample_weight=w[y == c]) for c in set(y)]
    return np.transpose([peer.score_samples(queries) for peer in peers])


def by_the_rule(X, y, label, queries, recursive):
    own, d, within = X[y == label], X.shape[1], within_variance(X, y)
    spread = np.sqrt(within * np.mean(own.var(axis=0) / within))
    rank = np.arange(1, len(own) + 1) if recursive else np.full(len(own), len(own))
    bandwidth = (4 / (d + 2) / rank[:, None]) ** (1 / (d + 4)) * spread
    return np.log(stats.norm.pdf(queries[:, None], own, bandwidth).prod(axis=2).mean(axis=1))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("features", [1, 2, 5])
def test_a_given_bandwidth_matches_scikit_learn(kernel, features):
    (X, y), w = sample(1500, features), weights(1500)
    model = fitted(Parzen(kernel, bandwidth=7.0, max_points=None), X, y, w)
    queries = X[:40] + 0.3
    expected = kernel_density(X, y, queries, w, kernel=kernel, bandwidth=7.0)
    actual = log_densities(model, queries)
    np.testing.assert_allclose(np.exp(actual), np.exp(expected), rtol=1e-3, atol=1e-16)


@pytest.mark.parametrize("recursive", [True, False])
@pytest.mark.parametrize("features", [1, 3])
def test_the_normal_reference_rule(recursive, features):
    X, y = sample(900, features)
    model = fitted(Parzen(bandwidth="normal", recursive=recursive, max_points=None), X, y)
    queries = X[:30] + 0.3
    expected = np.transpose([by_the_rule(X, y, c, queries, recursive) for c in (0, 1)])
    np.testing.assert_allclose(log_densities(model, queries), expected, atol=1e-3)


def test_for_one_feature_the_rule_is_silvermans():
    X, y = sample(2000, 1)
    model = fitted(Parzen(bandwidth="normal", recursive=False), X, y)
    expected = stats.gaussian_kde(X[y == 1, 0], "silverman").logpdf(X[:30, 0])
    np.testing.assert_allclose(log_densities(model, X[:30])[:, 1], expected, atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("max_points", [32, None])
def test_it_integrates_to_one(kernel, max_points):
    X, y = sample(600)
    model = fitted(Parzen(kernel, max_points=max_points), X, y)
    np.testing.assert_allclose(integrals(model, X), 1, atol=0.005)


def test_a_missing_feature_is_integrated_out():
    X, y = sample(500)
    model = fitted(Parzen(bandwidth=2.0), X, y)
    expected = kernel_density(X[:, :1], y, X[:20, :1], bandwidth=2.0)
    np.testing.assert_allclose(log_densities(model, X[:20, :1]), expected, atol=1e-4)


def test_half_life():
    X, y = sample(900)
    model = fitted(Parzen(bandwidth=3.0, half_life=100), X, y)
    expected = kernel_density(X, y, X[-20:], faded(900, 100), bandwidth=3.0)
    np.testing.assert_allclose(log_densities(model, X[-20:]), expected, atol=1e-4)


def test_merged_kernels_stay_close_to_the_exact_estimate():
    X, y = sample(8000)
    few = fitted(Parzen(bandwidth=2.0, max_points=300), X, y)
    exact = np.exp(kernel_density(X, y, X[:200], bandwidth=2.0))
    assert np.abs(np.exp(log_densities(few, X[:200])) - exact).max() < 0.04 * exact.max()
    assert few._raw_memory_usage == fitted(few.density, X[:400], y[:400])._raw_memory_usage


def test_every_class_keeps_a_kernel_however_few_are_allowed():
    y = np.arange(400) % 20
    X = 10 * y[:, None] + np.random.default_rng(0).normal(size=(400, 1))
    assert (fitted(Parzen(max_points=2), X, y).predict_many(X) == y).all()


@pytest.mark.parametrize("bandwidth", [3.0, "normal"])
def test_a_merge_equals_one_pass(bandwidth):
    X, y = sample(2000, classes=3)
    density = Parzen(bandwidth=bandwidth, recursive=False, max_points=None)
    model, whole = merged(density, X[:1200], y[:1200], 500), fitted(density, X, y)
    model.learn_many(X[1200:], y[1200:])
    np.testing.assert_allclose(
        log_densities(copy.deepcopy(model), X[:30]), log_densities(whole, X[:30]), atol=1e-3
    )


def test_a_merge_stays_within_max_points():
    X, y = sample(3000)
    density = Parzen(bandwidth=3.0, max_points=200)
    model, whole = merged(density, X, y, 1000), fitted(density, X, y)
    assert model._raw_memory_usage == whole._raw_memory_usage
    gap = log_densities(model, X[:100]) - log_densities(whole, X[:100])
    assert np.median(np.abs(gap)) < 0.02


def test_cross_validation_finds_the_features_that_matter():
    X = np.random.default_rng(0).normal(size=(5000, 10))
    y = X[:, 0] * X[:, 7] > 0
    tuned, ruled = (
        np.mean(fitted(Parzen(bandwidth=b), X[:4000], y[:4000]).predict_many(X[4000:]) != y[4000:])
        for b in ("cv", "normal")
    )
    assert tuned < 0.06 < 0.15 < ruled


@pytest.mark.parametrize("kernel", KERNELS)
def test_cross_validation_resolves_a_chessboard(kernel):
    X = np.random.default_rng(0).uniform(0, 4, (7000, 2))
    y = X.astype(int).sum(axis=1) % 2
    model = fitted(Parzen(kernel), X[:6000], y[:6000])
    assert np.mean(model.predict_many(X[6000:]) != y[6000:]) < 0.05


def test_a_recurring_sentinel_does_not_blur_a_feature():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    y = np.abs(X[:, 0]) > 0.7
    X[::100, 0] = 99_999
    model = fitted(Parzen(), X[:3000], y[:3000])
    assert np.mean(model.predict_many(X[3000:]) != y[3000:]) < 0.05
