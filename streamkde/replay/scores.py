"""Score answers against labels, in constant memory and the same for any batch boundaries."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from streamkde.files.labels import UNLABELLED
from streamkde.replay.ranking import Ranking

NO_ANSWER = UNLABELLED
# As in river's CrossEntropy. It is what the first row of each class costs: 34.5.
LEAST_PROBABILITY = 1e-15
MOST_CHECKPOINTS = 512
CALIBRATION_BINS = 10

SCORED, ANSWERED, CORRECT, LOG_LOSS = range(4)


class Answers(NamedTuple):
    """What a classifier said about some rows."""

    classes: np.ndarray  # Class numbers, or NO_ANSWER while it knows no class.
    truth_probability: np.ndarray | None = None  # What it gave to each row's label.
    rejected: np.ndarray | bool = False
    proba: np.ndarray | None = None  # By row and class number.

    @classmethod
    def with_proba(cls, classes: np.ndarray, truth: np.ndarray, proba: np.ndarray) -> Answers:
        return cls(classes, proba[np.arange(len(truth)), truth], proba=proba)


class Scores:
    """One classifier's record. A row counts if it has a label and the classifier knew any class.

    Rejected rows count toward coverage and log-loss, and not toward accuracy.
    """

    def __init__(self) -> None:
        self.confusion: Counter[tuple[int, int]] = Counter()  # By (truth, answer).
        self.ranking = Ranking()
        self.seconds = 0.0
        self._has_probabilities = False
        self._answered: Counter[int] = Counter()
        self.rows = 0
        self._totals = np.zeros(4)
        self._spacing = 1
        self._checkpoints = np.zeros((1, 4))  # The totals after 0, 1, 2, ... times the spacing.

    def add(self, truth: np.ndarray, answers: Answers) -> None:
        """Count the next rows."""
        scored = (truth != UNLABELLED) & (answers.classes != NO_ANSWER)
        answered = scored & np.logical_not(answers.rejected)
        loss = np.zeros(len(truth))
        if answers.truth_probability is not None:
            self._has_probabilities = True
            loss = -np.log(np.maximum(answers.truth_probability, LEAST_PROBABILITY)) * scored
        if answers.proba is not None and scored.any():
            self.ranking.add(truth[scored], answers.proba[scored])
        self._accumulate([scored, answered, answered & (truth == answers.classes), loss])
        self.confusion.update(_count_pairs(truth[scored], answers.classes[scored]))
        self._answered.update(dict(enumerate(np.bincount(truth[answered]).tolist())))

    @property
    def scored(self) -> int:
        return int(self._totals[SCORED])

    @property
    def accuracy(self) -> float | None:
        return ratio(self._totals[CORRECT], self._totals[ANSWERED])

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean, over classes, of the share of a class's rows that were answered rightly."""
        recalls = [self.confusion[c, c] / rows for c, rows in self._answered.items() if rows]
        return ratio(sum(recalls), len(recalls))

    @property
    def log_loss(self) -> float | None:
        return ratio(self._totals[LOG_LOSS], self.scored) if self._has_probabilities else None

    @property
    def coverage(self) -> float | None:
        return ratio(self._totals[ANSWERED], self.scored)

    def log_loss_since(self, earlier: Scores) -> float | None:
        """Over the rows that came after `earlier`, which is a copy of these scores."""
        since = self._totals - earlier._totals
        return ratio(since[LOG_LOSS], since[SCORED])

    def window(self, about: int) -> int:
        """The nearest number of rows over which a curve can average."""
        return max(round(about / self._spacing), 1) * self._spacing

    def accuracy_curve(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers, and the accuracy over the `window` rows up to each."""
        return self._curve(CORRECT, ANSWERED, window)

    def log_loss_curve(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers, and the log-loss over the `window` rows up to each."""
        return self._curve(LOG_LOSS, SCORED, window)

    def _curve(self, part: int, whole: int, window: int) -> tuple[np.ndarray, np.ndarray]:
        totals, lag = self._checkpoints, self.window(window) // self._spacing
        ends = np.arange(1, len(totals))
        recent = totals[ends] - totals[np.maximum(ends - lag, 0)]
        with np.errstate(invalid="ignore"):
            return ends * self._spacing, recent[:, part] / recent[:, whole]

    def _accumulate(self, columns: list[np.ndarray]) -> None:
        # A running sum adds row by row, so that rounding does not depend on batch boundaries.
        running = np.column_stack([self._totals, np.array(columns)]).cumsum(axis=1).T
        before, self.rows = self.rows, self.rows + len(running) - 1
        while self.rows > self._spacing * MOST_CHECKPOINTS:
            self._spacing *= 2
            self._checkpoints = self._checkpoints[::2]
        due = running[self._spacing - before % self._spacing :: self._spacing]
        self._checkpoints = np.concatenate([self._checkpoints, due])
        self._totals = running[-1].copy()


class Calibration:
    """How often the most probable class was the right one, by its probability."""

    def __init__(self) -> None:
        self.rows, self.confidence, self.correct = np.zeros((3, CALIBRATION_BINS))

    def add(self, confidence: np.ndarray, correct: np.ndarray) -> None:
        """Count rows that have a label."""
        bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        np.add.at(self.rows, bins, 1.0)
        np.add.at(self.confidence, bins, confidence)
        np.add.at(self.correct, bins, correct.astype(float))

    @property
    def error(self) -> float | None:
        """The expected calibration error."""
        return ratio(np.abs(self.confidence - self.correct).sum(), self.rows.sum())


def _count_pairs(first: np.ndarray, second: np.ndarray) -> dict[tuple[int, int], int]:
    base = int(second.max(initial=0)) + 1
    pairs, counts = np.unique(first * base + second, return_counts=True)
    return {divmod(pair, base): n for pair, n in zip(pairs.tolist(), counts.tolist(), strict=True)}


def ratio(part: float, whole: float) -> float | None:
    """None where there is nothing to divide by."""
    return float(part / whole) if whole else None
