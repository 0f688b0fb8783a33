"""A summary in words, for both the terminal and the report."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from streamkde.replay.result import MODEL, SPARSE_KEY

Summary = dict[str, Any]
Table = tuple[list[str], list[list[str]]]  # A header and rows.
Columns = dict[str, tuple[str, str]]  # By heading: the key of a figure, and its format.


def extent(summary: Summary) -> str:
    """How much there was to replay."""
    parts = [_count(summary["rows"], "row", "rows"), _count(summary["classes"], "class", "classes")]
    if summary["files"] > 1:
        parts[0] += f" in {summary['files']:,} files"
    elif summary["header_line"] > 1:
        parts[0] += f" below the header on line {summary['header_line']}"
    if summary["unlabelled"]:
        parts.append(f"{summary['unlabelled']:,} without a label (predicted, not learned)")
    if summary["delay"]:
        parts.append(f"labels {_count(summary['delay'], 'row', 'rows')} late")
    wait = summary["delay_seconds"] and _duration(timedelta(seconds=summary["delay_seconds"]))
    if summary["label_time"]:
        parts.append(f"labels at {summary['label_time']}" + (f" or {wait} late" if wait else ""))
    elif wait:
        parts.append(f"labels {wait} late by {summary['time']}")
    return ", ".join(parts)


def score_table(summary: Summary) -> Table:
    """A header, and a row for the model, each baseline and each peer."""
    columns = {
        "accuracy": ("accuracy", ".2%"),
        "balanced accuracy": ("balanced_accuracy", ".2%"),
        "log-loss": ("log_loss", ".4f"),
        "ROC AUC": ("roc_auc", ".4f"),
        "avg precision": ("average_precision", ".4f"),
    }
    if summary["loss"] or summary["reject_cost"] is not None:
        columns["mean cost"] = ("mean_cost", ".4f")
    if summary["peers"]:
        columns["rows a second"] = ("alone_rows_per_second", ",.0f")
    classifiers = {MODEL: summary, **summary["baselines"], **summary["peers"]}
    return _table("", columns, classifiers.items())


def class_table(summary: Summary) -> Table:
    """A row for each class, from the most frequent."""
    columns = {
        "rows": ("rows", ","),
        "share": ("share", "share"),
        "predicted": ("mean_probability", "share"),
        "precision": ("precision", ".1%"),
        "recall": ("recall", ".1%"),
        "ROC AUC": ("roc_auc", ".4f"),
        "avg precision": ("average_precision", ".4f"),
    }
    return _table("class", columns, ((str(c["label"]), c) for c in summary["by_class"]))


def threshold_table(summary: Summary) -> Table:
    """A row for each threshold on the probability of the rarer of two classes."""
    columns = {
        "flagged": ("flagged", "share"),
        "precision": ("precision", ".1%"),
        "recall": ("recall", ".1%"),
        "--loss": ("loss", ""),
    }
    rows = ((f"{row['threshold']:g}", row) for row in summary["thresholds"])
    return _table(f"p({summary['positive_class']}) above", columns, rows)


def gaps(column: Summary) -> str:
    """A column's cells that were missing, or were not what the others are."""
    has_gaps = column["missing"] > 0 and column["kind"] != SPARSE_KEY
    parts = [f"{column['missing']:,} missing"] * has_gaps
    if rows := column.get("not_numbers"):
        parts.append(f"{rows:,} like {column['example'][:20]!r} read as categories")
    return "; ".join(parts)


def facts(summary: Summary) -> dict[str, str]:
    """Figures that only the model has."""
    lines = {}
    if summary["reject_cost"] is not None:
        coverage = _figure(summary["coverage"], ".2%")
        lines["coverage"] = f"{coverage} of rows answered; accuracy counts only those"
    if summary["positive_class"] is not None:
        lines["avg precision"] = f"for the rarer class, {summary['positive_class']}"
    elif summary["roc_auc"] is not None:
        lines["ranking"] = "ROC AUC and average precision are means over the classes"
    if top := summary["top_k_accuracy"]:
        lines["top-k accuracy"] = ", ".join(f"top {k} {share:.2%}" for k, share in top.items())
    if changes := summary["changes"]:
        earlier = f", and {len(changes) - 1:,} before" * (len(changes) > 1)
        lines["change of concept"] = f"at row {changes[-1]:,}{earlier}"
    if (frozen := summary["frozen"]) and frozen["log_loss"] is not None:
        lines["frozen copy"] = (
            f"log-loss {frozen['log_loss']:.4f} after row {frozen['row']:,}, "
            f"against {frozen['learning_log_loss']:.4f} while learning"
        )
    return lines | {
        "calibration error": _figure(summary["calibration_error"], ".2%"),
        "speed": f"{summary['rows_per_second']:,.0f} rows a second, reading included",
        "model size": size(summary["model_bytes"]),
    }


def decisions(settings: Summary) -> dict[str, str]:
    """The decision settings that were given."""
    priors = (f"{entry['label']}={entry['prior']:g}" for entry in settings["priors"])
    loss = (f"{entry['action']}:{entry['truth']}={entry['cost']:g}" for entry in settings["loss"])
    lines = {
        "priors": ", ".join(priors),
        "prior half-life": _figure(settings["prior_half_life"], ",g", ""),
        "loss": ", ".join(loss),
        "reject cost": _figure(settings["reject_cost"], "g", ""),
    }
    return {name: text for name, text in lines.items() if text}


def size(bytes_: int) -> str:
    """In kilobytes or megabytes."""
    return f"{bytes_ / 1e6:,.1f} MB" if bytes_ >= 1e6 else f"{bytes_ / 1e3:.0f} kB"


def _table(corner: str, columns: Columns, rows: Iterable[tuple[str, Summary]]) -> Table:
    return [corner, *columns], [
        [name, *(_figure(figures.get(key), form) for key, form in columns.values())]
        for name, figures in rows
    ]


def _duration(wait: timedelta) -> str:
    units = {"day": timedelta(1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
    whole = next((unit for unit in units if not wait % units[unit]), None)
    if whole:
        return _count(wait // units[whole], whole, whole + "s")
    return f"{wait.total_seconds():g} s"


def _figure(value: float | None, form: str, absent: str = "-") -> str:
    if form == "share":  # That of a rare class keeps its digits.
        form = ".3%" if value and value < 0.01 else ".2%"
    return absent if value is None else format(value, form)


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
