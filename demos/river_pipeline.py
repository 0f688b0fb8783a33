"""streamkde in a river pipeline on recorded data, beside river's own classifiers.

    python demos/river_pipeline.py

The rows describe patches of outdoor photographs, in seven classes. Each is predicted, then learned.
"""

import time

from river import (
    compose,
    datasets,
    evaluate,
    forest,
    metrics,
    naive_bayes,
    neighbors,
    preprocessing,
    tree,
)

from streamkde import DensityClassifier

CLASSIFIERS = {
    "streamkde": DensityClassifier(),
    "adaptive random forest": forest.ARFClassifier(seed=1),
    "Hoeffding tree": tree.HoeffdingTreeClassifier(),
    "nearest neighbours": preprocessing.StandardScaler() | neighbors.KNNClassifier(),
    "Gaussian naive Bayes": naive_bayes.GaussianNB(),
}
rows = list(datasets.ImageSegments())

accuracies = {}
print(f"{'':24}{'accuracy':>10}{'rows a second':>15}")
for name, classifier in CLASSIFIERS.items():
    # Judge a patch by its looks, and not by where in the photograph it lies.
    pipeline = compose.Discard("region-centroid-col", "region-centroid-row") | classifier
    evaluate.progressive_val_score(rows[:300], pipeline.clone(), metrics.Accuracy())  # Compiles.
    start = time.perf_counter()
    accuracies[name] = evaluate.progressive_val_score(rows, pipeline, metrics.Accuracy()).get()
    print(f"{name:24}{accuracies[name]:10.1%}{len(rows) / (time.perf_counter() - start):15,.0f}")
