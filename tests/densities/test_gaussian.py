import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from streamkde.densities import Gaussian
from tests.densities.helpers import faded, fitted, integrals, log_densities, merged, sample, weights

PEERS = {
    "full": QuadraticDiscriminantAnalysis,
    "shared": LinearDiscriminantAnalysis,
    "diagonal": GaussianNB,
}
pytestmark = pytest.mark.parametrize("covariance", PEERS)


def normal(covariance, X, y, w, queries):
    classes = [y == label for label in np.unique(y)]
    means = [np.average(X[own], 0, w[own]) for own in classes]
    matrices = [np.cov(X[own].T, aweights=w[own], ddof=0) for own in classes]
    if covariance == "shared":
        matrices = [np.average(matrices, 0, [w[own].sum() for own in classes])] * len(classes)
    elif covariance == "diagonal":
        matrices = [np.diag(np.diag(matrix)) for matrix in matrices]
    peers = map(stats.multivariate_normal, means, matrices)
    return np.transpose([peer.logpdf(queries) for peer in peers])


def test_it_matches_scipy(covariance):
    (X, y), w = sample(1500, 4, classes=3), weights(1500)
    actual = log_densities(fitted(Gaussian(covariance), X, y, w), X[:50])
    np.testing.assert_allclose(actual, normal(covariance, X, y, w, X[:50]), rtol=1e-3)


def test_it_decides_as_scikit_learn_does(covariance):
    (X, y), queries = sample(1500, 4, classes=3), sample(1000, 4, classes=3, seed=1)[0]
    expected = PEERS[covariance]().fit(X, y).predict(queries)
    assert np.mean(fitted(Gaussian(covariance), X, y).predict_many(queries) != expected) < 0.01


def test_a_missing_feature_is_integrated_out(covariance):
    X, y = sample(1500, 3)
    actual = log_densities(fitted(Gaussian(covariance), X, y), X[:50] * [1, np.nan, 1])
    expected = normal(covariance, X[:, ::2], y, np.ones(1500), X[:50, ::2])
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_it_integrates_to_one(covariance):
    X, y = sample(600)
    np.testing.assert_allclose(integrals(fitted(Gaussian(covariance), X, y), X), 1, atol=1e-3)


def test_half_life(covariance):
    X, y = sample(2000)
    X[1000:] += 5
    actual = log_densities(fitted(Gaussian(covariance, half_life=300), X, y), X[-50:])
    expected = normal(covariance, X, y, faded(2000, 300), X[-50:])
    np.testing.assert_allclose(actual, expected, rtol=2e-3)


def test_a_merge_equals_one_pass(covariance):
    X, y = sample(1500, 4, classes=3)
    actual = log_densities(merged(Gaussian(covariance), X, y, 400), X[:50])
    np.testing.assert_allclose(actual, normal(covariance, X, y, np.ones(1500), X[:50]), rtol=1e-3)
