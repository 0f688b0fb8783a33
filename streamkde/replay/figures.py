"""Figures by class, and for two classes the thresholds to choose from."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamkde.records import label_from_text
from streamkde.replay.ranking import THRESHOLDS
from streamkde.replay.scores import Scores, ratio

MOST_THRESHOLDS = 9
# A share of fewer rows, seen or expected, is mostly noise.
LEAST_IN_A_BAND = 10


def rows_by_class(scores: Scores) -> Counter[int]:
    """How many of the scored rows had each label."""
    totals: Counter[int] = Counter()
    for (truth, _), rows in scores.confusion.items():
        totals[truth] += rows
    return totals


def positive_class(scores: Scores) -> int | None:
    """The rarer of two classes, which is the one that people look for."""
    totals = rows_by_class(scores)
    return min(totals, key=lambda number: (totals[number], -number)) if len(totals) == 2 else None


def ranking_figures(scores: Scores, positive: int | None) -> dict[str, float | None]:
    """Of the `positive` class, or else the mean over the classes of each against the rest."""
    classes = sorted(rows_by_class(scores)) if positive is None else [positive]
    ranking, figures = scores.ranking, {}
    for name, of in {
        "roc_auc": ranking.roc_auc,
        "average_precision": ranking.average_precision,
    }.items():
        values = [value for value in map(of, classes) if value is not None]
        figures[name] = ratio(sum(values), len(values))
    return figures


def by_class(scores: Scores, labels: Sequence[Hashable]) -> list[dict[str, Any]]:
    """Each class's figures, from the most frequent. Rejected rows count as not found."""
    answered: Counter[int] = Counter()
    for (_, answer), rows in scores.confusion.items():
        answered[answer] += rows
    totals, ranking = rows_by_class(scores), scores.ranking
    return [
        {
            "label": labels[number],
            "rows": totals[number],
            "share": totals[number] / scores.scored,
            "mean_probability": ranking.mean_probability(number),
            "precision": ratio(scores.confusion[number, number], answered[number]),
            "recall": scores.confusion[number, number] / totals[number],
            "roc_auc": ranking.roc_auc(number),
            "average_precision": ranking.average_precision(number),
        }
        for number in sorted(totals, key=lambda number: (-totals[number], str(labels[number])))
    ]


def thresholds(scores: Scores, positive: int, labels: Sequence[Hashable]) -> list[dict[str, Any]]:
    """What answering the positive class above each threshold gives, where that is of interest."""
    (negative,) = rows_by_class(scores).keys() - {positive}
    rows, own, _ = scores.ranking.bands(positive)
    flagged, hits = (counts[::-1].cumsum()[::-1][1:] for counts in (rows, own))
    # A threshold is of no interest where the next one up finds as many rows, or it flags them all.
    kept = np.flatnonzero((np.diff(hits, append=0) < 0) & (flagged < rows.sum())).tolist()
    recall = hits / own.sum()
    while len(kept) > MOST_THRESHOLDS:
        gains = -np.diff(np.r_[recall[kept], 0]) + (THRESHOLDS[kept] == 0.5)
        del kept[int(np.argmin(gains))]
    return [
        {
            "threshold": float(THRESHOLDS[at]),
            "flagged": float(flagged[at] / rows.sum()),
            "precision": float(hits[at] / flagged[at]),
            "recall": float(recall[at]),
            "loss": _loss(THRESHOLDS[at], labels[positive], labels[negative]),
        }
        for at in kept
    ]


def calibration(scores: Scores, number: int) -> list[dict[str, Any]]:
    """A class's mean probability beside its share, in bands that hold enough rows to tell."""
    groups: list[np.ndarray] = []
    for band in np.column_stack(scores.ranking.bands(number)):
        if groups and not _is_telling(*groups[-1]):
            groups[-1] = groups[-1] + band
        else:
            groups.append(band)
    if len(groups) > 1 and not _is_telling(*groups[-1]):
        groups[-2:] = [groups[-2] + groups[-1]]
    return [
        {"rows": int(rows), "mean_probability": total / rows, "share": own / rows}
        for rows, own, total in map(np.ndarray.tolist, groups)
    ]


def _is_telling(rows: float, own: float, expected: float) -> bool:
    return min(max(own, expected), rows - min(own, expected)) >= LEAST_IN_A_BAND


def _loss(threshold: float, positive: Hashable, negative: Hashable) -> str:
    """The value of --loss, as it is typed, under which `threshold` is the Bayes rule."""
    odds = threshold / (1 - threshold)
    pair = (negative, positive) if odds <= 1 else (positive, negative)
    item = ":".join(_quoted(_spelled(label), ':"') for label in pair)
    return shlex.quote(_quoted(f"{item}={max(odds, 1 / odds):g}", ',"'))


def _spelled(label: Hashable) -> str:
    text = str(label)
    return f"'{text}'" if isinstance(label, str) and label_from_text(text) != text else text


def _quoted(text: str, special: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if set(special) & set(text) else text
