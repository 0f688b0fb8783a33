"""The model's part in a replay."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from streamkde.files import Reader, Rows
from streamkde.files.labels import UNLABELLED
from streamkde.replay.schedule import Steps
from streamkde.replay.scores import Answers, Calibration

if TYPE_CHECKING:
    from streamkde import DensityClassifier

MOST_CHANGES = 256


class Player:
    """Takes a model through steps in one compiled call, and numbers its answers."""

    def __init__(self, model: DensityClassifier, reader: Reader) -> None:
        self.calibration = Calibration()
        self.proba = np.empty((0, 0))  # Of the last steps: (rows predicted, model's classes).
        self.changes: deque[int] = deque(maxlen=MOST_CHANGES)  # Rows predicted by then.
        self._predicted = 0
        self._model = model
        self._reader = reader
        self._labels = reader.labels

    def answer(self, steps: Steps) -> Answers:
        rows, model = steps.rows, self._model
        y = self._labels.lookup(rows.classes)
        learned, changes = model.rows, model.change_count
        try:
            proba = model.process_many(
                rows.table(), y, rows.weights, predict=steps.predict, learn=steps.learn
            )
        except (TypeError, ValueError):
            self._name_bad_row(rows.take(np.flatnonzero(steps.predict)))
            raise
        self._note_changes(steps, learned, model.change_count - changes)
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

    def _note_changes(self, steps: Steps, learned_before: int, new: int) -> None:
        """The model dates a change by the rows it has learned, which lag behind the stream's."""
        if new:
            lessons = steps.learn & (steps.rows.weights > 0)
            predicted = self._predicted + steps.predict.cumsum()[lessons]
            for learned in self._model.changes[-new:]:
                self.changes.append(int(predicted[max(learned - learned_before - 1, 0)]))
        self._predicted += int(steps.predict.sum())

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
