"""river's usual classifiers, with their default settings, for `--compare`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from river import forest, linear_model, naive_bayes, neighbors, preprocessing, tree

from streamkde.replay.peer_features import Extractor, Features, OneHot
from streamkde.replay.schedule import Steps
from streamkde.replay.scores import NO_ANSWER, Answers


class Peer:
    """A river classifier, taken through the same steps one row at a time."""

    def __init__(
        self, model: Any, encode: Callable[[Features], Mapping], kinds: Callable[[], Mapping]
    ) -> None:
        self._model = model
        self._encode = encode
        self._kinds = kinds
        self._extractor = Extractor()
        self._classes = 1

    def answer(self, steps: Steps) -> Answers:
        rows, kinds = steps.rows, self._kinds()
        answers: list[int] = []
        self._classes = max(self._classes, rows.classes.max() + 1)
        by_number = np.zeros((np.count_nonzero(steps.predict), self._classes))
        columns = (rows.classes.tolist(), steps.predict.tolist(), steps.learn.tolist())
        for raw, y, predict, learn in zip(rows.dicts(), *columns, strict=True):
            x = self._encode(self._extractor.extract(raw, kinds, new=predict))
            if predict:
                proba: dict[Any, float] = self._model.predict_proba_one(x)
                by_number[len(answers), list(proba)] = list(proba.values())
                answers.append(max(proba, key=proba.__getitem__, default=NO_ANSWER))
            if learn:
                self._model.learn_one(x, y)
        return Answers.with_proba(np.array(answers, int), rows.classes[steps.predict], by_number)


def usual_peers(kinds: Callable[[], Mapping[str, str]]) -> dict[str, Peer]:
    """Each with the features that suit it. `kinds` tells what the model takes each field for."""
    # The trees keep this very set, which grows. If it starts empty, they take only numbers.
    nominal = {name for name, kind in kinds().items() if kind in ("category", "time")}
    one_hot = OneHot()
    neighbour_scaler, regression_scaler = (preprocessing.StandardScaler() for _ in range(2))

    def for_trees(row: Features) -> dict:
        categories = row.categories if nominal else {}
        nominal.update(categories)
        return row.numbers | categories | row.dense_words()

    def for_neighbours(row: Features) -> dict:
        numbers = _scaled(neighbour_scaler, row.numbers)
        return numbers | one_hot.encode(row.categories) | row.dense_words()

    def for_regression(row: Features) -> dict:
        # At river's default rate, it would take very long to learn from TF-IDF's small values.
        words = dict.fromkeys(row.words, 1)
        return _scaled(regression_scaler, row.numbers) | row.indicators() | words

    nearest = neighbors.KNNClassifier(engine=neighbors.SWINN(seed=1))
    trees: dict[str, Any] = {"nominal_attributes": nominal}
    peers: dict[str, tuple[Any, Callable[[Features], Mapping]]] = {
        "adaptive random forest": (forest.ARFClassifier(seed=1, **trees), for_trees),
        "Hoeffding tree": (tree.HoeffdingTreeClassifier(**trees), for_trees),
        "nearest neighbours": (nearest, for_neighbours),
        "softmax regression": (linear_model.SoftmaxRegression(), for_regression),
    }
    if {"text", "list"}.isdisjoint(kinds().values()) and "number" in kinds().values():
        peers["Gaussian naive Bayes"] = naive_bayes.GaussianNB(), lambda row: row.numbers
    else:
        peers["multinomial naive Bayes"] = (
            naive_bayes.MultinomialNB(),
            lambda row: {**row.counts, **row.indicators()} or {"": 1},  # It fails on an empty row.
        )
    return {name: Peer(model, encode, kinds) for name, (model, encode) in peers.items()}


def _scaled(scaler: preprocessing.StandardScaler, numbers: dict[Any, float]) -> dict:
    scaler.learn_one(numbers)
    return scaler.transform_one(numbers)
