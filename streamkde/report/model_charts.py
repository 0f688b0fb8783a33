"""Charts of what a model has learned. Each draws on `ax`, or on a new figure, and returns it."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from streamkde.report.style import COLOURS, LIGHT_GREY, literal, prepare

if TYPE_CHECKING:
    from streamkde import DensityClassifier

MOST_BARS = 10
NAME_WIDTH = 34  # In characters. A longer name takes two lines.


def plot_features(model: DensityClassifier, ax: Axes | None = None) -> Axes:
    """The features that the model relies on most."""
    return plot_importances(model.feature_importances, ax)


def plot_importances(importances: Mapping[Any, float], ax: Axes | None = None) -> Axes:
    """The same, from importances that are at hand."""
    ax = _plot_bars(importances, prepare(ax))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if ax.get_xlim()[1] > 0.1 else 1))
    ax.set(xlabel="share of importance")
    return ax


def plot_estimators(model: DensityClassifier, ax: Axes | None = None) -> Axes:
    """The weight of each estimator in a pool."""
    ax = _plot_bars(model.estimator_weights, prepare(ax))
    ax.set(xlabel="weight")
    return ax


def _plot_bars(sizes: Mapping[Any, float], ax: Axes) -> Axes:
    names = sorted(sizes, key=lambda name: -abs(sizes[name]))[:MOST_BARS]
    ax.barh(range(len(names)), [sizes[name] for name in names], 0.7, color=COLOURS[0])
    texts = [literal(name, longest=2 * NAME_WIDTH - 6) for name in names]
    lines = [textwrap.fill(text, NAME_WIDTH, max_lines=2, placeholder="…") for text in texts]
    size = "x-small" if any("\n" in text for text in lines) else "small"
    ax.set_yticks(range(len(names)), lines, size=size)
    ax.set_ylim(max(len(names), MOST_BARS // 2) - 0.4, -0.6)  # A lone bar stays a bar.
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.tick_params("y", length=0)
    ax.grid(axis="x", color=LIGHT_GREY)
    return ax
