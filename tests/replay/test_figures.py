"""Figures from bins, against scikit-learn's from the predictions themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from streamkde.files import Predictions


@pytest.fixture
def scored(play, tmp_path):
    """A replay's summary, and its scored rows' labels, answers and probabilities."""

    def scored(shares):
        random = np.random.default_rng(0)
        labels = np.r_[[0] * 50, random.choice(len(shares), 4000, p=shares)]
        with Predictions() as kept:
            frame = pd.DataFrame({"x": random.normal(1.5 * labels), "label": labels})
            result = play(frame, predictions=kept)
            kept.write(str(tmp_path / "out.parquet"), result.reader.labels, result.model.classes)
        rows = pd.read_parquet(tmp_path / "out.parquet").dropna()
        proba = rows[[f"proba_{label}" for label in range(len(shares))]].to_numpy()
        return result.summary(), rows["label"], rows["prediction"], proba

    return scored


def close(value):
    return pytest.approx(value, abs=2e-3)


def test_two_classes(scored):
    summary, labels, _, proba = scored([0.97, 0.03])
    assert summary["positive_class"] == 1
    assert summary["roc_auc"] == close(metrics.roc_auc_score(labels, proba[:, 1]))
    assert summary["average_precision"] == close(
        metrics.average_precision_score(labels, proba[:, 1])
    )
    assert len(summary["thresholds"]) > 4
    for row in summary["thresholds"]:
        flagged = proba[:, 1] > row["threshold"]
        assert row["flagged"] == pytest.approx(flagged.mean())
        assert row["precision"] == pytest.approx(metrics.precision_score(labels, flagged))
        assert row["recall"] == pytest.approx(metrics.recall_score(labels, flagged))

    order, ends = (
        proba[:, 1].argsort(),
        np.cumsum([band["rows"] for band in summary["calibration"]]),
    )
    assert len(ends) > 3
    for band, rows in zip(summary["calibration"], np.split(order, ends[:-1]), strict=True):
        assert band["share"] == pytest.approx(labels.iloc[rows].mean())
        assert band["mean_probability"] == pytest.approx(proba[rows, 1].mean())


def test_many_classes(scored):
    summary, labels, answers, proba = scored([0.5, 0.3, 0.1, 0.07, 0.03])
    assert summary["roc_auc"] == close(metrics.roc_auc_score(labels, proba, multi_class="ovr"))
    assert summary["average_precision"] == close(metrics.average_precision_score(labels, proba))
    assert summary["top_k_accuracy"] == {
        str(k): close(metrics.top_k_accuracy_score(labels, proba, k=k)) for k in (2, 3)
    }
    precision, recall, _, rows = metrics.precision_recall_fscore_support(labels, answers)
    for label, figures in enumerate(summary["by_class"]):
        assert (figures["label"], figures["rows"]) == (label, rows[label])
        assert (figures["precision"], figures["recall"]) == (precision[label], recall[label])
        assert figures["roc_auc"] == close(metrics.roc_auc_score(labels == label, proba[:, label]))
        assert figures["mean_probability"] == pytest.approx(proba[:, label].mean())
