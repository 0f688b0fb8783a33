"""Charts of a replay, each on its own or all on one page. They need the `plot` extra."""

import importlib.util

if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
    raise ModuleNotFoundError(
        "charts need matplotlib and Jinja2; install them with: pip install matplotlib jinja2"
    )

from streamkde.report.confusion_chart import plot_confusion
from streamkde.report.density_charts import plot_densities
from streamkde.report.model_charts import plot_estimators, plot_features
from streamkde.report.page import write_report
from streamkde.report.probability_charts import plot_calibration, plot_precision_recall
from streamkde.report.time_charts import plot_accuracy, plot_log_loss, plot_staleness

__all__ = [
    "plot_accuracy",
    "plot_calibration",
    "plot_confusion",
    "plot_densities",
    "plot_estimators",
    "plot_features",
    "plot_log_loss",
    "plot_precision_recall",
    "plot_staleness",
    "write_report",
]
