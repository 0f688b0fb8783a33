"""What a replay found."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from streamkde.files import Batch, Reader
from streamkde.records import Role, fold
from streamkde.replay.scores import Calibration, Scores

if TYPE_CHECKING:
    from streamkde import DensityClassifier

MODEL = "streamkde"
BASELINES = ("majority class", "previous label")


@dataclass
class Result:
    """The scores of a replay, by the name of the classifier: the model, baselines and peers."""

    model: DensityClassifier
    reader: Reader
    delay: int
    scores: dict[str, Scores]
    calibration: Calibration
    sample: Batch = field(default_factory=Batch.empty)  # The latest rows of each class.
    failures: dict[str, str] = field(default_factory=dict)  # Of peers, which then drop out.
    seconds: float = 0.0  # Reading, predicting, learning and scoring; not compiling, nor peers.

    @property
    def labels(self) -> list[Hashable]:
        """Labels and other answers, by the numbers that `Scores.confusion` uses."""
        return list(self.reader.labels.numbers)

    def summary(self) -> dict[str, Any]:
        """Plain values, as `replay --json` prints them."""
        reader, own = self.reader, self.scores[MODEL]
        others = {
            name: self._figures(self.scores[name]) | self._speed(name) for name in self.scores
        }
        labelled = sum(c.values for c in reader.columns.values() if c.role is Role.LABEL)
        return {
            "source": reader.name,
            "header_line": reader.header_line,
            "rows": reader.rows,
            "unlabelled": reader.rows - labelled,
            "scored": own.scored,
            "classes": len(self.model.classes),
            "delay": self.delay,
            **others.pop(MODEL),
            "coverage": own.coverage,
            "calibration_error": self.calibration.error,
            "seconds": self.seconds,
            "rows_per_second": reader.rows / self.seconds,
            "model_bytes": self.model._raw_memory_usage,
            **decision_settings(self.model),
            "baselines": {name: others.pop(name) for name in BASELINES},
            "peers": others,
            "columns": {
                name: {"kind": column.describe(), "missing": column.missing(reader.rows)}
                for name, column in reader.columns.items()
            },
            "warnings": list(self._warnings()),
        }

    def _figures(self, scores: Scores) -> dict[str, float | None]:
        return {
            "accuracy": scores.accuracy,
            "balanced_accuracy": scores.balanced_accuracy,
            "log_loss": scores.log_loss,
            "mean_cost": self._mean_cost(scores),
        }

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

    def _warnings(self) -> Iterator[str]:
        model = self.model
        named = [*(model.priors or {}), *(truth for _, truth in model.loss or {})]
        for label in dict.fromkeys(named):
            if label not in model.classes:
                yield f"the priors or the loss name the label {label!r}, which no row has"
        spellings = Counter(map(_loosely, model.classes))
        if alike := [label for label in model.classes if spellings[_loosely(label)] > 1]:
            yield f"labels that look alike are different classes: {', '.join(map(repr, alike))}"
        for name, failure in self.failures.items():
            yield f"river's {name} failed on these rows, and is left out: {failure}"


def decision_settings(model: DensityClassifier) -> dict[str, Any]:
    """The priors, loss table and price of rejection, as plain values."""
    priors, loss = model.priors or {}, model.loss or {}
    return {
        "priors": [{"label": label, "prior": prior} for label, prior in priors.items()],
        "prior_half_life": model.prior_half_life,
        "loss": [{"action": pair[0], "truth": pair[1], "cost": loss[pair]} for pair in loss],
        "reject_cost": model.reject_cost,
    }


def _loosely(label: Hashable) -> str:
    return fold(unicodedata.normalize("NFKC", str(label))).rstrip(".")
