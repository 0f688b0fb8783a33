"""Recovery after a drift: halfway through the stream, every cluster changes its class.

python demos/drift.py    # writes drift.png
"""

import numpy as np
from matplotlib import pyplot
from river import forest

from streamkde import DensityClassifier, densities

ROWS, DRIFT, WINDOW = 8000, 4000, 200
MODELS = {
    "default pool": DensityClassifier(),
    "Parzen(half_life=200)": DensityClassifier(densities.Parzen(half_life=200)),
    "Parzen(), no half-life": DensityClassifier(densities.Parzen()),
    "river's adaptive forest": forest.ARFClassifier(seed=1),
}

random = np.random.default_rng(0)
centers = random.normal(scale=2, size=(9, 4))
cluster = random.integers(len(centers), size=ROWS)
rows = [dict(enumerate(point)) for point in random.normal(centers[cluster]).tolist()]
labels = ((cluster + (np.arange(ROWS) >= DRIFT)) % 3).tolist()

accuracies = {}
ax = pyplot.subplots(figsize=(8, 4), layout="constrained")[1]
print(f"{'accuracy over 500 rows':26}{'before':>8}{'just after':>12}{'1,000 later':>13}")
for name, model in MODELS.items():
    hits = []
    for x, y in zip(rows, labels, strict=True):
        hits.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    before, after, later = (np.mean(hits[DRIFT + gap :][:500]) for gap in (-500, 0, 1000))
    accuracies[name] = before, after, later
    print(f"{name:26}{before:8.1%}{after:12.1%}{later:13.1%}")
    ax.plot(
        range(WINDOW, ROWS + 1), np.convolve(hits, np.ones(WINDOW), "valid") / WINDOW, label=name
    )

ax.axvline(DRIFT, color="grey", linestyle=":")
ax.set(xlabel="rows", ylabel=f"accuracy over the last {WINDOW} rows")
ax.legend(frameon=False, loc="lower left")
pyplot.savefig("drift.png")
