"""Forking while another thread is at work in a model."""

import multiprocessing
import threading

import pytest

from streamkde import DensityClassifier
from tests.streams import blobs

BATCH = 5000


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_gets_a_whole_model_that_it_can_use():
    model, (X, y) = DensityClassifier(), blobs(BATCH)
    started, stopped = threading.Event(), threading.Event()

    def learn():
        while not stopped.is_set():
            started.set()
            model.learn_many(X, y)
            model.predict_many(X)

    def use():
        assert model.rows % BATCH == 0
        model.learn_many(X, y)
        assert (model.predict_many(X) == y).mean() > 0.9

    thread = threading.Thread(target=learn)
    thread.start()
    started.wait()
    children = [multiprocessing.get_context("fork").Process(target=use) for _ in range(4)]
    for child in children:
        child.start()
        stopped.wait(0.03)
    stopped.set()
    thread.join()
    for child in children:
        child.join(timeout=120)
        child.kill()
    assert [child.exitcode for child in children] == [0] * 4
