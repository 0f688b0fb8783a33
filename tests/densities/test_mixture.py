import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

from streamkde import DensityClassifier
from streamkde.densities import Mixture
from tests.densities.helpers import faded, fitted, integrals, log_densities, merged, sample, weights


def three_blobs(rows, seed):
    rng = np.random.default_rng(seed)
    blob = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    centers, shapes = np.array([[0, 0], [6, 1], [1, 7]]), rng.normal(size=(3, 2, 2)) / 3 + np.eye(2)
    return centers[blob] + np.einsum("nij,nj->ni", shapes[blob], rng.normal(size=(rows, 2)))


def normal(X, y, w, queries):
    moments = [
        (np.average(X[y == c], 0, w[y == c]), np.cov(X[y == c].T, aweights=w[y == c], ddof=0))
        for c in np.unique(y)
    ]
    return np.transpose([stats.multivariate_normal(*m).logpdf(queries) for m in moments])


def assert_close(actual, expected):
    """But for a few rows' worth of shrinkage."""
    np.testing.assert_allclose(actual, expected, rtol=0.005)


def test_one_component_is_a_normal_density():
    (X, y), w = sample(10_000, 3), weights(10_000)
    model = fitted(Mixture(1), X, y, w)
    assert_close(log_densities(model, X[:50]), normal(X, y, w, X[:50]))
    assert_close(log_densities(model, X[:50, :2]), normal(X[:, :2], y, w, X[:50, :2]))


def test_half_life():
    X, y = sample(8000)
    X[4000:] += 5
    model = fitted(Mixture(1, half_life=1500), X, y)
    assert_close(log_densities(model, X[-50:]), normal(X, y, faded(8000, 1500), X[-50:]))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shards", [1, 2])
def test_it_matches_batch_em(seed, shards):
    X, y = three_blobs(8000, seed), np.zeros(8000, int)
    model = fitted(Mixture(3), X, y) if shards == 1 else merged(Mixture(3), X, y, 3000)
    expected = GaussianMixture(3, n_init=3, tol=1e-5, random_state=0).fit(X).score_samples(X[:2000])
    gap = log_densities(model, X[:2000])[:, 0] - expected
    assert abs(gap.mean()) < 0.015  # nats
    assert np.median(np.abs(gap)) < 0.1


@pytest.mark.parametrize("components", [None, 1, 4])
def test_it_integrates_to_one(components):
    X, y = sample(1500)
    np.testing.assert_allclose(integrals(fitted(Mixture(components), X, y), X), 1, atol=0.002)


def test_a_merge_of_single_components_equals_one_pass():
    X, y = sample(4096, 3, classes=3)
    model, whole = merged(Mixture(1), X, y, 1500), fitted(Mixture(1), X, y)
    np.testing.assert_allclose(
        log_densities(model, X[:50]), log_densities(whole, X[:50]), atol=0.005
    )


def test_it_follows_blobs_that_move_long_after_the_start():
    y = np.zeros(6000, int)
    model, later = (
        fitted(Mixture(half_life=300), three_blobs(6000, 0), y),
        three_blobs(6500, 1) + 30,
    )
    model.learn_many(later[:6000], y)
    expected = GaussianMixture(3, random_state=0).fit(later[:6000]).score(later[6000:])
    assert log_densities(model, later[6000:]).mean() > expected - 0.15


def test_past_32_features_covariances_are_diagonal():
    X, y = sample(8000, 40)
    peers = [stats.norm(X[y == c].mean(axis=0), X[y == c].std(axis=0)) for c in (0, 1)]
    expected = np.transpose([peer.logpdf(X[:30]).sum(axis=1) for peer in peers])
    assert_close(log_densities(fitted(Mixture(1), X, y), X[:30]), expected)


def test_light_rows_may_fade_to_nothing():
    X, model = three_blobs(64, seed=0), DensityClassifier(Mixture(half_life=0.01))
    model.learn_many(X, np.arange(64) % 2, w=1e-30)
    assert np.isfinite(model.predict_proba_many(X)).all()


def test_more_components_than_stored_rows_are_refused():
    with pytest.raises(ValueError, match="components is limited to 2048"):
        Mixture(components=10**9)
