"""A summary in words, for both the terminal and the report."""

from __future__ import annotations

from typing import Any

from streamkde.replay.result import MODEL

Summary = dict[str, Any]


def extent(summary: Summary) -> str:
    """How much there was to replay."""
    parts = [_count(summary["rows"], "row", "rows"), _count(summary["classes"], "class", "classes")]
    if summary["header_line"] > 1:
        parts[0] += f" below the header on line {summary['header_line']}"
    if summary["unlabelled"]:
        parts.append(f"{summary['unlabelled']:,} without a label (predicted, not learned)")
    if summary["delay"]:
        parts.append(f"labels {_count(summary['delay'], 'row', 'rows')} late")
    return ", ".join(parts)


def score_table(summary: Summary) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for the model, each baseline and each peer."""
    columns = {
        "accuracy": ("accuracy", ".2%"),
        "balanced accuracy": ("balanced_accuracy", ".2%"),
        "log-loss": ("log_loss", ".4f"),
    }
    if summary["loss"] or summary["reject_cost"] is not None:
        columns["mean cost"] = ("mean_cost", ".4f")
    if summary["peers"]:
        columns["rows a second"] = ("alone_rows_per_second", ",.0f")
    classifiers = {MODEL: summary, **summary["baselines"], **summary["peers"]}
    return ["", *columns], [
        [name, *(_figure(figures.get(key), form) for key, form in columns.values())]
        for name, figures in classifiers.items()
    ]


def facts(summary: Summary) -> dict[str, str]:
    """Figures that only the model has."""
    lines = {}
    if summary["reject_cost"] is not None:
        coverage = _figure(summary["coverage"], ".2%")
        lines["coverage"] = f"{coverage} of rows answered; accuracy counts only those"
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


def _figure(value: float | None, form: str, absent: str = "-") -> str:
    return absent if value is None else format(value, form)


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
