"""What the charts have in common."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from streamkde.records import printable

# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#8a8f98"
LIGHT_GREY = "#e3e5e8"
LONGEST_NAME = 24
# In characters: what fits above a chart of half a page, and what a legend adds to each name.
LEGEND_WIDTH = 64
SWATCH_WIDTH = 7


def prepare(ax: Axes | None) -> Axes:
    """`ax` in the common style, or new pyplot axes."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    return ax


def literal(name: object, longest: int = LONGEST_NAME) -> str:
    """A label or a column's name, shortened, which matplotlib will not take for mathematics."""
    text = printable(name)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def legend(ax: Axes, handles: list, names: list[str]) -> None:
    """A legend above the axes, where it covers no data."""
    ax.legend(
        handles,
        names,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=LEGEND_WIDTH // (max(map(len, names)) + SWATCH_WIDTH),
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        columnspacing=1.2,
    )


def use_dates(ax: Axes) -> None:
    """Mark the x axis with a few short dates."""
    locator = AutoDateLocator(minticks=3, maxticks=7)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
