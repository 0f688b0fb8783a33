"""The model's part in a replay."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from streamkde.files.labels import UNLABELLED, Labels
from streamkde.replay.schedule import Steps
from streamkde.replay.scores import Answers, Calibration

if TYPE_CHECKING:
    from streamkde import DensityClassifier


class Player:
    """Takes a model through steps in one compiled call, and numbers its answers."""

    def __init__(self, model: DensityClassifier, labels: Labels) -> None:
        self.calibration = Calibration()
        self.proba = np.empty((0, 0))  # Of the last steps: (rows predicted, model's classes).
        self._model = model
        self._labels = labels

    def answer(self, steps: Steps) -> Answers:
        batch, model = steps.batch, self._model
        y = self._labels.lookup(batch.classes)
        proba = model.process_many(
            batch.table(), y, batch.weights, predict=steps.predict, learn=steps.learn
        )
        self.proba = proba if steps.predict.all() else proba[steps.predict]
        answers = self._numbers(model.decide_many(self.proba))
        truth_probability = self._weigh(batch.classes[steps.predict])
        if model.reject_cost is None:
            return Answers(answers, truth_probability)
        rejected = answers == self._labels.number(model.reject_label)
        return Answers(answers, truth_probability, rejected)

    def _numbers(self, labels: list) -> np.ndarray:
        numbers = {label: self._labels.number(label) for label in dict.fromkeys(labels)}
        return np.fromiter(map(numbers.__getitem__, labels), int, len(labels))

    def _weigh(self, truth: np.ndarray) -> np.ndarray:
        """The probability given to each row's label. Calibration is counted on the way."""
        if not self.proba.size:
            return np.zeros(len(truth))
        classes = self._numbers(list(self._model.classes))
        column_of = np.full(len(self._labels.numbers), -1)
        column_of[classes] = np.arange(len(classes))
        rows, columns, best = np.arange(len(truth)), column_of[truth], self.proba.argmax(axis=1)
        confidence = self.proba[rows, best]
        scored = (truth != UNLABELLED) & (confidence > 0)
        self.calibration.add(confidence[scored], (best == columns)[scored])
        return np.where(columns >= 0, self.proba[rows, columns], 0.0)
