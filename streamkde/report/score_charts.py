"""Charts of how well a replay went. Each draws on `ax`, or on a new figure, and returns it."""

from __future__ import annotations

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from streamkde.replay import Result
from streamkde.replay.result import BASELINES, MODEL
from streamkde.report.style import COLOURS, GREY, LIGHT_GREY, legend, literal, prepare

# A twentieth of the stream is smooth enough to read, and still shows a drift.
WINDOWS = 20
LEAST_WINDOW = 20
# Beyond this, a cell of the confusion matrix has no room for its count.
MOST_CLASSES = 40
FEW_CLASSES = 12
ACROSS = 36  # Characters of upright labels that fit below the matrix.


def window(result: Result) -> int:
    """The number of rows that each point of a curve averages."""
    return result.scores[MODEL].window(max(result.reader.rows // WINDOWS, LEAST_WINDOW))


def plot_accuracy(result: Result, ax: Axes | None = None) -> Axes:
    """Accuracy over time, beside the baselines and any peers."""
    curves = {name: s.accuracy_curve(window(result)) for name, s in result.scores.items()}
    ax = _plot_curves(curves, prepare(ax))
    ax.set(ylabel="accuracy", ylim=(max(ax.get_ylim()[0], -0.01), min(ax.get_ylim()[1], 1.01)))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_log_loss(result: Result, ax: Axes | None = None) -> Axes:
    """Log-loss over time, for the classifiers that give probabilities."""
    curves = {
        name: scores.log_loss_curve(window(result))
        for name, scores in result.scores.items()
        if scores.log_loss is not None
    }
    ax = _plot_curves(curves, prepare(ax))
    ax.set(ylabel="log-loss")
    # The first row of each class is a total surprise, and would flatten all the rest.
    later = [
        values[len(values) // 5 :]
        for name, (_, values) in curves.items()
        if name in (MODEL, *BASELINES)
    ]
    ax.set_ylim(0, 1.4 * np.nanmax(np.concatenate([[0.01], *later])))
    return ax


def _plot_curves(curves: dict[str, tuple[np.ndarray, np.ndarray]], ax: Axes) -> Axes:
    colours = iter(COLOURS)
    dashes = dict(zip(BASELINES, ("--", ":"), strict=True))
    for name, (rows, values) in curves.items():
        colour = GREY if name in BASELINES else next(colours)
        width, layer = (2.2, 3) if name == MODEL else (1.1, 2)
        ax.plot(rows, values, dashes.get(name, "-"), color=colour, linewidth=width, zorder=layer)
    legend(ax, list(ax.lines[-len(curves) :]), list(curves))
    ax.set(xlabel="rows")
    ax.margins(x=0)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.grid(axis="y", color=LIGHT_GREY)
    return ax


def plot_calibration(result: Result, ax: Axes | None = None) -> Axes:
    """How often the most probable class was right, against its probability."""
    ax, bins = prepare(ax), result.calibration
    rows = bins.rows[bins.rows > 0]
    confidence, correct = (total[bins.rows > 0] / rows for total in (bins.confidence, bins.correct))
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    ax.plot(confidence, correct, color=COLOURS[0], linewidth=1)
    ax.scatter(confidence, correct, 10 + 400 * rows / rows.sum(), COLOURS[0], clip_on=False)
    ax.set(xlabel="probability of the most probable class", ylabel="share right")
    ax.set(xlim=(0, 1.03), ylim=(0, 1.03))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_confusion(result: Result, ax: Axes | None = None) -> Axes:
    """Rows by label and answer, shaded by their share of the label's rows."""
    ax, confusion, labels = prepare(ax), result.scores[MODEL].confusion, result.labels
    totals: Counter[int] = Counter()
    for (truth, _), rows in confusion.items():
        totals[truth] += rows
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
