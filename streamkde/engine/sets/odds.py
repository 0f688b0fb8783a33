"""The odds that the latest forecasts gave to the true class, and their ranks and quantiles."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamkde.compiled import ROWS, Array, State, array, compiled, helper

KEPT = 2048


@helper
def odds_of(probability: Any) -> Any:
    """As a float32, odds tell apart the probabilities near 1 as well as those near 0."""
    return np.float32(probability / np.maximum(1 - probability, 1e-16))


class Odds(State):
    count: int = 0
    value: Array = array(np.float32, "room")  # a ring
    weight: Array = array(np.float32, "room")

    @property
    def room(self) -> int:
        """A row of a sorted stream adds two, by its rehearsals."""
        return min(KEPT, 2 * self.size_of(ROWS))

    @compiled
    def add(self, odds: float, weight: float) -> None:
        self.value[self.count % KEPT], self.weight[self.count % KEPT] = odds, weight
        self.count += 1

    @compiled
    def rank(self, odds: float, stop: int, window: int) -> float:
        """The conformal p-value of some odds, among the `window` that were last when `count` was
        `stop`. It is at most `rate` just where they were below `quantile(rate, window)`.
        """
        size = min(window, stop)
        first = max(stop - size, self.count - KEPT) % KEPT
        lower = _not_above(self.value[first : first + size], odds)
        lower += _not_above(self.value[: max(first + size - KEPT, 0)], odds)
        return (lower + 1) / (size + 1)

    def quantile(self, rate: float, window: int) -> float:
        """The odds below which a new one falls at this rate, judged by the last `window`."""
        size = min(window, self.count)
        lower = int(rate * (size + 1))
        if not 0 < lower <= size:
            return np.inf if lower > size else 0.0
        latest = self.value.take(np.arange(self.count - size, self.count), mode="wrap")
        return float(np.partition(latest, lower - 1)[lower - 1])

    def weighted_quantile(self, rate: float) -> float:
        """The same by all that are kept, with their weights. The later count for more."""
        size = min(KEPT, self.count)
        places = np.arange(self.count - size, self.count) % KEPT
        values, weights = self.value[places], self.weight[places] * np.arange(1, size + 1)
        order = np.argsort(values)
        lower = np.searchsorted(weights[order].cumsum(), rate * (weights.sum() + size), "right")
        return float(values[order[lower - 1]]) if lower else 0.0


@helper
def _not_above(values: Array, limit: float) -> int:
    count = np.int32(0)
    for index in range(values.size):
        count = np.int32(count + np.int32(values[index] <= limit))
    return int(count)
