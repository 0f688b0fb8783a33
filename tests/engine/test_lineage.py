from pathlib import Path

import numpy as np
import pytest

import streamkde
from streamkde import DensityClassifier
from streamkde.densities import Gaussian
from tests.streams import as_rows, blobs, mixed, trained

ROWS = mixed(600)


def model_of(rows):
    return trained(DensityClassifier(), rows)


@pytest.mark.parametrize("offset", [1, 7, 50])
def test_streams_that_are_offset_are_refused(offset):
    models = [model_of(ROWS), model_of(mixed(100, seed=1)), model_of(ROWS[offset:])]
    for order in (models, models[::-1], [models[0].merge(models[1]), models[2]]):
        with pytest.raises(ValueError, match="same rows"):
            streamkde.merge(order)
    assert streamkde.merge(models, check=False).rows == 1300 - offset


def test_a_tiny_shard_may_happen_to_open_like_another():
    assert model_of(ROWS).merge(model_of(ROWS[:2])).rows == 602


def test_streams_of_few_values_are_not_taken_for_one():
    def quiet(seed):
        flags = np.random.default_rng(seed).random(100) < (0.02, 0.5)[seed % 2]
        return [({"alarm": flag}, flag) for flag in flags.tolist()]

    assert streamkde.merge(model_of(quiet(seed)) for seed in range(20)).rows == 2000
    with pytest.raises(ValueError, match="same rows"):
        model_of(quiet(1)).merge(model_of(quiet(1)))


def test_lineage_without_hashes_of_single_rows_still_works():
    rows = as_rows(*blobs(200))
    old, new, other = (
        trained(DensityClassifier(Gaussian()), r) for r in (rows, rows[:40], rows[99:])
    )
    streams = old._model.lineage.streams
    streams[0] = [entry[:16] for entry in streams[0]]
    for pair in ((old, new), (new, old), (other.merge(old), new)):
        with pytest.raises(ValueError, match="same rows"):
            streamkde.merge(pair)


def test_a_model_of_format_1_merges_with_a_new_one_once():
    old = streamkde.load(Path(__file__).parents[1] / "released" / "v1-pool.model")
    merged = old.merge(trained(old.clone(), ROWS[:30:2]))
    assert merged.rows == old.rows + 15
    with pytest.raises(ValueError, match="same rows"):
        merged.merge(old)
