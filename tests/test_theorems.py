"""Greblicki's two theorems, on problems whose Bayes rule is known, and published results."""

import functools

import numpy as np
import pytest
from scipy import stats

from streamkde import DensityClassifier
from streamkde.densities import Gaussian, Mixture, NearestNeighbors, Parzen, Pool, Series

ROWS = 20_000
CONSISTENT = [Parzen, Series, NearestNeighbors, Mixture, Pool]

# Each blob is (class, share of all rows, centre, standard deviations, correlation).
PROBLEMS = {
    "crossed": [
        (0, 0.25, (-1.5, -1.5), (0.9, 0.9), 0),
        (0, 0.25, (1.5, 1.5), (0.9, 0.9), 0),
        (1, 0.25, (-1.5, 1.5), (0.9, 0.9), 0),
        (1, 0.25, (1.5, -1.5), (0.9, 0.9), 0),
    ],
    "three classes": [
        (0, 0.30, (0, 0), (1.0, 0.6), 0.5),
        (0, 0.20, (4, 4), (0.7, 0.7), 0),
        (1, 0.15, (2.5, 0), (0.6, 1.2), 0),
        (1, 0.15, (-1, 3.5), (1.0, 0.8), -0.4),
        (2, 0.12, (1.5, 2.5), (0.8, 0.8), 0),
        (2, 0.08, (5, 1), (0.7, 1.0), 0.3),
    ],
    "chessboard": [
        ((i + j) % 2, 1 / 16, (i, 100 * j), (0.3, 30), 0) for i in range(4) for j in range(4)
    ],
}
LOSSES = {"0-1": {}, "unequal": {(0, 1): 4.0, (1, 0): 0.5}}


def normal(center, deviations, correlation):
    matrix = np.outer(deviations, deviations) * [[1, correlation], [correlation, 1]]
    return stats.multivariate_normal(center, matrix)


def draw(problem, rows, seed):
    rng, blobs = np.random.default_rng(seed), PROBLEMS[problem]
    chosen = rng.choice(len(blobs), rows, p=[blob[1] for blob in blobs])
    draws = np.array([normal(*blob[2:]).rvs(rows, rng) for blob in blobs])
    return draws[chosen, np.arange(rows)], np.array([blob[0] for blob in blobs])[chosen]


def regrets(problem, X, loss):
    """By row and action, how far the true expected loss exceeds that of the Bayes rule."""
    classes = range(1 + max(blob[0] for blob in PROBLEMS[problem]))
    joint = np.zeros((len(X), len(classes)))
    for label, share, *shape in PROBLEMS[problem]:
        joint[:, label] += share * normal(*shape).pdf(X)
    table = [
        [loss.get((action, truth), action != truth) for action in classes] for truth in classes
    ]
    risks = joint / joint.sum(axis=1, keepdims=True) @ np.array(table, float)
    return risks - risks.min(axis=1, keepdims=True)


@functools.cache
def trained(kind, problem, rows):
    model = DensityClassifier(kind())
    model.learn_many(*(part[:rows] for part in draw(problem, ROWS, seed=0)))
    return model


def decisions(model, X, loss):
    model.loss = loss or None
    return model.predict_many(X)


def excess_risk(model, problem, loss):
    X, _ = draw(problem, 5000, seed=1)
    return regrets(problem, X, loss)[np.arange(len(X)), decisions(model, X, loss)].mean()


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("kind", CONSISTENT)
class TestDefaultSettings:
    def test_decisions_at_fixed_points_settle_on_the_optimal_ones(self, kind, problem, loss):
        """At points where the best action is clear, and which are not deep in the tails."""
        X, _ = draw(problem, 300, seed=2)
        density = sum(share * normal(*shape).pdf(X) for _, share, *shape in PROBLEMS[problem])
        regret = regrets(problem, X, loss)
        is_clear = (np.sort(regret)[:, 1] > 0.4) & (density > np.quantile(density, 0.1))
        assert is_clear.sum() > 100
        optimal = regret[is_clear].argmin(axis=1)
        early, *late = (
            np.mean(decisions(trained(kind, problem, rows), X[is_clear], loss) == optimal)
            for rows in (20, ROWS // 2, ROWS)
        )
        assert early < min(late)
        assert min(late) > 0.98  # the theorem's is a limit, so a few may still stray

    def test_the_risk_falls_to_the_bayes_risk(self, kind, problem, loss):
        early, late = (excess_risk(trained(kind, problem, n), problem, loss) for n in (200, ROWS))
        assert late < min(early, 0.01)


@pytest.mark.parametrize(
    "density",
    [
        Parzen(bandwidth="normal", max_points=None),
        Parzen("epanechnikov", "normal", recursive=False, max_points=None),
        NearestNeighbors(max_points=None),
        Series("cosine"),
    ],
    ids=["recursion", "parzen", "neighbours", "cosine"],
)
def test_the_textbook_estimates_reach_the_bayes_risk(density):
    model = DensityClassifier(density)
    model.learn_many(*draw("three classes", ROWS, seed=0))
    assert excess_risk(model, "three classes", {}) < 0.01


def test_one_normal_per_class_does_not():
    assert excess_risk(trained(Gaussian, "chessboard", ROWS), "chessboard", {}) > 0.2


def waveform(rows, rng):
    """Breiman's problem: a blend of two of three triangular waves, in noise. Bayes risk: 0.14."""
    waves = np.maximum(6 - np.abs(np.arange(1, 22) - np.array([[11], [15], [7]])), 0)
    y, blend = rng.integers(3, size=rows), rng.random((rows, 1))
    first, second = waves[[0, 0, 1]][y], waves[[1, 2, 2]][y]
    return blend * first + (1 - blend) * second + rng.normal(size=(rows, 21)), y


def waveform_error(density):
    rng, errors = np.random.default_rng(0), []
    for _ in range(30):
        model, (X, y) = DensityClassifier(density), waveform(1000, rng)
        model.learn_many(*waveform(300, rng))
        errors.append(np.mean(model.predict_many(X) != y))
    return np.mean(errors)


@pytest.mark.parametrize(("covariance", "published"), [("shared", 0.191), ("full", 0.205)])
def test_waveform_by_discriminant_analysis(covariance, published):
    """The Elements of Statistical Learning's figures, which are means of ten runs."""
    assert waveform_error(Gaussian(covariance)) == pytest.approx(published, abs=0.02)


def test_waveform_by_mixtures_of_three():
    assert waveform_error(Mixture(components=3)) <= 0.185
