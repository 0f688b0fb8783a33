"""Data and measurements that the tests of every estimator share."""

import numpy as np

from streamkde import DensityClassifier


def sample(rows, features=2, classes=2, seed=0):
    """Correlated normal classes of unequal spread, in units that are far from standard."""
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), rng.integers(classes, size=rows - classes)]
    mixing = np.eye(features) + 0.5 * np.eye(features, k=1)
    X = rng.normal(size=(rows, features)) @ mixing * (1 + y[:, None] / 2) + y[:, None]
    return 50 + X * 3 * np.arange(1, features + 1), y


def weights(rows):
    return np.random.default_rng(1).uniform(0.5, 2, rows)


def faded(rows, half_life):
    """The weight that each row has left at the end."""
    return 0.5 ** (np.arange(rows)[::-1] / half_life)


def fitted(density, X, y, w=1.0):
    model = DensityClassifier(density)
    model.learn_many(X, y, w)
    return model


def merged(density, X, y, cut):
    """Two shards merged. The second meets the classes in the opposite order."""
    order = np.arange(cut, len(y))
    firsts = np.unique(y[cut:], return_index=True)[1][::-1]
    order = np.r_[order[firsts], np.delete(order, firsts)]
    second = fitted(density, X[order], y[order])
    return fitted(density, X[:cut], y[:cut]).merge(second)


def log_densities(model, queries):
    """By query, and by class in sorted order. NaN marks a missing value."""
    answers = [model.log_density_one(dict(enumerate(x))) for x in np.asarray(queries).tolist()]
    return np.array([[answer[label] for label in sorted(answer)] for answer in answers])


def integrals(model, X):
    """Each class's density summed over a grid that reaches well past the data."""
    points = {1: 2000, 2: 90}[X.shape[1]]
    margin = np.ptp(X, axis=0) / 2
    axes = np.linspace(X.min(axis=0) - margin, X.max(axis=0) + margin, points).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, X.shape[1])
    return np.exp(log_densities(model, grid)).sum(axis=0) * np.prod(axes[:, 1] - axes[:, 0])


def within_variance(X, y):
    return sum(X[y == label].var(axis=0) * np.mean(y == label) for label in np.unique(y))
