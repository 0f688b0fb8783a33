"""The speed of lone estimators, as ratios to their peers in river and scikit-learn.

Run `python benchmarks/estimators.py`. Times are processor time, the best of a few runs, after
compiling. Errors are expected ones, under the true posterior at each query.
"""

import time

import numpy as np
from river import datasets, naive_bayes, neighbors
from sklearn.neighbors import KernelDensity

from streamkde import DensityClassifier, densities

REPEATS = 3
ROWS = 20_000
PEER_ROWS = 2_000  # river's classifiers take about as long for each later row
QUERIES = 2_000
RIVALS = [
    (naive_bayes.GaussianNB, [densities.Gaussian(), densities.Naive(), densities.Series()]),
    (neighbors.KNNClassifier, [densities.NearestNeighbors()]),
]


def blobs(rows, features, classes):
    """Each class is a mixture of three normal blobs. Returns X, y and the true posterior."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(classes, 3, features)) * 3 / np.sqrt(features)
    y = rng.integers(classes, size=rows)
    X = centers[y, rng.integers(3, size=rows)] + rng.normal(size=(rows, features))
    density = np.exp(-np.square(X[:, None, None] - centers).sum(axis=3) / 2).sum(axis=2)
    return X, y, density / density.sum(axis=1, keepdims=True)


def bundled(dataset):
    rows, labels = zip(*dataset, strict=True)
    return np.array([list(x.values()) for x in rows]), np.unique(labels, return_inverse=True)[1]


def streams():
    return {
        "Bananas (2 features, 2 classes)": bundled(datasets.Bananas()),
        "Blobs (10 features, 3 classes)": blobs(ROWS, 10, 3)[:2],
        "ImageSegments (18 features, 7 classes)": bundled(datasets.ImageSegments()),
    }


def best_time(work, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def seconds_by_row(make, X, y):
    """For `predict_proba_one` and `learn_one`, per row."""
    names = [f"x{feature}" for feature in range(X.shape[1])]
    rows = [dict(zip(names, values, strict=True)) for values in X.tolist()]

    def replay():
        model = make()
        for x, label in zip(rows, y.tolist(), strict=True):
            model.predict_proba_one(x)
            model.learn_one(x, label)

    return best_time(replay) / len(y)


def seconds_in_batch(make, X, y):
    return best_time(lambda: make().predict_proba_learn_many(X, y)) / len(y)


def against_river():
    lines = [
        "| Stream | Estimator | Peer | Peer, µs a row | Row by row | In a batch |",
        "| --- | --- | --- | ---: | ---: | ---: |",
    ]
    for name, (X, y) in streams().items():
        for peer, estimators in RIVALS:
            theirs = seconds_by_row(peer, X[:PEER_ROWS], y[:PEER_ROWS])
            for density in estimators:
                make = DensityClassifier(density).clone
                by_row, in_batch = seconds_by_row(make, X, y), seconds_in_batch(make, X, y)
                lines.append(
                    f"| {name} | {type(density).__name__} | {peer.__name__} | {theirs * 1e6:.0f} "
                    f"| {theirs / by_row:.1f}x | {theirs / in_batch:.1f}x |"
                )
    return "\n".join(lines)


def kernel_density_rule(X, y):
    """The Bayes rule on one `KernelDensity` per class, with Scott's bandwidth on scaled data."""
    scale, counts = X.std(axis=0), np.bincount(y)
    fitted = [KernelDensity(bandwidth="scott").fit(X[y == c] / scale) for c in range(len(counts))]
    return lambda X: np.transpose([f.score_samples(X / scale) for f in fitted]) + np.log(counts)


def parzen_line(features):
    X, y, posterior = blobs(ROWS + QUERIES, features, 3)
    X, y, queries, posterior = X[:ROWS], y[:ROWS], X[ROWS:], posterior[ROWS:]
    model, peer, scores = DensityClassifier(densities.Parzen()), kernel_density_rule(X, y), []
    model.learn_many(X, y)
    peer_time = best_time(lambda: scores.append(peer(queries)), repeats=1)
    ours, theirs = (
        1 - posterior[np.arange(QUERIES), decisions].mean()
        for decisions in (model.predict_many(queries), scores[0].argmax(axis=1))
    )
    ratio = peer_time / best_time(lambda: model.predict_proba_many(queries))
    return f"| {features} | {ratio:.0f}x | {ours:.4f} | {theirs:.4f} |"


def against_scikit_learn():
    header = [
        f"| Features, after {ROWS:,} rows | Parzen's speed | Its error | KernelDensity's error |",
        "| ---: | ---: | ---: | ---: |",
    ]
    return "\n".join(header + [parzen_line(features) for features in (2, 5, 10)])


def table():
    """How many times as fast as its peer each estimator is, in Markdown."""
    return f"{against_river()}\n\n{against_scikit_learn()}"


def main():
    print(table())


if __name__ == "__main__":
    main()
