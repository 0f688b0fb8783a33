"""Use the default estimator in each way that the commands do, which fills numba's cache."""

from river.datasets import ImageSegments

from streamkde import DensityClassifier

model = DensityClassifier()
for x, y in ImageSegments():
    model.predict_proba_one(x)
    model.learn_one(x, y)
