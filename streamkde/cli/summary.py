"""Results as text for a terminal."""

from __future__ import annotations

import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamkde.cli.console import say
from streamkde.records import printable
from streamkde.replay import wording

# --json lists them all.
MOST_NAMES = 20
WIDTH_IN_A_FILE = 100


def print_summary(summary: dict[str, Any]) -> None:
    """What `replay` prints."""
    print(printable(f"{summary['source']}: {wording.extent(summary)}"), end="\n\n")
    _print_columns(summary["columns"])
    _print_table(*wording.score_table(summary))
    _print_classes(summary)
    _print_pairs(wording.facts(summary) | wording.decisions(summary))
    for note in summary["notes"]:
        print(textwrap.fill(printable(note), WIDTH_IN_A_FILE, break_on_hyphens=False))
    for warning in summary["warnings"]:
        say(warning)


def print_prediction_summary(summary: dict[str, Any]) -> None:
    """What `predict` prints beside its predictions."""
    print(printable(f"{summary['source']}: {summary['rows']:,} rows predicted"), end="\n\n")
    _print_columns(summary["columns"])
    if summary["scored"]:
        header, rows = wording.score_table(summary)
        _print_table(header, rows[:1])
        _print_classes(summary)
    for note in summary["notes"]:
        say(note)


def print_model(facts: dict[str, Any]) -> None:
    """What `inspect` prints."""
    size = {"rows learned": f"{facts['rows']:,}", "size": wording.size(facts["model_bytes"])}
    _print_pairs({"estimator": facts["density"]} | size | wording.decisions(facts))
    total = sum(entry["count"] for entry in facts["classes"]) or 1
    classes = sorted(facts["classes"], key=lambda entry: -entry["count"])
    _print_table(
        ["class", "count", "share"],
        [(c["label"], f"{c['count']:,.10g}", f"{c['count'] / total:.1%}") for c in classes],
    )
    features = sorted(facts["features"].items(), key=lambda item: -item[1]["importance"])
    _print_table(
        ["feature", "kind", "importance"],
        [(name, entry["kind"], f"{entry['importance']:.1%}") for name, entry in features],
    )
    weights = [(name, f"{weight:.2f}") for name, weight in facts["estimators"].items()]
    _print_table(["estimator", "weight"], weights)


def _print_classes(summary: dict[str, Any]) -> None:
    for header, rows in (wording.class_table(summary), wording.threshold_table(summary)):
        if rows:
            _print_table(header, rows)


def _print_columns(columns: dict[str, dict[str, Any]]) -> None:
    by_kind = defaultdict(list)
    for name, column in columns.items():
        gaps = wording.gaps(column)
        by_kind[column["kind"]].append(f"{name} ({gaps})" if gaps else name)
    _print_pairs({kind: some_of(names) for kind, names in by_kind.items()})


def some_of(names: list[str]) -> str:
    """The first of `names`, and how many more there are."""
    more = len(names) - MOST_NAMES
    return ", ".join(names[:MOST_NAMES] + [f"and {more:,} more"] * (more > 0))


def _print_pairs(pairs: dict[str, str]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    _print(table, pairs.items())


def _print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    table = Table(box=None, pad_edge=False)
    for number, name in enumerate(header):
        table.add_column(name, justify="right" if number else "left", overflow="fold")
    more = len(rows) - MOST_NAMES
    _print(table, [*rows[:MOST_NAMES], *[[f"and {more:,} more"]] * (more > 0)])


def _print(table: Table, rows: Iterable[Sequence[Any]]) -> None:
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))  # Text is never read as markup.
    console = Console(width=None if sys.stdout.isatty() else WIDTH_IN_A_FILE)
    with console.capture() as drawn:
        console.print(table)
    print(*map(str.rstrip, drawn.get().splitlines()), sep="\n", end="\n\n")
