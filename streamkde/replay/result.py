"""What a replay found."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from streamkde.files import Reader, Rows
from streamkde.files.columns import NOT_FEATURES
from streamkde.files.decoders import AsWritten, Numbers
from streamkde.files.fields import LABEL_TIME
from streamkde.replay import figures, remarks
from streamkde.replay.baselines import BASELINES
from streamkde.replay.leaks import find_leaks
from streamkde.replay.schedule import Schedule
from streamkde.replay.scores import Calibration, Scores
from streamkde.replay.staleness import Staleness
from streamkde.replay.timeline import Timeline

if TYPE_CHECKING:
    from streamkde import DensityClassifier

MODEL = "streamkde"
SPARSE_KEY = "sparse key"


@dataclass
class Result:
    """The scores of a replay, by the name of the classifier: the model, baselines and peers."""

    model: DensityClassifier
    reader: Reader
    schedule: Schedule
    scores: dict[str, Scores]
    calibration: Calibration
    staleness: Staleness | None = None
    timeline: Timeline = field(default_factory=Timeline)
    sample: Rows = field(default_factory=Rows.empty)  # Of the rows learned, alike for each class.
    changes: Sequence[int] = ()  # The latest rows at which the model noticed a new concept.
    failures: dict[str, str] = field(default_factory=dict)  # Of peers, which then drop out.
    seconds: float = 0.0  # Reading, predicting, learning and scoring; not compiling, nor peers.

    @property
    def labels(self) -> list[Hashable]:
        """Labels and other answers, by the numbers that `Scores.confusion` uses."""
        return list(self.reader.labels.numbers)

    @property
    def positive(self) -> int | None:
        """The number of the rarer class, if there are two."""
        return figures.positive_class(self.scores[MODEL])

    @property
    def kinds(self) -> dict[str, str]:
        """What each feature is: as the model has it or, until it has, as the file does."""
        read = {
            name: column.describe().split(",")[0].replace("true or false", "category")
            for name, column in self.reader.columns.items()
            if column.role not in NOT_FEATURES and 2 * column.values > self.reader.rows
        }
        return read | self.model.features

    @functools.cached_property
    def leaks(self) -> dict[str, float]:
        """The features that alone give the label away, each with its balanced accuracy."""
        return find_leaks(self.sample, self.kinds)

    def summary(self) -> dict[str, Any]:
        """Plain values, as `replay --json` prints them."""
        reader, own, delay = self.reader, self.scores[MODEL], self.schedule.delay
        others = {
            name: self._figures(self.scores[name]) | self._speed(name) for name in self.scores
        }
        top = own.ranking.top_accuracy(len(self.model.classes))
        return {
            "source": reader.name,
            "files": len(reader.files),
            "header_line": reader.header_line,
            "rows": reader.rows,
            "unlabelled": reader.rows - reader.labels.rows,
            "scored": own.scored,
            "classes": len(self.model.classes),
            "delay": delay if isinstance(delay, int) else 0,
            "delay_seconds": delay.total_seconds() if isinstance(delay, timedelta) else None,
            "time": reader.time,
            "label_time": reader.purposes.get(LABEL_TIME),
            **others.pop(MODEL),
            "top_k_accuracy": {str(k): share for k, share in top.items()},
            "coverage": own.coverage,
            "calibration_error": self.calibration.error,
            "by_class": figures.by_class(own, self.labels),
            **self._two_classes(),
            "changes": list(self.changes),
            "frozen": self._frozen(),
            "seconds": self.seconds,
            "rows_per_second": reader.rows / self.seconds,
            "model_bytes": self.model._raw_memory_usage,
            **decision_settings(self.model),
            "baselines": {name: others.pop(name) for name in BASELINES},
            "peers": others,
            "columns": self._columns(),
            "leaks": list(self.leaks),
            "notes": list(remarks.notes(self)),
            "warnings": list(remarks.warnings(self)),
        }

    def _figures(self, scores: Scores) -> dict[str, float | None]:
        return {
            "accuracy": scores.accuracy,
            "balanced_accuracy": scores.balanced_accuracy,
            "log_loss": scores.log_loss,
            **figures.ranking_figures(scores, self.positive),
            "mean_cost": self._mean_cost(scores),
        }

    def _two_classes(self) -> dict[str, Any]:
        own, positive = self.scores[MODEL], self.positive
        if positive is None:
            return {"positive_class": None, "thresholds": [], "calibration": []}
        return {
            "positive_class": self.labels[positive],
            "thresholds": figures.thresholds(own, positive, self.labels),
            "calibration": figures.calibration(own, positive),
        }

    def _frozen(self) -> dict[str, Any] | None:
        if not self.staleness or not (frozen := self.staleness.frozen):
            return None
        return {
            "row": frozen.before.rows,
            "log_loss": frozen.scores.log_loss_since(frozen.before),
            "learning_log_loss": self.scores[MODEL].log_loss_since(frozen.before),
        }

    def _columns(self) -> dict[str, dict[str, Any]]:
        kinds, columns = self.model.features, {}
        for name, column in self.reader.columns.items():
            kind, decoder = column.describe(), column.decoder
            if kind in (AsWritten.name, "number"):  # The model has the last word on these.
                kind = kinds.get(name, kind)
            if column.is_sparse(self.reader.rows):
                kind = SPARSE_KEY
            columns[name] = {"kind": kind, "missing": column.missing(self.reader.rows)}
            if isinstance(decoder, Numbers) and decoder.others and kind.startswith("number"):
                columns[name] |= {"not_numbers": decoder.others, "example": decoder.example}
        return columns

    def _speed(self, name: str) -> dict[str, float]:
        """The rate of a classifier's own work, without reading or scoring."""
        scores = self.scores[name]
        return {} if name in BASELINES else {"alone_rows_per_second": scores.rows / scores.seconds}

    def _mean_cost(self, scores: Scores) -> float | None:
        """The cost of the answers under the model's loss table and price of rejection."""
        labels, model, total = self.labels, self.model, 0.0
        for (truth, answer), rows in scores.confusion.items():
            if model.reject_cost is not None and labels[answer] == model.reject_label:
                total += rows * model.reject_cost
            else:
                pair = labels[answer], labels[truth]
                total += rows * (model.loss or {}).get(pair, truth != answer)
        return total / scores.scored if scores.scored else None


def decision_settings(model: DensityClassifier) -> dict[str, Any]:
    """The priors, loss table and price of rejection, as plain values."""
    priors, loss = model.priors or {}, model.loss or {}
    return {
        "priors": [{"label": label, "prior": prior} for label, prior in priors.items()],
        "prior_half_life": model.prior_half_life,
        "loss": [{"action": pair[0], "truth": pair[1], "cost": loss[pair]} for pair in loss],
        "reject_cost": model.reject_cost,
    }
