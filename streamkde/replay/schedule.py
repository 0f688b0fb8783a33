"""The order in which rows are predicted and learned."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from streamkde.files import Reader, Rows
from streamkde.files.clock import orderliness
from streamkde.files.fields import LABEL_TIME
from streamkde.files.labels import UNLABELLED

# Bounds the (rows, classes) array of probabilities, and keeps the progress line moving.
MOST_ROWS = 16_384
# Steps also end at these rows, so that the model can be copied there whatever the file's blocks.
MILESTONES = tuple(250 * 2**doublings for doublings in range(40))
# Below this rank correlation of time and row, a file is not merely a little out of order.
LEAST_ORDER = 0.5
TELLING_ROWS = 20

Delay = int | timedelta | None


class Steps(NamedTuple):
    """Rows in the order that a model meets them. A row with a late label is here twice."""

    rows: Rows
    predict: np.ndarray
    learn: np.ndarray


class Schedule:
    """Predicts each row, and learns it before the first later row that its label has come by."""

    def __init__(self, reader: Reader, delay: Delay, learn: bool) -> None:
        self.foreseen = 0  # Rows that were out of order, and came after a label from their future.
        self._reader = reader
        self.delay = delay
        self.learn = learn
        self._by_time = isinstance(delay, timedelta) or LABEL_TIME in reader.purposes
        if delay and delay < type(delay)(0):  # type: ignore[operator]
            raise ValueError(f"the delay cannot be negative, as {delay} is")
        if self._by_time and isinstance(delay, int) and delay:
            raise ValueError("with --label-time, give --delay as a time, such as 2h")
        self._due: list[tuple[float, int]] = []  # A heap of moments and row numbers.
        self._now = self._latest_label = -math.inf

    def __iter__(self) -> Iterator[Steps]:
        is_late = self.learn and (self._by_time or self.delay)
        waiting = Rows.empty()
        for rows in self._pieces():
            if not is_late:
                yield Steps(rows, np.ones(rows.size, bool), _labelled(rows) & self.learn)
                continue
            waiting = waiting.followed_by(rows)
            order = np.array(list(self._order(rows)))
            yield from _steps(waiting, order)
            learned = np.isin(waiting.numbers, -order)
            waiting = waiting.take(np.flatnonzero(_labelled(waiting) & ~learned))
        # The last labels still arrive, so that a saved model has learned every row.
        yield from _steps(waiting, -np.array([number for _, number in sorted(self._due)], int))

    def _pieces(self) -> Iterator[Rows]:
        for rows in self._reader:
            before = int(rows.numbers[0]) - 1
            if self._by_time and not before:
                self._check_time(rows)
            milestones = (row - before for row in MILESTONES if 0 < row - before < rows.size)
            cuts = sorted({*range(0, rows.size, MOST_ROWS), *milestones, rows.size})
            yield from (rows.take(slice(*ends)) for ends in itertools.pairwise(cuts))

    def _order(self, rows: Rows) -> Iterator[int]:
        """The number of each row as it is predicted, and its negative as it is learned."""
        moments, arrivals = self._timetable(rows)
        columns = (rows.numbers, moments, arrivals, _labelled(rows))
        for number, moment, arrival, labelled in zip(*(c.tolist() for c in columns), strict=True):
            while self._due and self._due[0][0] <= moment:
                arrived, due = heapq.heappop(self._due)
                self._latest_label = max(self._latest_label, arrived)
                yield -due
            self.foreseen += self._latest_label > moment
            yield number
            if labelled:
                heapq.heappush(self._due, (arrival, number))

    def _timetable(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """When each row happens, and when its label arrives."""
        if not self._by_time:
            return rows.numbers, rows.numbers + self.delay + 1
        # A row without a time takes that of the row before.
        times = np.r_[self._now, rows.times]
        moments = times[np.maximum.accumulate(np.arange(len(times)) * ~np.isnan(times))][1:]
        self._now = moments[-1]
        unstated = np.isnan(rows.label_times) & _labelled(rows)
        if self.delay is None and unstated.any():
            raise self._reader.fault(
                rows.places[unstated][0],
                "the row has a label and no label time; give --delay for such rows, such as 7d",
            )
        wait = self.delay.total_seconds() if isinstance(self.delay, timedelta) else 0.0
        return moments, np.where(unstated, moments + wait, rows.label_times)

    def _check_time(self, first: Rows) -> None:
        name, time = self._reader.name, self._reader.time
        if np.isnan(first.times).all():
            problem = f"{time!r} is empty" if time else "no column of times is in order"
            raise ValueError(f"{name}: {problem}; name the column of each row's time in --time")
        if first.size >= TELLING_ROWS and orderliness(first.times) < LEAST_ORDER:
            raise ValueError(f"{name}: the rows are not in order of {time!r}; sort them by it")


def _steps(waiting: Rows, order: np.ndarray) -> Iterator[Steps]:
    for start in range(0, len(order), MOST_ROWS):
        part = order[start : start + MOST_ROWS]
        yield Steps(waiting.take(np.searchsorted(waiting.numbers, abs(part))), part > 0, part < 0)


def _labelled(rows: Rows) -> np.ndarray:
    return rows.classes != UNLABELLED
