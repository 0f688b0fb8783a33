"""Each class's density of one feature.

These are plain kernel estimates from a sample of the stream. A pool's own densities are tuned to
decide well on whole rows, and need not integrate to one, so they would mislead as a picture.
"""

from __future__ import annotations

import itertools
from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import iqr, norm

from streamkde.records import as_category
from streamkde.replay import Result
from streamkde.replay.values import DAY, HOUR, as_numbers
from streamkde.report.style import COLOURS, LIGHT_GREY, legend, literal, prepare, use_dates

MOST_CATEGORIES = 8
MOST_BARS = 4  # For each category.
# Whole numbers whose most frequent values hold this share of the rows are codes or small counts.
LUMPY = 0.4
GRID_POINTS = 200
NORMAL_IQR = 1.349
# Tails beyond these quantiles would squeeze the rest into a corner.
SHOWN_RANGE = (0.01, 0.99)
SKEWED = 20  # A tail so many times the median is drawn on a logarithmic axis.
LARGEST = 1e100  # Keeps an axis, and squares of distances, finite.


def can_draw(result: Result, feature: str) -> bool:
    """Whether `plot_densities` has anything to show. An id that never recurs has not."""
    values = list(itertools.chain(*_values_by_class(result, feature).values()))
    is_category = result.kinds.get(feature) == "category"
    return bool(values) and not (is_category and 2 * len(set(values)) > len(values))


def plot_densities(result: Result, feature: str, ax: Axes | None = None) -> Axes:
    """Draw on `ax`, or on a new figure. The most frequent classes are in colour, others in grey."""
    values = _values_by_class(result, feature)
    if not values:
        raise ValueError(f"no sampled row has a number, a time or a category for {feature!r}")
    ax, kind, classes = prepare(ax), result.kinds[feature], list(values.values())
    if kind == "category" or (kind == "number" and _is_lumpy(classes)):
        handles = _plot_shares(classes[:MOST_BARS], ax)
        some = f"; the {MOST_BARS} most frequent of {len(classes)}" * (len(classes) > MOST_BARS)
        ax.set(xlabel="share of the class" + some)
    else:
        handles = _plot_times(classes, ax) if kind == "time" else _plot_numbers(classes, ax)
        ax.set(
            xlabel=literal(feature, longest=48),
            ylabel="density",
            yticks=[],
            ylim=(0, 1.08 * ax.dataLim.ymax),
        )
    return _name_classes(list(values), handles, ax)


