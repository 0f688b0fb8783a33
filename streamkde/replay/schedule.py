"""The order in which rows are predicted and learned."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streamkde.files import Batch
from streamkde.files.labels import UNLABELLED

# Bounds the (rows, classes) array of probabilities, and keeps the progress line moving.
MOST_ROWS = 16_384


class Steps(NamedTuple):
    """Rows in the order that a model meets them. A row with a late label is here twice."""

    batch: Batch
    predict: np.ndarray
    learn: np.ndarray


def schedule(batches: Iterable[Batch], delay: int, learn: bool) -> Iterator[Steps]:
    """Predict each row, and learn it once `delay` more rows have been predicted."""
    pieces = (
        batch.take(slice(start, start + MOST_ROWS))
        for batch in batches
        for start in range(0, batch.rows, MOST_ROWS)
    )
    if delay and learn:
        return _delayed(pieces, delay)
    return (Steps(batch, np.ones(batch.rows, bool), _labelled(batch) & learn) for batch in pieces)


def _delayed(batches: Iterable[Batch], delay: int) -> Iterator[Steps]:
    waiting = Batch.empty()
    for batch in batches:
        rows = waiting.followed_by(batch)
        new = np.arange(waiting.rows, rows.rows)
        due = np.arange(max(rows.rows - delay, 0))
        order = np.argsort(np.concatenate([new, due + delay]), kind="stable")
        steps = rows.take(np.concatenate([new, due])[order])
        predict = order < len(new)
        yield Steps(steps, predict, ~predict & _labelled(steps))
        waiting = rows.take(slice(len(due), None))
    # The last labels still arrive, so that a saved model has learned every row.
    for steps_left in schedule([waiting], delay=0, learn=True):
        yield steps_left._replace(predict=~steps_left.predict)


def _labelled(batch: Batch) -> np.ndarray:
    return batch.classes != UNLABELLED
