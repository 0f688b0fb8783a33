"""Charts of how probabilities rank rows, and whether they mean what they say."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator, PercentFormatter
from scipy.special import expit, logit
from scipy.stats import beta

from streamkde.replay import Result, figures
from streamkde.replay.result import MODEL
from streamkde.report.style import COLOURS, GREY, LIGHT_GREY, legend, literal, prepare

CURVE_POINTS = 400
TICKS = (1e-5, 1e-4, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)
LEAST_SHOWN = 1e-6
# The share of the axes that two names of thresholds need between them.
ROOM_FOR_A_NAME = 0.07


def plot_precision_recall(result: Result, ax: Axes | None = None) -> Axes:
    """Precision against recall for the rarer of two classes, with some thresholds marked."""
    if (positive := result.positive) is None:
        raise ValueError("a precision-recall curve needs scored rows of exactly two classes")
    ax, colours, lines = prepare(ax), iter(COLOURS), {}
    for name, scores in result.scores.items():
        if curve := scores.ranking.curve(positive):
            levels = np.linspace(0, curve.hits[-1], CURVE_POINTS + 1)[1:]
            hits, false_alarms = (rows[np.searchsorted(curve.hits, levels)] for rows in curve)
            width, layer = (2, 3) if name == MODEL else (1, 2)
            style: dict[str, Any] = {"color": next(colours), "linewidth": width, "zorder": layer}
            (lines[name],) = ax.plot(hits / hits[-1], hits / (hits + false_alarms), **style)
    own = result.scores[MODEL]
    share = figures.rows_by_class(own)[positive] / own.scored
    lines["chance"] = ax.axhline(share, linestyle="--", color=GREY, linewidth=1)
    named = np.array([np.inf, np.inf])
    for row in figures.thresholds(own, positive, result.labels):
        point = np.array([row["recall"], row["precision"]])
        if abs(point - named).max() > ROOM_FOR_A_NAME:
            ax.plot(*point, "o", color=COLOURS[0], markersize=5, zorder=4)
            text, named = f"{row['threshold']:g}", point
            ax.annotate(text, (*point,), (4, 4), textcoords="offset points", size="small")
    legend(ax, list(lines.values()), list(lines))
    ax.set(xlabel=f"recall of {literal(result.labels[positive])}", ylabel="precision")
    return _in_percent(ax, upper=1.08)


def plot_calibration(result: Result, ax: Axes | None = None) -> Axes:
    """How often a class came, against its probability: the rarer of two, or the most probable."""
    ax = prepare(ax)
    if result.positive is not None:
        return _plot_one_class(result, result.positive, ax)
    bins = result.calibration
    rows = bins.rows[bins.rows > 0]
    confidence, correct = (total[bins.rows > 0] / rows for total in (bins.confidence, bins.correct))
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    _plot_shares(confidence, correct, rows, ax)
    ax.set(xlabel="probability of the most probable class", ylabel="share right")
    return _in_percent(ax, upper=1.03)


def _plot_one_class(result: Result, number: int, ax: Axes) -> Axes:
    """On axes of log-odds, which give 0.1% to 1% as much room as 10% to 50%."""
    bands = figures.calibration(result.scores[MODEL], number)
    rows, said, seen = (
        np.array([band[key] for band in bands]) for key in ("rows", "mean_probability", "share")
    )
    said = said.clip(LEAST_SHOWN, 1 - LEAST_SHOWN)
    shown = logit(np.r_[said, seen[(seen > 0) & (seen < 1)], 0.1, 0.5])
    limits = expit([shown.min() - 0.7, shown.max() + 0.7])
    ax.set(xscale="logit", yscale="logit", xlim=limits, ylim=limits)
    ax.plot(limits, limits, "--", color=GREY, linewidth=1)
    _plot_shares(said, seen, rows, ax)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(FixedLocator(TICKS))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.grid(color=LIGHT_GREY)
    name = literal(result.labels[number])
    ax.set(xlabel=f"probability of {name}", ylabel=f"share that was {name}")
    return ax


def _plot_shares(said: np.ndarray, seen: np.ndarray, rows: np.ndarray, ax: Axes) -> None:
    """With Jeffreys' 95% intervals. A share of none or all stands at the edge of the chart."""
    edges = ax.get_ylim() if ax.get_yscale() == "logit" else (0, 1)
    interval = beta.interval(0.95, seen * rows + 0.5, (1 - seen) * rows + 0.5)
    ax.vlines(said, *np.clip(interval, *edges), color=COLOURS[0], linewidth=1)
    ax.plot(said, seen.clip(*edges), "o", color=COLOURS[0], markersize=5, clip_on=False)


def _in_percent(ax: Axes, upper: float) -> Axes:
    ax.set(xlim=(0, upper), ylim=(0, upper))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
