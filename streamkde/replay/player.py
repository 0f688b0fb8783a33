"""The model's part in a replay."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from streamkde.files import Reader, Rows
from streamkde.files.labels import UNLABELLED
from streamkde.replay.schedule import Steps
from streamkde.replay.scores import Answers, Calibration

if TYPE_CHECKING:
    from streamkde import DensityClassifier


class Player:
    """Takes a model through steps in one compiled call, and numbers its answers."""

    def __init__(self, model: DensityClassifier, reader: Reader) -> None:
        self.calibration = Calibration()
        self.proba = np.empty((0, 0))  # Of the last steps: (rows predicted, model's classes).
        self._model = model
        self._reader = reader
        self._labels = reader.labels

    def answer(self, steps: Steps) -> Answers:
        rows, model = steps.rows, self._model
        y = self._labels.lookup(rows.classes)
        try:
            proba = model.process_many(
                rows.table(), y, rows.weights, predict=steps.predict, learn=steps.learn
            )
        except (TypeError, ValueError):
            self._name_bad_row(rows.take(np.flatnonzero(steps.predict)))
            raise
        self.proba = proba if steps.predict.all() else proba[steps.predict]
        decisions = self._numbers(model.decide_many(self.proba))
        classes, truth = self._numbers(list(model.classes)), rows.classes[steps.predict]
        by_number = np.zeros((len(truth), max(len(self._labels.numbers), 1)))
        by_number[:, classes] = self.proba
        confidence = by_number.max(axis=1)
        scored = (truth != UNLABELLED) & (confidence > 0)
        self.calibration.add(confidence[scored], (by_number.argmax(axis=1) == truth)[scored])
        answers = Answers.with_proba(decisions, truth, by_number)
        if model.reject_cost is None:
            return answers
        return answers._replace(rejected=decisions == self._labels.number(model.reject_label))

    def _numbers(self, labels: list) -> np.ndarray:
        numbers = {label: self._labels.number(label) for label in dict.fromkeys(labels)}
        return np.fromiter(map(numbers.__getitem__, labels), int, len(labels))

    def _name_bad_row(self, rows: Rows) -> None:
        """Raise the model's error again, with the line of the first row that it refuses."""
        any_label = next(iter(self._labels.numbers), 0)
        for place, x in zip(rows.places, rows.dicts(), strict=True):
            try:
                self._model.check_one(x, any_label)
            except (TypeError, ValueError) as error:
                raise self._reader.fault(place, error) from None
