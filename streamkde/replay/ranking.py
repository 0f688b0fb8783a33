"""How well probabilities rank rows and classes, from counts in fixed bins.

A class's probabilities fall into bins that are even in asinh(log-odds): 0.4% of the odds wide at
one half, and 2.5% at one in a thousand. Rows in one bin count as tied.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

# Each is the threshold of a short --loss, and an edge of the bins, so that its counts are exact.
THRESHOLDS = np.array(
    [
        *(0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2),
        *(0.4, 0.5, 0.6, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999),
    ]
)
WIDEST = np.arcsinh(700.0)  # Odds beyond these are 0 in a float.
EDGES = np.union1d(expit(np.sinh(np.linspace(-WIDEST, WIDEST, 4096))), THRESHOLDS)
BINS = len(EDGES) + 1
# Bands lie between thresholds.
BAND_OF_BIN = np.searchsorted(THRESHOLDS, np.append(EDGES, 1.0))
BANDS = len(THRESHOLDS) + 1
TOP = (2, 3, 5, 10)


class Curve(NamedTuple):
    """Rows above each of some thresholds."""

    hits: np.ndarray  # Rows of the class.
    false_alarms: np.ndarray


class Ranking:
    """Counts each class's probabilities, for its own rows and for all others."""

    def __init__(self) -> None:
        self.rows = 0
        self._counts = np.zeros((0, 2, BINS), int)  # By class, by whether it was the label, by bin.
        self._sums = np.zeros((0, BANDS))  # Of the probabilities.
        self._in_top = np.zeros(len(TOP), int)

    def add(self, truth: np.ndarray, proba: np.ndarray) -> None:
        """Count rows that have a label. `proba` has a column for each class number."""
        own = proba[np.arange(len(truth)), truth][:, None]
        rank = np.sum(proba >= own, axis=1, keepdims=True)  # A tie counts against the label.
        self._in_top += np.count_nonzero((rank <= np.array(TOP)) & (own > 0), axis=0)
        self._make_room(proba.shape[1])
        for number, column in enumerate(proba.T):
            bins = np.searchsorted(EDGES, column)
            np.add.at(self._counts[number].reshape(-1), bins + BINS * (truth == number), 1)
            np.add.at(self._sums[number], BAND_OF_BIN[bins], column)
        self.rows += len(truth)

    def top_accuracy(self, classes: int) -> dict[int, float]:
        """By k, the share of rows whose label was among the k most probable classes."""
        hits = dict(zip(TOP, self._in_top.tolist(), strict=True))
        return {k: hits[k] / self.rows for k in TOP if k < classes and self.rows}

    def curve(self, number: int) -> Curve | None:
        """At every threshold, from the highest. None unless the class and others have had rows."""
        if number >= len(self._counts) or not self._counts[number].any(axis=1).all():
            return None
        counts = self._counts[number, :, ::-1]
        others, own = counts[:, counts.any(axis=0)].cumsum(axis=1)
        return Curve(own, others)

    def roc_auc(self, number: int) -> float | None:
        """The chance that a row of the class gets more of its probability than another row."""
        if (curve := self.curve(number)) is None:
            return None
        hits, false_alarms = (np.r_[0, rows] / rows[-1] for rows in curve)
        return float(np.trapezoid(hits, false_alarms))

    def average_precision(self, number: int) -> float | None:
        """The mean, over the class's rows, of the precision at the threshold that just finds it."""
        if (curve := self.curve(number)) is None:
            return None
        precision = curve.hits / (curve.hits + curve.false_alarms)
        return float(np.diff(curve.hits, prepend=0) @ precision / curve.hits[-1])

    def mean_probability(self, number: int) -> float | None:
        """Over all rows. It is close to the class's share if probabilities mean what they say."""
        return float(self._sums[number].sum() / self.rows) if number < len(self._sums) else None

    def bands(self, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Between the thresholds: all rows, those of the class, and the sum of its probability."""
        others, own = (np.bincount(BAND_OF_BIN, row).astype(int) for row in self._counts[number])
        return others + own, own, self._sums[number]

    def _make_room(self, classes: int) -> None:
        if (new := classes - len(self._counts)) > 0:
            counts = np.zeros((new, 2, BINS), int)
            counts[:, 0, 0] = self.rows  # The rows before a class came gave it no chance.
            self._counts = np.concatenate([self._counts, counts])
            self._sums = np.concatenate([self._sums, np.zeros((new, BANDS))])
