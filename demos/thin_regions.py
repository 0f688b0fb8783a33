"""Thin regions: a plain kernel posterior beside ours.

    python demos/thin_regions.py    # writes thin_regions.png

Far from the data, a plain kernel posterior is certain of whichever class has the nearest row.
streamkde falls back on the priors there, and its novelty score says that it is guessing.
"""

import numpy as np
from matplotlib import pyplot
from scipy.special import expit
from scipy.stats import gaussian_kde

from streamkde import DensityClassifier, densities

ROWS = 300
MODELS = {"default pool": DensityClassifier(), "Parzen": DensityClassifier(densities.Parzen())}

random = np.random.default_rng(0)
sick = random.random(ROWS) < 0.35
marker = random.normal(1.5 * sick)
grid = np.linspace(-15, 15, 601)

prior = sick.mean()
log_ratio = gaussian_kde(marker[sick]).logpdf(grid) - gaussian_kde(marker[~sick]).logpdf(grid)
posteriors = {"plain kernels": expit(log_ratio + np.log(prior / (1 - prior)))}
for name, model in MODELS.items():
    for value, label in zip(marker, sick, strict=True):
        model.learn_one({"marker": value}, label)
    posteriors[name] = np.array([model.predict_proba_one({"marker": at})[True] for at in grid])
novelty = [MODELS["default pool"].novelty_one({"marker": at}) for at in grid]

shown = slice(None, None, 100)
print(f"The data lie between {marker.min():.1f} and {marker.max():.1f}. The prior is {prior:.2f}.")
for name, values in {"marker": grid, **posteriors, "novelty": novelty}.items():
    print(f"{name:14}" + "".join(f"{value:8.2f}" for value in values[shown]))

ax = pyplot.subplots(figsize=(8, 4), layout="constrained")[1]
for name, values in posteriors.items():
    ax.plot(grid, values, label=name)
ax.axhline(prior, color="grey", linestyle=":", label="prior")
ax.plot(marker, np.where(sick, 1.04, -0.04), "|", color="black", alpha=0.3)
ax.set(xlabel="marker", ylabel="probability of being sick")
ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
pyplot.savefig("thin_regions.png")
