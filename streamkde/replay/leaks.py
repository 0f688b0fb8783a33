"""Find the columns that alone give the label away.

Each column predicts the later half of each class's sampled rows from the earlier half: by the same
value or, for a number or a time, the nearest. So a column that merely rises with the rows, or
repeats from one row to the next, gains nothing by it.
"""

from __future__ import annotations

import numpy as np

from streamkde.files import Rows
from streamkde.replay.baselines import earlier_of_same_class
from streamkde.replay.values import as_numbers

# Balanced accuracy. An honest column seldom comes near, and a leak may have a few slips.
GIVES_AWAY = 0.97
LEAST_ROWS = 20  # Of a class, for it to count.


def find_leaks(sample: Rows, kinds: dict[str, str]) -> dict[str, float]:
    """The balanced accuracy of each likely leak among the features, whose `kinds` are given."""
    sizes = np.bincount(sample.classes)
    if np.count_nonzero(sizes >= LEAST_ROWS) < 2:
        return {}
    order = np.argsort(sample.numbers)
    rows = sample.take(order[sizes[sample.classes[order]] >= LEAST_ROWS])
    _, classes, sizes = np.unique(rows.classes, return_inverse=True, return_counts=True)
    early = earlier_of_same_class(classes, np.ones(rows.size, bool)) < sizes[classes] // 2
    scores = {}
    for name, kind in kinds.items():
        keys, ordered = _keys(rows.column(name), kind)
        answers = _predict(keys[early], classes[early], keys[~early], ordered)
        right = np.bincount(classes[~early], answers == classes[~early])
        scores[name] = float(np.mean(right / (sizes - sizes // 2)))
    return {name: score for name, score in scores.items() if score >= GIVES_AWAY}


def _keys(values: list, kind: str) -> tuple[np.ndarray, bool]:
    """A number for each value, and whether near numbers mean like values."""
    if kind in ("number", "time"):
        # Having no value is one more value, far from all others.
        return np.nan_to_num(as_numbers(values, kind), nan=-1e300), True
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(str(value), len(codes)) for value in values]), False


def _predict(known: np.ndarray, classes: np.ndarray, asked: np.ndarray, near: bool) -> np.ndarray:
    values, which = np.unique(known, return_inverse=True)
    votes = np.zeros((len(values), classes.max() + 1))
    np.add.at(votes, (which, classes), 1 / np.bincount(classes)[classes])
    nearest = np.searchsorted(values[:-1] / 2 + values[1:] / 2, asked)
    return np.where(near | (values[nearest] == asked), votes.argmax(axis=1)[nearest], -1)
