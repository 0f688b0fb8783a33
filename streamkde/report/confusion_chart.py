"""The confusion matrix."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from streamkde.replay import Result
from streamkde.replay.figures import rows_by_class
from streamkde.replay.result import MODEL
from streamkde.report.style import literal, prepare

# Beyond this, a cell of the confusion matrix has no room for its count.
MOST_CLASSES = 40
FEW_CLASSES = 12
ACROSS = 36  # Characters of upright labels that fit below the matrix.


def plot_confusion(result: Result, ax: Axes | None = None) -> Axes:
    """Rows by label and answer, shaded by their share of the label's rows."""
    ax, confusion, labels = prepare(ax), result.scores[MODEL].confusion, result.labels
    totals = rows_by_class(result.scores[MODEL])
    truths = [truth for truth, _ in totals.most_common(MOST_CLASSES)]
    truths.sort(key=lambda truth: (isinstance(labels[truth], str), labels[truth]))
    answers = truths + sorted({answer for _, answer in confusion} - set(totals))[:FEW_CLASSES]
    if not truths:
        return ax
    counts = np.array([[confusion[truth, answer] for answer in answers] for truth in truths])
    shares = counts / np.array([[totals[truth]] for truth in truths])
    size = "medium" if len(answers) <= FEW_CLASSES else "x-small"
    # The root makes rare confusions visible beside a full diagonal.
    ax.pcolormesh(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, edgecolor="white", linewidth=0.5)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.4 else "black"
        text = (
            _short(counts[row, column])
            if len(answers) > FEW_CLASSES
            else f"{counts[row, column]:,}"
        )
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=size)
    for axis, numbers in ((ax.xaxis, answers), (ax.yaxis, truths)):
        axis.set_ticks(np.arange(len(numbers)) + 0.5, [literal(labels[n]) for n in numbers])
    crowded = max(len(literal(labels[n])) for n in answers) > max(ACROSS // len(answers), 2)
    ax.tick_params(length=0, labelsize="small")
    ax.tick_params("x", labelrotation=90 * crowded)
    ax.set(xlabel="answer", ylabel="label", ylim=(len(truths), 0))
    ax.spines[:].set_visible(False)
    return ax


def _short(count: int) -> str:
    return EngFormatter(places=0, sep="")(count)
