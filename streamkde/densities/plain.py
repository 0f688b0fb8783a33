"""Runs a `Density` that is written in plain Python, one class at a time."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from streamkde.compiled import CLASSES, Array, Sizes
from streamkde.densities.base import Density, Estimate, Statistics
from streamkde.space import Row, Space

IMPOSSIBLE = -1e30  # stands for log 0, and keeps differences finite


class PlainEstimate(Estimate):
    _plain_python = True

    def __init__(self, density: Density) -> None:
        self.density = density
        self.statistics: list[Statistics | None] = []
        super().__init__()

    def _features(self, row: Row) -> dict[Any, Any]:
        """The values as they were given, since the user's code may count on every one."""
        is_category, values = row.space.scaling.is_category, row.value
        if row.is_confined and not row.is_recalled:
            values = np.where(np.isnan(row.given), values, row.given)
        return {
            name: f"#{int(value):06x}" if is_category[feature] else value
            for feature, (name, value) in enumerate(
                zip(row.space.names, values.tolist(), strict=False)
            )
            if not math.isnan(value)
        }

    def fit(self, sizes: Sizes) -> Sizes:
        self.statistics += [None] * (sizes[CLASSES] - len(self.statistics))
        return sizes

    def reorder(self, axis: str, order: Array) -> None:
        if axis == CLASSES:
            self.statistics = [self.statistics[index] for index in order]
            self.allocate()

    def score(self, row: Row) -> None:
        x, to_standard = self._features(row), row.log_scale()
        for label, statistics in enumerate(self.statistics[: row.space.classes]):
            score = -math.inf if statistics is None else self.density.log_density(statistics, x)
            if math.isnan(score):
                raise ValueError(f"{type(self.density).__name__}.log_density gave NaN for {x}")
            row.scores[self.first_view, label] = np.clip(
                score + to_standard, IMPOSSIBLE, -IMPOSSIBLE
            )

    def learn(self, row: Row) -> None:
        statistics = self.statistics[row.label]
        if statistics is None:
            statistics = self.statistics[row.label] = self.density.start()
        self.density.update(statistics, self._features(row), row.weight)

    def tune(self, row: Row) -> None:
        pass

    rescale = relearn = tune

    def merge(self, other: PlainEstimate, space: Space) -> None:
        for label, theirs in enumerate(other.statistics):
            mine = self.statistics[label]
            if theirs is not None:
                self.statistics[label] = (
                    theirs if mine is None else self.density.combine(mine, theirs)
                )
