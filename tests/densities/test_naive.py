import numpy as np
import pytest
from scipy import stats

from streamkde.densities import Naive
from tests.densities.helpers import faded, fitted, integrals, log_densities, merged, sample, weights

pytestmark = pytest.mark.parametrize("marginal", ["kernel", "series"])


def two_humps(rows):
    X, y = sample(rows, 1)
    return X + 9 * np.random.default_rng(2).integers(2, size=X.shape), y


def assert_matches_scipy(model, X, y, w):
    """Both smooth the same rows, each in its own way, so they agree to a share of the peak."""
    grid = np.linspace(X.min(), X.max(), 100)
    bandwidth = {"kernel": "silverman", "series": 0.08}[model.density.marginal]
    peers = [stats.gaussian_kde(X[y == c, 0], bandwidth, w[y == c]) for c in (0, 1)]
    expected = np.transpose([peer(grid) for peer in peers])
    gap = np.exp(log_densities(model, grid[:, None])) - expected
    assert np.abs(gap).max() < 0.1 * expected.max()


def test_a_marginal_matches_scipys_kernel_estimate(marginal):
    (X, y), w = two_humps(20_000), weights(20_000)
    assert_matches_scipy(fitted(Naive(marginal), X, y, w), X, y, w)


def test_half_life(marginal):
    X, y = two_humps(20_000)
    X[10_000:] += 4
    assert_matches_scipy(fitted(Naive(marginal, half_life=3000), X, y), X, y, faded(20_000, 3000))


def test_the_density_is_the_product_of_the_marginals(marginal):
    X, y = sample(1000, 3)
    model = fitted(Naive(marginal), X, y)
    alone = [log_densities(model, X[:20] * np.where(only, 1, np.nan)) for only in np.eye(3)]
    np.testing.assert_allclose(log_densities(model, X[:20]), sum(alone), atol=1e-5)


def test_it_integrates_to_one(marginal):
    X, y = two_humps(5000)
    np.testing.assert_allclose(integrals(fitted(Naive(marginal), X, y), X), 1, atol=0.02)


def test_a_merge_is_close_to_one_pass(marginal):
    X, y = two_humps(20_000)
    assert_matches_scipy(merged(Naive(marginal), X, y, 8000), X, y, np.ones(20_000))
