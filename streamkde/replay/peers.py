"""river's usual classifiers, with their default settings, for `--compare`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from river import forest, linear_model, naive_bayes, neighbors, preprocessing, tree

from streamkde.replay.schedule import Steps
from streamkde.replay.scores import NO_ANSWER, Answers


class Peer:
    """A river classifier, taken through the same steps one row at a time."""

    def __init__(self, build: Callable[[list], Any], encode: Callable = dict) -> None:
        """`build` makes the classifier, given the names of the first rows' categories."""
        self._build = build
        self._model: Any = None
        self._encode = encode

    def answer(self, steps: Steps) -> Answers:
        if self._model is None:
            features = steps.batch.features
            self._model = self._build([n for n in features if features[n].type == pa.string()])
        answers, probabilities = [], []
        columns = (steps.batch.classes.tolist(), steps.predict.tolist(), steps.learn.tolist())
        rows = map(self._encode, steps.batch.dicts())
        for x, y, predict, learn in zip(rows, *columns, strict=True):
            if predict:
                proba: dict[Any, float] = self._model.predict_proba_one(x)
                answers.append(max(proba, key=proba.__getitem__, default=NO_ANSWER))
                probabilities.append(proba.get(y, 0.0))
            if learn:
                self._model.learn_one(x, y)
        return Answers(np.array(answers, int), np.array(probabilities))


def usual_peers() -> dict[str, Peer]:
    """Trees take categories as they are. Neighbours and regression get them one-hot and scaled."""
    scaler = preprocessing.StandardScaler
    return {
        "adaptive random forest": Peer(
            lambda names: forest.ARFClassifier(seed=1, nominal_attributes=names)
        ),
        "Hoeffding tree": Peer(
            lambda names: tree.HoeffdingTreeClassifier(nominal_attributes=names)
        ),
        "nearest neighbours": Peer(
            lambda _: scaler() | neighbors.KNNClassifier(engine=neighbors.SWINN(seed=1)), OneHot()
        ),
        "softmax regression": Peer(lambda _: scaler() | linear_model.SoftmaxRegression(), OneHot()),
        "Gaussian naive Bayes": Peer(lambda _: naive_bayes.GaussianNB(), _numbers),
    }


def _numbers(x: dict[str, Any]) -> dict[str, float]:
    """For naive Bayes, which a one-hot column that is constant within a class would ruin."""
    return {name: value for name, value in x.items() if not isinstance(value, str)}


class OneHot:
    """A 0 or 1 for each category seen so far."""

    # A column of ids would otherwise make each row as long as the stream.
    MOST_CATEGORIES = 32

    def __init__(self) -> None:
        self._seen: dict[str, dict[str, None]] = {}

    def __call__(self, x: dict[str, Any]) -> dict[str, float]:
        encoded = {}
        for name, value in x.items():
            if not isinstance(value, str):
                encoded[name] = float(value)
                continue
            seen = self._seen.setdefault(name, {})
            if len(seen) < self.MOST_CATEGORIES:
                seen[value] = None
            encoded.update({f"{name}={category}": float(category == value) for category in seen})
        return encoded
