"""An anomaly detector: the classifier's schema and densities, with all rows in one class.

A row's surprise is -log f(x), by two estimates: the nearest of the latest rows, for numbers and
categories, and the counts of tokens, for ids, words, times and pairs of values. Each is measured
from its running mean in units of its running spread, and the two are added.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import base

from streamkde.classifier import DensityClassifier, Names
from streamkde.densities import Counts, NearestNeighbors, Pool
from streamkde.densities.shared import settings
from streamkde.engine import checks
from streamkde.schema.lines import INSPECT, LEARN
from streamkde.schema.tables import Table

SHARES = (1.0, 0.5)  # of the neighbours and of the counts
WARM_UP = 32  # rows; a filter that acted on earlier scores could keep every row out for good
MEMORY = 256  # rows over which the usual surprise is averaged
LEAST_SPREAD = 0.05  # nats
LARGEST_STEP = 4.0  # in spreads, so that one wild row moves nothing


@dataclass
class Usual:
    """The running mean of a surprise, and its mean absolute deviation."""

    rows: int = 0
    mean: float = 0.0
    spread: float = 1.0

    def excess(self, surprise: float) -> float:
        return (surprise - self.mean) / self.spread if self.rows else 0.0

    def note(self, surprise: float) -> None:
        gap = self.spread * min(max(self.excess(surprise), -LARGEST_STEP), LARGEST_STEP)
        self.rows += 1
        rate = 1 / min(1 + self.rows / 4, MEMORY)
        self.mean = self.mean + rate * gap if self.rows > 1 else surprise
        self.spread = max(self.spread + rate * (abs(gap) - self.spread), LEAST_SPREAD)


class NoveltyDetector(base.AnomalyDetector):
    """Scores how unlike the stream a record is. It needs no labels and no scaler.

    It takes the same raw records as `DensityClassifier`.

    Parameters
    ----------
    window
        How many of the latest rows a record's numbers are compared with.
    categorical, numeric, text
        Names of features whose values are all of that kind, whatever they look like.

    Examples
    --------
    >>> detector = NoveltyDetector()
    >>> for day in range(300):
    ...     detector.learn_one({"amount": 20 + day % 17, "country": ["PL", "DE"][day % 2]})
    >>> detector.score_one({"amount": 25, "country": "PL"}) < 0.7
    True
    >>> detector.score_one({"amount": 900, "country": "XX"}) > 0.9
    True
    """

    def __init__(
        self,
        window: int = 2048,
        *,
        categorical: Names | None = None,
        numeric: Names | None = None,
        text: Names | None = None,
    ) -> None:
        settings.check_count("window", window, least=2)
        density = Pool(NearestNeighbors(max_points=window), Counts())
        inner = DensityClassifier(
            density, categorical=categorical, numeric=numeric, text=text, trust_recent=False
        )
        inner._model.driver.confines = False  # a value out of range is just what is looked for
        self.window = window
        self.categorical, self.numeric, self.text = inner.categorical, inner.numeric, inner.text
        self._classifier, self._usual = inner, [Usual() for _ in SHARES]

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        """Learn the record `x` as part of the stream."""
        model = self._classifier._model
        with model.lock:
            surprises = self._surprises(x)
            model.learn(x, True, 1.0)
            for usual, surprise in zip(self._usual, surprises, strict=False):
                usual.note(surprise)

    def score_one(self, x: Mapping[Any, Any]) -> float:
        """From 0 to 1, where 0.5 is the average surprise. It is 0 until 32 rows are learned."""
        with self._classifier._model.lock:
            if self._classifier.rows < WARM_UP:
                return 0.0
            views = zip(SHARES, self._usual, self._surprises(x), strict=True)
            excess = sum(share * usual.excess(surprise) for share, usual, surprise in views)
        return 0.5 + math.atan(excess / 2) / math.pi

    def learn_many(self, X: Any) -> None:
        """Learn each row of a table, an array or a list of dicts, unless one of them is bad."""
        table, model = Table(X), self._classifier._model
        with model.lock:
            checks.check_names(model, table, learns=True)
            checks.check_records(model, table.records(), np.full(table.rows, LEARN))
            model.declare({"categorical": table.coded_categories()}, in_any_case=False)
            for x in table.records():
                self.learn_one(x)

    def score_many(self, X: Any) -> NDArray[np.float64]:
        """An array with the score of each row."""
        table, model = Table(X), self._classifier._model
        with model.lock:
            checks.check_names(model, table, learns=False)
            return np.array([self.score_one(x) for x in table.records()], np.float64)

    def _surprises(self, x: Mapping[Any, Any]) -> tuple[float, ...]:
        """One for each estimate, or none before the first row."""
        model = self._classifier._model
        if not model.labels.names:
            return ()
        model.score(x, INSPECT)
        row = model.driver.row
        return -row.scores.item(1, 0), -row.log_rarity

    @property
    def _raw_memory_usage(self) -> int:
        return self._classifier._raw_memory_usage
