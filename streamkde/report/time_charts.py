"""Charts of a replay over time. Each draws on `ax`, or on a new figure, and returns it."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from streamkde.replay import Result
from streamkde.replay.baselines import BASELINES
from streamkde.replay.result import MODEL
from streamkde.report.style import COLOURS, GREY, LIGHT_GREY, legend, literal, prepare, use_dates

# A twentieth of the stream is smooth enough to read, and still shows a drift.
WINDOWS = 20
LEAST_WINDOW = 20

Curves = dict[str, tuple[np.ndarray, np.ndarray]]


def window(result: Result) -> int:
    """The number of rows that each point of a curve averages."""
    return result.scores[MODEL].window(max(result.reader.rows // WINDOWS, LEAST_WINDOW))


def plot_accuracy(result: Result, ax: Axes | None = None) -> Axes:
    """Accuracy over time, beside the baselines and any peers."""
    curves = {name: s.accuracy_curve(window(result)) for name, s in result.scores.items()}
    ax = _plot_curves(result, curves, prepare(ax))
    low, high = _usual_range(curves)
    margin = (high - low) / 8 or 0.01
    ax.set(ylabel="accuracy", ylim=(max(low - margin, -0.01), min(high + margin, 1 + margin / 8)))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_log_loss(result: Result, ax: Axes | None = None) -> Axes:
    """Log-loss over time, for the classifiers that give probabilities."""
    curves = {
        name: scores.log_loss_curve(window(result))
        for name, scores in result.scores.items()
        if scores.log_loss is not None
    }
    ax = _plot_curves(result, curves, prepare(ax))
    _, high = _usual_range({name: curves[name] for name in curves.keys() & {MODEL, *BASELINES}})
    ax.set(ylabel="log-loss", ylim=(0, 1.3 * high or 0.01))
    return ax


def plot_staleness(result: Result, ax: Axes | None = None) -> Axes:
    """The model's log-loss beside that of a copy which stopped learning."""
    if not result.staleness or not (frozen := result.staleness.frozen):
        raise ValueError("there is no frozen copy; replay 500 rows or more with staleness=True")
    curves = {}
    for name, scores in {MODEL: result.scores[MODEL], "frozen copy": frozen.scores}.items():
        rows, values = scores.log_loss_curve(window(result))
        later = slice(max(np.searchsorted(rows, frozen.before.rows, "right") - 1, 0), None)
        curves[name] = rows[later], values[later]
    ax = _plot_curves(result, curves, prepare(ax))
    ax.set(ylabel="log-loss", ylim=(0, 1.1 * ax.get_ylim()[1]))
    return ax


def _usual_range(curves: Curves) -> tuple[float, float]:
    """Without the first rows, whose few and wild scores would flatten all the rest."""
    later = np.concatenate([values[len(values) // 10 :] for _, values in curves.values()])
    known = later[~np.isnan(later)]
    return (known.min(), known.max()) if len(known) else (0.0, 1.0)


def _plot_curves(result: Result, curves: Curves, ax: Axes) -> Axes:
    on_dates = result.timeline.is_axis
    place: Any = result.timeline.dates if on_dates else np.asarray
    colours, lines = iter(COLOURS), {}
    dashes = dict(zip(BASELINES, ("--", ":"), strict=True))
    for name, (rows, values) in curves.items():
        colour = GREY if name in BASELINES else next(colours)
        width, layer = (2.2, 3) if name == MODEL else (1.1, 2)
        style: dict[str, Any] = {"color": colour, "linewidth": width, "zorder": layer}
        (lines[name],) = ax.plot(place(rows), values, dashes.get(name, "-"), **style)
    if changes := [row for row in result.changes if row >= curves[MODEL][0][0]]:
        style = {"color": "black", "markersize": 5, "transform": ax.get_xaxis_transform()}
        (lines["change of concept"],) = ax.plot(place(changes), [0.02] * len(changes), "^", **style)
    legend(ax, list(lines.values()), list(lines))
    ax.margins(x=0)
    ax.grid(axis="y", color=LIGHT_GREY)
    if on_dates:
        use_dates(ax)
    else:
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set(xlabel=literal(result.reader.time) if on_dates else "rows")
    return ax