def has_hours(result: Result, feature: str) -> bool:
    """Whether the feature is a time, and more than a date."""
    if result.kinds.get(feature) != "time":
        return False
    return len(np.unique(as_numbers(result.sample.column(feature), "time") % DAY // HOUR)) > 2


def plot_hours(result: Result, feature: str, ax: Axes | None = None) -> Axes:
    """Each class's density of a time over the hours of the day."""
    values, ax = _values_by_class(result, feature), prepare(ax)
    grid = np.linspace(0, 24, GRID_POINTS)
    hours = [np.array(times) % DAY / HOUR for times in values.values()]
    curves = [_estimate(np.r_[own - 24, own, own + 24], 0.75, grid) for own in hours]
    handles = _plot_curves(grid, curves, ax)
    ax.set(xlabel="hour, in UTC if the times have a zone", xticks=range(0, 25, 6))
    ax.set(ylabel="density", yticks=[], ylim=(0, 1.08 * ax.dataLim.ymax))
    return _name_classes(list(values), handles, ax)


def _name_classes(labels: list, handles: list, ax: Axes) -> Axes:
    names = [literal(label, longest=16) for label in labels][: min(len(COLOURS), len(handles))]
    if len(handles) > len(names):
        names.append(f"{len(handles) - len(names)} more")
    legend(ax, handles[: len(names)], names)
    return ax


def _values_by_class(result: Result, feature: str) -> dict[object, list]:
    """The feature's sampled values, by label, starting with the most frequent class."""
    kind, counts, labels = result.kinds.get(feature), result.model.class_counts, result.labels
    if kind not in ("number", "time", "category"):
        return {}
    raw = result.sample.column(feature)
    cells = map(as_category, raw) if kind == "category" else as_numbers(raw, kind).tolist()
    values: dict[object, list] = {label: [] for label in sorted(counts, key=lambda c: -counts[c])}
    for number, value in zip(result.sample.classes, cells, strict=True):
        if value is not None and value == value:  # NaN differs from itself.
            values[labels[number]].append(str(value) if kind == "category" else value)
    return {label: own for label, own in values.items() if own}


def _is_lumpy(classes: list[list]) -> bool:
    counts = Counter(value for values in classes for value in values)
    frequent = sum(rows for _, rows in counts.most_common(MOST_CATEGORIES))
    whole = all(value.is_integer() for value in counts)
    needed = LUMPY if len(classes) <= MOST_BARS else 1  # Curves can show more classes.
    return whole and frequent >= max(needed * counts.total(), 2 * MOST_CATEGORIES)


def _plot_numbers(classes: list[list], ax: Axes) -> list:
    numbers = [np.array(values).clip(-LARGEST, LARGEST) for values in classes]
    together = np.concatenate(numbers)
    is_skewed = together.min() > 0 and np.quantile(together, 0.99) > SKEWED * np.median(together)
    scaled, unscaled = (np.log, np.exp) if is_skewed else (np.asarray, np.asarray)
    low, high = np.quantile(scaled(together), SHOWN_RANGE, method="nearest")
    margin = (high - low or abs(low) or 1) / 10
    grid = np.linspace(low - margin, high + margin, GRID_POINTS)
    if is_skewed:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,g}")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5))
    curves = [_estimate(own, _bandwidth(own), grid) for own in map(scaled, numbers)]
    return _plot_curves(unscaled(grid), curves, ax)


def _plot_times(classes: list[list], ax: Axes) -> list:
    """With one bandwidth, or a rare class would seem to last longer than the others."""
    times = list(map(np.array, classes))
    low, high = np.quantile(np.concatenate(times), SHOWN_RANGE, method="nearest")
    grid = np.linspace(low, max(high, low + 60), GRID_POINTS)
    bandwidth = max(map(_bandwidth, times[: len(COLOURS)]))
    use_dates(ax)
    dates = (grid * 1000).astype("datetime64[ms]")
    # Near the ends of the stream, part of a kernel falls where there could be no rows.
    inside = _estimate(grid, bandwidth, grid) * (grid[-1] - grid[0])
    return _plot_curves(dates, [_estimate(own, bandwidth, grid) / inside for own in times], ax)


def _plot_curves(grid: np.ndarray, curves: list[np.ndarray], ax: Axes) -> list:
    lines = ax.plot(grid, np.transpose(curves), color=LIGHT_GREY, linewidth=1)
    for line, colour in zip(lines, COLOURS, strict=False):
        line.set(color=colour, linewidth=1.6, zorder=3)
    ax.set(xlim=grid[[0, -1]])
    return lines


def _bandwidth(values: np.ndarray) -> float:
    """The normal reference."""
    return 1.06 * iqr(values) / NORMAL_IQR * len(values) ** -0.2


def _estimate(values: np.ndarray, bandwidth: float, grid: np.ndarray) -> np.ndarray:
    """Never with a kernel too narrow for the grid to show."""
    return norm.pdf(grid[:, None], values, max(bandwidth, 2 * (grid[1] - grid[0]))).mean(axis=1)


def _plot_shares(classes: list[list], ax: Axes) -> list:
    shares = [Counter({v: n / len(own) for v, n in Counter(own).items()}) for own in classes]
    categories = [value for value, _ in sum(shares, Counter()).most_common(MOST_CATEGORIES)]
    if isinstance(categories[0], float):
        categories.sort()
    places, height = np.arange(len(categories)), 0.8 / len(classes)
    bars = [
        ax.barh(
            places - 0.4 + (n + 0.5) * height, [own[c] for c in categories], height, color=colour
        )
        for n, (own, colour) in enumerate(zip(shares, COLOURS, strict=False))
    ]
    ax.set_yticks(places, [literal(as_category(value)) for value in categories], size="small")
    ax.set(ylim=(len(categories) - 0.5, -0.5))
    ax.tick_params("y", length=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if ax.get_xlim()[1] > 0.05 else 1))
    return bars
