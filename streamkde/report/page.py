"""One self-contained page: no scripts, and nothing to fetch."""

from __future__ import annotations

import io
import itertools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from streamkde.archive.writing import write
from streamkde.records import printable
from streamkde.replay import Result, wording
from streamkde.replay.result import MODEL
from streamkde.report import (
    confusion_chart,
    density_charts,
    model_charts,
    probability_charts,
    time_charts,
)
from streamkde.report.telling import telling_values

LEADING_FEATURES = 4
MOST_MISTAKES = 8
# In inches: half the page, and all of it for a large confusion matrix.
HALF = (5.2, 3.5)
WHOLE = (11.0, 10.0)


def write_report(result: Result, path: str | os.PathLike) -> None:
    """Write the charts and figures of a replay as an HTML page."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamkde.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["printable"] = printable
    summary = result.summary()
    page = environment.get_template("page.html").render(
        name=Path(summary["source"]).name if summary["files"] == 1 else summary["source"],
        changes=result.changes,
        summary=summary,
        wording=wording,
        window=time_charts.window(result),
        most_classes=confusion_chart.MOST_CLASSES,
        many_classes=_many_classes(result),
        mistakes=_mistakes(result),
        scores=_score_charts(result) if summary["scored"] else None,
        model=_model_charts(result) if summary["classes"] else None,
    )
    write(path, page.encode(errors="backslashreplace"))


def _many_classes(result: Result) -> bool:
    return len(result.model.classes) > confusion_chart.FEW_CLASSES


def _score_charts(result: Result) -> dict[str, Markup]:
    size = WHOLE if _many_classes(result) else HALF
    charts = {
        "accuracy": _svg(time_charts.plot_accuracy, result),
        "log_loss": _svg(time_charts.plot_log_loss, result),
        "confusion": _svg(confusion_chart.plot_confusion, result, size=size),
        "calibration": _svg(probability_charts.plot_calibration, result),
    }
    if result.positive is not None:
        charts["precision_recall"] = _svg(probability_charts.plot_precision_recall, result)
    if result.staleness and result.staleness.frozen:
        charts["staleness"] = _svg(time_charts.plot_staleness, result)
    return charts


def _model_charts(result: Result) -> dict[str, Any]:
    importances = result.model.feature_importances
    ranked = sorted(importances, key=lambda name: -importances[name])
    shown = (name for name in ranked if density_charts.can_draw(result, name))
    densities = {}
    for name in itertools.islice(shown, LEADING_FEATURES):
        densities[name] = _svg(density_charts.plot_densities, result, name)
        if density_charts.has_hours(result, name):
            densities[f"{name}, by time of day"] = _svg(density_charts.plot_hours, result, name)
    return {
        "features": _svg(model_charts.plot_importances, importances),
        "estimators": _svg(model_charts.plot_estimators, result.model),
        "telling": telling_values(result, importances),
        "densities": densities,
    }


def _mistakes(result: Result) -> list[tuple[Any, Any, int]]:
    """The most frequent wrong answers: label, answer and rows."""
    labels, pairs = result.labels, result.scores[MODEL].confusion.most_common()
    wrong = [(labels[truth], labels[answer], n) for (truth, answer), n in pairs if truth != answer]
    return wrong[:MOST_MISTAKES]


def _svg(plot: Callable, *arguments: Any, size: tuple[float, float] = HALF) -> Markup:
    file = io.StringIO()
    # Text stays text, so the browser draws it, also in scripts that matplotlib's font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        plot(*arguments, figure.subplots())
        figure.savefig(
            file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    svg = file.getvalue()
    return Markup(svg[svg.index("<svg") :])  # matplotlib has escaped the text in it.
