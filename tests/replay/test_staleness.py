import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from streamkde import DensityClassifier


def test_the_frozen_copy_scores_as_a_model_that_stopped_there(play):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=1500)
    frame = pd.DataFrame({"x": random.normal(labels * np.linspace(2, -2, 1500)).round(3)})
    summary = play(frame.assign(label=labels), staleness=True).summary()
    frozen = summary["frozen"]
    assert frozen["row"] == 500

    stopped = DensityClassifier()
    stopped.predict_proba_learn_many(frame[:500], labels[:500])
    stopped.pause()
    proba = stopped.predict_proba_many(frame[500:])[[0, 1]]
    assert frozen["log_loss"] == pytest.approx(log_loss(labels[500:], proba))
    assert frozen["log_loss"] > frozen["learning_log_loss"]
    assert summary["log_loss"] == play(frame.assign(label=labels)).summary()["log_loss"]
