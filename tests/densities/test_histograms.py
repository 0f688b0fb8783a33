import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from streamkde import DensityClassifier, densities


def test_it_learns_rules_about_as_well_as_a_forest_of_its_size():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(7000, 4)), columns=list("abcd"))
    X["kind"] = rng.choice(list("uvw"), 7000)
    y = np.where(X["kind"] == "u", X["a"] > 0.3, (X["b"] > 0.6) ^ (X["c"] > 0.2))
    model = DensityClassifier(densities.Histograms())
    model.learn_many(X[:4000], y[:4000])
    coded = pd.get_dummies(X)
    forest = RandomForestClassifier(16, random_state=0).fit(coded[:4000], y[:4000])
    ours, theirs = model.predict_many(X[4000:]), forest.predict(coded[4000:])
    assert np.mean(ours != y[4000:]) < np.mean(theirs != y[4000:]) + 0.01


def test_a_cell_holds_the_class_shares_of_its_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(6000, 1)).astype(float)
    shares = np.array([0.1, 0.5, 0.8])
    model = DensityClassifier(densities.Histograms())
    model.learn_many(X, rng.random(6000) < shares[X[:, 0].astype(int)])
    found = [model.predict_proba_one({0: value})[True] for value in range(3)]
    np.testing.assert_allclose(found, shares, atol=0.04)
