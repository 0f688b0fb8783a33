"""What earlier releases saved opens whole."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import streamkde
from streamkde import DensityClassifier, densities
from streamkde.densities.pool import Pool
from tests.released.orders import JUDGED, LEARNED, log_loss, orders
from tests.streams import mixed, replayed, trained

RELEASED = Path(__file__).parent.parent / "released"
FACTS = json.loads((RELEASED / "v1-mature.json").read_text())
NEW_ROWS = list(orders(LEARNED + 6000))[LEARNED:]


def accuracy(model, rows):
    likeliest = model.predict_proba_many([x for x, _ in rows]).argmax(axis=1)
    return np.mean(
        [model.classes[index] == y for index, (_, y) in zip(likeliest, rows, strict=True)]
    )


@pytest.mark.parametrize("name", sorted(p.stem for p in RELEASED.glob("*.model")))
def test_a_young_model_of_each_estimator_answers_as_it_did(name):
    model = streamkde.load(RELEASED / f"{name}.model")
    expected = json.loads((RELEASED / f"{name}.json").read_text())
    assert model.class_counts == expected["class_counts"]
    assert model.predict_proba_one(expected["x"]) == pytest.approx(expected["proba"], abs=1e-4)
    model.learn_one(expected["x"], "a")
    assert model.class_counts["a"] == expected["class_counts"]["a"] + 1


@pytest.fixture(params=[*FACTS, "pickle"])
def mature(request):
    if request.param == "pickle":
        data = gzip.decompress((RELEASED / "v1-mature-default.pickle.gz").read_bytes())
        return pickle.loads(data), FACTS["default"]
    return streamkde.load(RELEASED / f"v1-mature-{request.param}.skde"), FACTS[request.param]


def test_a_mature_model_keeps_all_that_it_knew(mature):
    model, facts = mature
    assert (model.priors, model.prior_half_life) == ({"refund": 0.15}, 5000)
    assert (model.loss, model.reject_cost) == ({("ok", "refund"): 5}, 0.6)
    assert (model.categorical, model.rows) == (("shop",), LEARNED)
    assert list(model.features.items()) == list(facts["features"].items())
    assert list(model.class_counts.items()) == list(facts["class_counts"].items())
    weights = {name: model.estimator_weights[name] for name in facts["weights"]}
    assert weights == pytest.approx(facts["weights"], abs=1e-6)
    assert log_loss(model, NEW_ROWS[:JUDGED]) == pytest.approx(facts["log_loss"], abs=0.02)
    with pytest.raises(ValueError, match="same rows"):
        model.merge(model)


@pytest.mark.parametrize(("name", "as_released"), [("default", 0.697), ("naive", 0.748)])
def test_a_mature_model_finds_rows_as_novel_as_it_did(name, as_released):
    model = streamkde.load(RELEASED / f"v1-mature-{name}.skde")
    novelty = np.mean([model.novelty_one(x) for x, _ in NEW_ROWS[:300]])
    assert novelty == pytest.approx(as_released, abs=0.05)


def test_a_mature_model_goes_on_learning_and_saves_again(mature, tmp_path):
    model, _ = mature
    before = accuracy(model, NEW_ROWS[5000:])
    trained(model, NEW_ROWS[:5000]).save(tmp_path / "model")
    again = streamkde.load(tmp_path / "model")
    assert replayed(again, NEW_ROWS[5000:]) == replayed(model, NEW_ROWS[5000:])
    assert accuracy(streamkde.load(tmp_path / "model"), NEW_ROWS[5000:]) > before - 0.02


@pytest.mark.parametrize("change", ["replaced", "revised"])
def test_the_default_pool_can_change_one_member_at_a_time(change, tmp_path, monkeypatch):
    rows, test = mixed(3000), mixed(2000, seed=1)[1001:]
    model = trained(DensityClassifier(), rows)
    model.save(tmp_path / "model")
    members = Pool().flattened()
    if change == "revised":
        monkeypatch.setattr(densities.Naive, "revision", 2)
    else:
        members[1] = densities.Gaussian("shared")
        monkeypatch.setattr(Pool, "flattened", lambda pool: members)
    loaded = streamkde.load(tmp_path / "model")
    assert loaded.class_counts == model.class_counts
    assert loaded.estimator_weights["Naive" if change == "revised" else "Gaussian, shared"] == 0
    assert log_loss(loaded, test) < log_loss(model, test) + 0.03
    assert log_loss(trained(loaded, mixed(1000, seed=2)[501:]), test) < log_loss(model, test) + 0.03
