"""Each estimator's risk falls to the Bayes risk, and the decision regions settle.

    python demos/bayes_risk.py    # writes bayes_risk.png

Each class is a mixture of normal clusters, so the best possible rule is known.
The first run compiles each estimator, which takes a minute or two. docs/picture.png is this
picture, reduced to 128 colours.
"""

import numpy as np
from matplotlib import pyplot
from matplotlib.colors import LinearSegmentedColormap
from scipy.spatial.distance import cdist

from streamkde import DensityClassifier, densities

CENTERS = np.array([[-2, 1.2], [0.2, -0.2], [2, 1.5], [-1.6, -1.2], [0, 2], [2.1, -1]])
CLASS_OF_CLUSTER = np.array([0, 0, 0, 1, 1, 1])
SPREAD = 0.7
SIZES = [20, 50, 200, 500, 2000, 5000, 20_000]
SNAPSHOTS = [20, 200, 20_000]
COLOURS = np.array(["#0072b2", "#d55e00"])
ESTIMATORS = {
    "default pool": densities.Pool(),
    "Parzen": densities.Parzen(),
    "Series": densities.Series(),
    "NearestNeighbors": densities.NearestNeighbors(),
    "Mixture": densities.Mixture(),
    "Gaussian (wrong shape)": densities.Gaussian(),
}


def draw(rows, random):
    cluster = random.integers(len(CENTERS), size=rows)
    return random.normal(CENTERS[cluster], SPREAD), CLASS_OF_CLUSTER[cluster]


def true_posterior(points):
    """The probability of class 1."""
    clusters = np.exp(-cdist(points, CENTERS, "sqeuclidean") / (2 * SPREAD**2))
    return clusters @ CLASS_OF_CLUSTER / clusters.sum(axis=1)


def posterior(model, points):
    return np.asarray(model.predict_proba_many(points))[:, model.classes.index(1)]


def risk(answers, truth):
    return np.where(answers, 1 - truth, truth).mean()


random = np.random.default_rng(0)
X, y = draw(SIZES[-1], random)
queries, _ = draw(5000, random)
truth = true_posterior(queries)
bayes_risk = risk(truth > 0.5, truth)
across, up = np.meshgrid(np.linspace(-3.6, 3.6, 120), np.linspace(-3, 3.6, 120))
grid = np.column_stack([across.ravel(), up.ravel()])

risks, regions = {}, {}
print(f"{'risk after rows':24}" + "".join(f"{size:8,}" for size in SIZES))
for name, density in ESTIMATORS.items():
    model, risks[name] = DensityClassifier(density), []
    for start, size in zip([0, *SIZES], SIZES, strict=False):
        model.learn_many(X[start:size], y[start:size])
        risks[name].append(risk(posterior(model, queries) > 0.5, truth))
        if name == "default pool" and size in SNAPSHOTS:
            regions[size] = posterior(model, grid).reshape(across.shape)
    print(f"{name:24}" + "".join(f"{value:8.3f}" for value in risks[name]))
print(f"{'Bayes risk':24}{bayes_risk:8.3f}")

figure, (*maps, curves) = pyplot.subplots(
    1, 4, figsize=(12, 3.1), width_ratios=[1, 1, 1, 1.3], layout="constrained"
)
shades = LinearSegmentedColormap.from_list("", ["#9ccbe8", "white", "#f5bd94"])
for ax, (size, region) in zip(maps, regions.items(), strict=True):
    ax.contourf(across, up, region, np.linspace(0, 1, 9), cmap=shades)
    ax.scatter(*X[: min(size, 500)].T, s=5, c=COLOURS[y[: min(size, 500)]], linewidths=0)
    best = true_posterior(grid).reshape(across.shape)
    ax.contour(across, up, best, [0.5], colors="black", linewidths=1, linestyles="--")
    ax.set(title=f"after {size:,} rows", xticks=[], yticks=[], xlim=(-3.6, 3.6), ylim=(-3, 3.6))
maps[1].set_xlabel("shade: the default model's probabilities;  dashes: the best possible boundary")
for name, values in risks.items():
    curves.semilogx(SIZES, values, label=name, linewidth=2.5 if name == "default pool" else 1.2)
curves.axhline(bayes_risk, color="black", linestyle="--", linewidth=1, label="Bayes risk")
curves.set(title="error rate", xlabel="rows learned", ylim=(0, None))
curves.spines[["top", "right"]].set_visible(False)
curves.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
figure.savefig("bayes_risk.png", dpi=100)
