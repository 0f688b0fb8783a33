"""Long batches of predictions, on one core and on several."""

import _thread
import signal

import numpy as np
import pandas as pd
import pytest

from streamkde import DensityClassifier
from streamkde.engine import batches
from tests.streams import blobs, replayed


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


@pytest.fixture
def ctrl_c():
    """A shell makes its background jobs deaf to it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_is_heard_before_the_last_row(model, monkeypatch, ctrl_c):
    stretches, run = [], batches._run_stretch

    def run_and_interrupt(*arguments):
        if not stretches:
            _thread.interrupt_main()
        stretches.append(run(*arguments))

    monkeypatch.setattr(batches, "_run_stretch", run_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.predict_proba_many(np.zeros((500 * batches.STRETCH, 2)))
    assert len(stretches) < 100


def test_a_frame_of_rare_columns_is_learned_as_its_rows_are():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=700)
    is_present = rng.random((700, 200)) < np.where(np.arange(200) % 2 == y[:, None], 0.01, 0.001)
    X = pd.DataFrame(np.where(is_present, 1.0, np.nan)).add_prefix("key")
    X = X.assign(size=rng.normal(y), note=np.where(rng.random(700) < 0.02, "rare words", None))
    by_rows, at_once = DensityClassifier(), DensityClassifier()
    expected = replayed(by_rows, zip(X.to_dict("records"), y.tolist(), strict=True))
    found = at_once.predict_proba_learn_many(X, y)
    np.testing.assert_array_equal(found, pd.DataFrame(expected).fillna(0))
    assert at_once.features == by_rows.features
    assert len(at_once.features) < 100
