"""Each class's density of one feature.

These are plain kernel estimates from each class's latest rows. A pool's own densities are tuned to
decide well on whole rows, and need not integrate to one, so they would mislead as a picture.
"""

from __future__ import annotations

from collections import Counter

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import iqr, norm

from streamkde.replay import Result
from streamkde.report.style import COLOURS, LIGHT_GREY, legend, literal, prepare

MOST_CATEGORIES = 6
GRID_POINTS = 200
NORMAL_IQR = 1.349
# Tails beyond these quantiles would squeeze the rest into a corner.
SHOWN_RANGE = (0.01, 0.99)
LARGEST = 1e100  # Keeps an axis, and squares of distances, finite.


def plot_densities(result: Result, feature: str, ax: Axes | None = None) -> Axes:
    """Draw on `ax`, or on a new figure. The most frequent classes are in colour, others in grey."""
    values = values_by_class(result, feature)
    if not values:
        raise ValueError(f"no recent row with a label has a value for {feature!r}")
    ax, kind = prepare(ax), result.sample.features[feature].type
    plot = _plot_shares if kind in (pa.string(), pa.bool_()) else _plot_curves
    handles = plot(list(values.values()), ax)
    names = [literal(label, longest=16) for label in values][: len(COLOURS)]
    if len(handles) > len(names):
        names.append(f"{len(handles) - len(names)} more")
    legend(ax, handles[: len(names)], names)
    ax.set(xlabel=literal(feature, longest=48), ylim=(0, None))
    return ax


def values_by_class(result: Result, feature: str) -> dict[object, list]:
    """The feature's latest values, by label, starting with the most frequent class."""
    sample, counts, labels = result.sample, result.model.class_counts, result.labels
    values: dict[object, list] = {label: [] for label in sorted(counts, key=lambda c: -counts[c])}
    cells = sample.features.get(feature, pa.nulls(sample.rows)).to_pylist()
    for number, value in zip(sample.classes, cells, strict=True):
        if value is not None:
            values[labels[number]].append(value)
    return {label: own for label, own in values.items() if own}


def _plot_curves(classes: list[list], ax: Axes) -> list:
    numbers = [np.array(values, float).clip(-LARGEST, LARGEST) for values in classes]
    low, high = np.quantile(np.concatenate(numbers), SHOWN_RANGE, method="nearest")
    margin = (high - low or abs(low) or 1) / 10
    grid = np.linspace(low - margin, high + margin, GRID_POINTS)
    curves = np.array([_kernel_estimate(values, grid) for values in numbers])
    lines = ax.plot(grid, curves.T, color=LIGHT_GREY, linewidth=1)
    for line, colour in zip(lines, COLOURS, strict=False):
        line.set(color=colour, linewidth=1.6, zorder=3)
    ax.set(ylabel="density", yticks=[], xlim=grid[[0, -1]])
    ax.xaxis.set_major_locator(MaxNLocator(5))
    return lines


def _kernel_estimate(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """With the normal-reference bandwidth, but never too narrow for the grid to show."""
    reference = 1.06 * iqr(values) / NORMAL_IQR * len(values) ** -0.2
    return norm.pdf(grid[:, None], values, max(reference, 2 * (grid[1] - grid[0]))).mean(axis=1)


def _plot_shares(classes: list[list], ax: Axes) -> list:
    frequent = Counter(value for values in classes for value in values).most_common(MOST_CATEGORIES)
    categories, shown = [category for category, _ in frequent], classes[: len(COLOURS)]
    places, width = np.arange(len(categories)), 0.8 / len(shown)
    bars = []
    for number, values in enumerate(shown):
        shares = [values.count(category) / len(values) for category in categories]
        left = places - 0.4 + number * width
        bars.append(ax.bar(left, shares, width, align="edge", color=COLOURS[number]))
    ax.set_xticks(places, [literal(category, longest=10) for category in categories], size="small")
    ax.set(ylabel="share of the class")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return bars
