import numpy as np
import pytest
from scipy import special, stats

from streamkde import DensityClassifier
from streamkde.densities import Series
from tests.densities.helpers import (
    faded,
    fitted,
    integrals,
    log_densities,
    merged,
    sample,
    weights,
)

BASES = ["hermite", "cosine"]


def hermite(z, k):
    y = 4.5 * z / np.sqrt(9 + z**2)
    norm = np.sqrt(2.0**k * special.factorial(k) * np.sqrt(np.pi))
    return special.eval_hermite(k, y) * np.exp(-(y**2) / 2) / norm, 40.5 / (9 + z**2) ** 1.5


def cosine(z, k):
    y = (1 + z / np.sqrt(9 + z**2)) / 2
    return np.where(k, np.sqrt(2), 1) * np.cos(k * np.pi * y), 4.5 / (9 + z**2) ** 1.5


def tensor_series(model, X, y, w, queries):
    """The series in all products of one or two features' functions, on the model's scale."""
    frozen, d = model._model.estimate.marginals.sources.numbers, X.shape[1]
    center, scale = frozen.center[:d], frozen.scale[:d]
    basis, k = globals()[model.density.basis], np.arange(model.density.terms)
    at_rows, _ = basis(((X - center) / scale)[..., None], k)
    at_queries, slope = basis(((queries - center) / scale)[..., None], k)
    kernel = np.einsum("qjk,njk->qnj", at_queries * slope / scale[:, None], at_rows).prod(axis=2)
    return np.transpose([np.average(kernel[:, y == c], 1, w[y == c]) for c in np.unique(y)])


def assert_close(model, queries, expected, share):
    """Within a share of the peak: the estimate is lifted above zero, and pulled by one row."""
    gap = np.exp(log_densities(model, queries)) - np.maximum(expected, 0)
    assert np.abs(gap).max() < share * expected.max()


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize(("features", "terms"), [(1, 5), (1, 40), (2, 8)])
def test_it_matches_the_plain_series(basis, features, terms):
    (X, y), w = sample(8000, features), weights(8000)
    model = fitted(Series(basis, terms), X, y, w)
    assert_close(model, X[:100], tensor_series(model, X, y, w, X[:100]), 0.005)


@pytest.mark.parametrize("basis", BASES)
def test_half_life(basis):
    X, y = sample(12_000)
    X[6000:] += 1
    model = fitted(Series(basis, 6, half_life=2000), X, y)
    assert_close(model, X[:100], tensor_series(model, X, y, faded(12_000, 2000), X[:100]), 0.005)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("features", [1, 2])
def test_it_integrates_to_about_one(basis, features):
    X, y = sample(8000, features)
    model = fitted(Series(basis, 10), X, y)
    np.testing.assert_allclose(integrals(model, X), 1, atol=0.03)


@pytest.mark.parametrize("basis", BASES)
def test_more_rows_bring_more_terms_and_a_closer_fit(basis):
    rng, grid = np.random.default_rng(0), np.linspace(-4, 4, 200)[:, None]
    X = rng.normal(rng.choice([-2, 0, 2], (30_000, 1)), 0.4)
    truth = stats.norm.pdf(grid, [-2, 0, 2], 0.4).mean(axis=1, keepdims=True)
    early, late = (
        np.abs(np.exp(log_densities(fitted(Series(basis), X[:n], [0] * n), grid)) - truth).max()
        for n in (100, 30_000)
    )
    assert late < 0.025 < 0.1 < early


def test_a_missing_feature_leaves_the_others_series():
    X, y = sample(4000)
    model = fitted(Series(terms=8), X, y)
    expected = tensor_series(model, X[:, :1], y, np.ones(4000), X[:50, :1])
    assert_close(model, X[:50, :1], expected, 0.005)


@pytest.mark.parametrize("basis", BASES)
def test_at_ten_features_it_finds_shifts_and_an_interaction(basis):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12_000, 10)), rng.integers(2, size=12_000)
    for data, labels, limit in [
        (X + 0.7 * y[:, None], y, 0.16),  # the Bayes risk is 0.134
        (X, X[:, 0] * X[:, 7] > 0, 0.15),  # naive Bayes can only guess
    ]:
        model = fitted(Series(basis), data[:10_000], labels[:10_000])
        assert np.mean(model.predict_many(data[10_000:]) != labels[10_000:]) < limit


@pytest.mark.parametrize("basis", BASES)
def test_a_class_far_outside_the_first_scale_is_learned_and_the_first_is_kept(basis):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 5000)
    X = rng.normal(size=(10_000, 2)) + [12, 0] * y[:, None]
    model = fitted(Series(basis), X, y)
    assert np.mean(model.predict_many(X) != y) < 0.01
    grid = np.linspace(-4, 4, 100)[:, None]
    assert np.trapezoid(np.exp(log_densities(model, grid)[:, 0]), grid[:, 0]) > 0.9


def test_on_equal_scales_a_merge_equals_one_pass():
    X, y = sample(3000, 3, classes=3)
    X[1000:1256] = X[:256]  # a series takes its scale from the first 256 rows
    shards = [fitted(Series(), X[part], y[part]) for part in (slice(1000), slice(1000, None))]
    np.testing.assert_allclose(
        log_densities(shards[0].merge(shards[1]), X[:50]),
        log_densities(fitted(Series(), X, y), X[:50]),
        atol=1e-5,
    )


@pytest.mark.parametrize("basis", BASES)
def test_on_other_scales_a_merge_is_close_to_one_pass(basis):
    X, y = sample(8000)
    X[4000:] += 2
    density = Series(basis, 12)
    expected = np.exp(log_densities(fitted(density, X, y), X[:100]))
    assert_close(merged(density, X, y, 4000), X[:100], expected, 0.03)


def test_pairs_survive_a_merge_of_shards_that_met_their_features_in_another_order():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    y = X[:, 0] * X[:, 1] > 0
    first, second = fitted(Series(), X[:20], y[:20]), DensityClassifier(Series())
    second.learn_one({1: 0.5}, True)
    second.learn_many(X[20:3000], y[20:3000])
    assert np.mean(first.merge(second).predict_many(X[3000:]) != y[3000:]) < 0.06
