"""Long batches of predictions, on one core and on several."""

import _thread
import threading
import time

import numpy as np
import pytest

from streamkde import DensityClassifier
from streamkde.engine import batches
from streamkde.engine.driver import ACTION, PREDICT, VALUES, Batch
from tests.streams import blobs


@pytest.fixture(params=[1, 3])
def model(request, monkeypatch):
    monkeypatch.setattr(batches, "CORES", request.param)
    model = DensityClassifier()
    model.learn_many(*blobs(2000))
    return model


def test_a_batch_of_many_stretches_equals_its_parts(model):
    X, _ = blobs(7 * batches.STRETCH + 5, seed=1)
    parts = [model.predict_proba_many(part) for part in np.array_split(X, 50)]
    np.testing.assert_array_equal(model.predict_proba_many(X), np.vstack(parts))


def test_ctrl_c_is_heard_before_the_last_row(model):
    rows = np.zeros((2_000_000, VALUES + 2))
    rows[:, ACTION], rows[:, VALUES] = PREDICT, np.linspace(0, 3, len(rows))
    batch = Batch(rows, np.zeros((len(rows), 2)))

    def interrupt_once_started():
        while not batch.proba[0].any():
            time.sleep(0.001)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        batches.predict_in_parallel(model._model, batch)
    assert not batch.proba[-1].any()
