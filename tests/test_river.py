"""The classifier inside river's own tools."""

import numpy as np
import pandas as pd
import pytest
from river import compat, datasets, ensemble, evaluate, metrics, model_selection, preprocessing
from river import feature_extraction as extraction
from sklearn.model_selection import cross_val_score

from streamkde import DensityClassifier, densities
from tests.streams import blobs, error, trained


def accuracy(model, dataset=None, **settings):
    dataset = dataset or datasets.Phishing()
    return evaluate.progressive_val_score(dataset, model, metrics.Accuracy(), **settings).get()


@pytest.mark.parametrize("delay", [None, 50])
def test_progressive_validation(delay):
    assert accuracy(DensityClassifier(), datasets.ImageSegments(), delay=delay) > 0.9


def test_a_pipeline_by_row_and_by_batch():
    assert accuracy(preprocessing.StandardScaler() | DensityClassifier()) > 0.88
    X, y = blobs(500)
    pipeline = preprocessing.StandardScaler() | DensityClassifier()
    pipeline.learn_many(pd.DataFrame(X), pd.Series(y), w=2.0)
    assert sum(pipeline[-1].class_counts.values()) == 1000
    queries = pd.DataFrame(X, index=range(1000, 1500))
    assert pipeline.predict_proba_many(queries).index.equals(queries.index)
    assert np.mean(pipeline.predict_many(queries) == y) > 0.9


def test_a_bag_of_words():
    rng = np.random.default_rng(0)
    topics = {"sport": "goal match team", "money": "bank loan rate"}
    filler = [f"word{number}" for number in range(300)]
    texts = [
        (" ".join([rng.choice(topics[topic].split()), *rng.choice(filler, 6)]), topic)
        for topic in rng.choice(list(topics), 1000).tolist()
    ]
    assert accuracy(extraction.BagOfWords() | DensityClassifier(), texts) > 0.9


@pytest.mark.parametrize(
    "make",
    [
        lambda model: ensemble.BaggingClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.AdaBoostClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.VotingClassifier([model, DensityClassifier(densities.Naive())]),
        lambda model: model_selection.SuccessiveHalvingClassifier(
            [model, model.clone({"density": densities.Naive()})], metrics.Accuracy(), budget=1000
        ),
    ],
)
def test_ensembles_and_model_selection(make):
    assert accuracy(make(DensityClassifier(categorical=()))) > 0.87


def test_as_a_scikit_learn_estimator():
    wrapped = compat.convert_river_to_sklearn(DensityClassifier())
    assert cross_val_score(wrapped, *blobs(600, classes=3), cv=3).min() > 0.85


def test_numbers_can_be_declared_categories():
    rows = [({"zip": 10_000 + code % 60}, code % 2) for code in range(600)]
    model = trained(DensityClassifier(densities.Gaussian(), categorical=("zip",)), rows)
    assert model.features == {"zip": "category"}
    assert error(model, rows) == 0
    assert model.predict_proba_one({"zip": "10001"}) == model.predict_proba_one({"zip": 10001.0})
