"""An anomaly detector: the classifier's schema and densities, with all rows in one class.

A row's surprise is -log f(x), by two estimates: the nearest of the latest rows, for numbers and
categories, and the counts of tokens, for ids, words, times and pairs of values. Each is measured
from its running mean in units of its running spread, and the two are added.

The first is `NearestNeighbors` with two changes. Distances are between warped values, so that one
long-tailed feature does not drown the rest. The ball's radius is the mean distance to the k nearest
rows and not the k-th, so that a row on the edge of a cluster differs from one inside it.

Anomalies that are alike are each other's nearest rows, and would hide each other. So a much wider
ball is measured too, and counts where it is unusually large. No distance shows a broken habit, such
as a gap in a field that has had none, so the rarity of that is added as it is.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from river import base

from streamkde.classifier import DensityClassifier, Names
from streamkde.compiled import Array, compiled, scratch
from streamkde.compiled.maths import log
from streamkde.densities import Counts, NearestNeighbors, Pool
from streamkde.densities.base import Estimate
from streamkde.densities.nearest_neighbors import (
    SMALLEST_RADIUS,
    LatestPoints,
    NeighborsEstimate,
    kth_smallest,
)
from streamkde.densities.pool import PoolEstimate
from streamkde.densities.shared import settings
from streamkde.densities.shared.marginals import Marginals
from streamkde.densities.shared.spreads import Spreads
from streamkde.engine import checks
from streamkde.schema.cells import ABSENT
from streamkde.schema.lines import INSPECT, LEARN
from streamkde.schema.tables import Table
from streamkde.space import Row

COUNTS_SHARE = 0.3  # against 1 for the neighbours
WIDE_SHARE = 1 / 8  # of the stored rows are in the wide ball
WIDE_MARGIN = 1.0  # spreads by which the wide ball must outdo the near one to count instead
HABIT_MARGIN = 4.0  # nats; what a field does in more than one row of 55 breaks no habit
WARM_UP = 8  # rows; a filter that acted on earlier scores could keep every row out for good
MEMORY = 256  # rows over which the usual surprise is averaged
LEAST_SPREAD = 0.05  # nats
LARGEST_STEP = 4.0  # in spreads, so that one wild row moves nothing


class MeanDistance(NearestNeighbors):
    """A density, up to a factor, from the mean distance to the nearest rows."""

    def build(self, is_pooled: bool) -> Estimate:
        points = WarpedPoints(self.max_points)
        points.is_linear = False
        return MeanDistanceEstimate(
            is_pooled=is_pooled, points=points, spreads=Spreads(), categories=Marginals(is_pooled)
        )


class WarpedPoints(LatestPoints):
    @compiled
    def measure_row(self, row: Row, sharpness: Array) -> tuple[int, float]:
        """Warped values are on one scale already, so each has a sharpness of 1."""
        space, dimensions = row.space, 0
        for feature in space.number[: space.numbers]:
            self.point[feature], self.sharpness[feature] = row.warped[feature], row.active[feature]
            dimensions += row.active[feature]
        self.measure(space)
        return dimensions, 0.0


class MeanDistanceEstimate(NeighborsEstimate):
    wide_surprise: float = scratch(0.0)  # of the row last scored, if it has a number

    @compiled
    def _log_density(self, first: int, stop: int, k: int, dimensions: int) -> float:
        squares = self.points.search.distance[first:stop]
        wide = math.sqrt(kth_smallest(squares, max(int(WIDE_SHARE * squares.size), k)))
        self.wide_surprise = dimensions * log(max(wide, SMALLEST_RADIUS))
        edge = kth_smallest(squares, k)
        inside, total = 0, np.float32(0)
        for index in range(squares.size):
            is_inside = squares[index] < edge
            inside += is_inside
            total += np.sqrt(squares[index]) if is_inside else np.float32(0)
        radius = (total + (k - inside) * math.sqrt(edge)) / k
        return log(k / squares.size) - dimensions * log(max(float(radius), SMALLEST_RADIUS))

    @compiled
    def broken_habit(self, row: Row) -> float:
        """The surprise of the rarest kind of value in a usual field, or of a constant's change."""
        space, record, rarest = row.space, row.space.record, 1.0
        for field in range(record.fields):
            rows = record.rows - record.born[field]
            if 2 * record.seen[ABSENT, field] <= rows:
                rarest = min(rarest, (record.seen[record.kind[field], field] + 1) / (rows + 1))
        for feature in space.number[: space.numbers]:
            if space.varied[feature] == 0 and abs(row.raw[feature] - space.first[feature]) > 0:
                rarest = min(rarest, 1 / (space.present[feature] + 1))
        return -log(rarest)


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
        density = Pool(MeanDistance(max_points=window), Counts())
        inner = DensityClassifier(
            density, categorical=categorical, numeric=numeric, text=text, trust_recent=False
        )
        inner._model.driver.confines = False  # a value out of range is just what is looked for
        self.window = window
        self.categorical, self.numeric, self.text = inner.categorical, inner.numeric, inner.text
        self._classifier, self._usual = inner, [Usual() for _ in range(3)]

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        """Learn the record `x` as part of the stream."""
        model = self._classifier._model
        with model.lock:
            surprises = self._surprises(x)
            model.learn(x, True, 1.0)
            for usual, surprise in zip(self._usual, surprises, strict=False):
                usual.note(surprise)

    def score_one(self, x: Mapping[Any, Any]) -> float:
        """From 0 to 1, where 0.5 is the average surprise. It is 0 until 8 rows are learned."""
        with self._classifier._model.lock:
            if self._classifier.rows < WARM_UP:
                return 0.0
            near, wide, rare = map(Usual.excess, self._usual, self._surprises(x))
            habit = self._neighbors.broken_habit(self._classifier._model.driver.row)
        excess = max(near, wide - WIDE_MARGIN) + COUNTS_SHARE * rare + max(habit - HABIT_MARGIN, 0)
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
        """By the near ball, the wide ball and the counts, or none before the first row."""
        model = self._classifier._model
        if not model.labels.names:
            return ()
        model.score(x, INSPECT)
        row = model.driver.row
        return -row.scores.item(1, 0), self._neighbors.wide_surprise, -row.log_rarity

    @property
    def _neighbors(self) -> MeanDistanceEstimate:
        pool = cast(PoolEstimate, self._classifier._model.pool)
        return cast(MeanDistanceEstimate, pool.panel.members.member0)

    @property
    def _raw_memory_usage(self) -> int:
        return self._classifier._raw_memory_usage
