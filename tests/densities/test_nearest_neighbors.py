import math

import numpy as np
import pytest
from scipy import special
from sklearn.neighbors import KNeighborsClassifier

from streamkde.densities import NearestNeighbors
from tests.densities.helpers import fitted, log_densities, merged, sample, weights, within_variance


def loftsgaarden_quesenberry(X, y, queries, k, w=None):
    w = np.ones(len(y)) if w is None else w
    spread, d, columns = np.sqrt(within_variance(X, y)), X.shape[1], []
    for label in np.unique(y):
        distance = np.linalg.norm((queries[:, None] - X[y == label]) / spread, axis=2)
        radius = np.sort(distance, axis=1)[:, k - 1]
        volume = np.pi ** (d / 2) / special.gamma(d / 2 + 1) * radius**d * spread.prod()
        inside = (distance <= radius[:, None]) @ w[y == label] / w[y == label].sum()
        columns.append(np.log(inside * (k - 1) / k / volume))
    return np.transpose(columns)


@pytest.mark.parametrize("features", [1, 2, 6])
@pytest.mark.parametrize("k", [2, 25])
def test_it_matches_the_formula(features, k):
    (X, y), queries = sample(1500, features, classes=3), sample(40, features, seed=1)[0]
    model = fitted(NearestNeighbors(k, max_points=None), X, y)
    expected = loftsgaarden_quesenberry(X, y, queries, k)
    np.testing.assert_allclose(log_densities(model, queries), expected, atol=2e-3)


@pytest.mark.parametrize("rows", [300, 3000])
def test_k_grows_with_the_rows(rows):
    (X, y), queries = sample(rows), sample(40, seed=1)[0]
    expected = loftsgaarden_quesenberry(X, y, queries, math.ceil((rows / 2) ** (1 / 3)))
    actual = log_densities(fitted(NearestNeighbors(), X, y), queries)
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_rows_count_by_their_weights():
    (X, y), w, queries = sample(800, 1), weights(800), sample(40, 1, seed=1)[0]
    actual = log_densities(fitted(NearestNeighbors(10), X, y, w), queries)
    np.testing.assert_allclose(actual, loftsgaarden_quesenberry(X, y, queries, 10, w), atol=1e-3)


@pytest.mark.parametrize("k", [1, 5])
def test_with_two_classes_it_is_the_vote_of_2k_minus_1_neighbours(k):
    (X, y), queries = sample(600), sample(200, seed=1)[0]
    spread = np.sqrt(within_variance(X, y))
    vote = KNeighborsClassifier(2 * k - 1).fit(X / spread, y).predict(queries / spread)
    model = fitted(NearestNeighbors(k), X, y)
    scores = log_densities(model, queries) + np.log(np.bincount(y))
    np.testing.assert_array_equal(scores.argmax(axis=1), vote)


def test_a_missing_feature_is_left_out():
    (X, y), queries = sample(800), sample(40, seed=1)[0][:, :1]
    actual = log_densities(fitted(NearestNeighbors(10), X, y), queries)
    expected = loftsgaarden_quesenberry(X[:, :1], y, queries, 10)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_bounded_store_keeps_each_classs_latest_rows():
    X, y = sample(3000, 1)[0], np.arange(3000) % 2
    queries = sample(40, 1, seed=1)[0]
    actual = log_densities(fitted(NearestNeighbors(5, max_points=200), X, y), queries)
    expected = loftsgaarden_quesenberry(X[-200:], y[-200:], queries, 5)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_merge_equals_one_pass():
    (X, y), queries = sample(2000, classes=3), sample(40, seed=1)[0]
    density = NearestNeighbors(max_points=None)
    actual = log_densities(merged(density, X, y, 700), queries)
    np.testing.assert_allclose(actual, log_densities(fitted(density, X, y), queries), atol=1e-3)
