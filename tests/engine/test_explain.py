"""Explanations speak of the user's own columns, words and values."""

import numpy as np
import pytest

from streamkde import DensityClassifier
from tests.streams import blobs, notes, trained


def records(rows, seed=0):
    rng = np.random.default_rng(seed)
    for index, (x, y) in enumerate(notes(rows, seed)):
        tags = [y if rng.random() < 0.3 else "none", f"t{rng.integers(9)}"]
        at = f"2024-03-{1 + index // 100:02}T{rng.integers(24):02}:30"
        yield x | {"at": at, "user": {"tags": tags, "vector": rng.normal(size=3)}}, y


@pytest.fixture(scope="module")
def model():
    return trained(DensityClassifier(), records(2000))


def test_importances_are_by_column(model):
    importances = model.feature_importances
    assert importances.keys() == model.features.keys()
    assert set(importances) == {"note", "size", "at", "user.tags", "user.vector"}
    assert max(importances, key=importances.get) == "note"
    assert sum(importances.values()) == pytest.approx(1)


def test_the_word_that_decided_is_named(model):
    x = {"note": "Please, my REFUND: word7", "size": 0.0, "user": {"tags": ["t1"]}}
    assert model.evidence_one(x)[0][:3] == ("note", "refund", "billing")
    assert "'refund'" in model.debug_one(x)


def test_explaining_changes_no_later_answer():
    rows, answers = list(records(400)), []
    for explains in (False, True):
        model = DensityClassifier()
        for index, (x, y) in enumerate(rows):
            answer = model.predict_proba_one(x)
            if explains and index % 50 == 9:
                model.debug_one(rows[0][0])
                assert model.feature_importances
            model.learn_one(x, y)
        answers.append(answer)
    assert answers[0] == answers[1]


@pytest.mark.parametrize("features", [3, 20, 300])
def test_ordinary_rows_stay_halfway_novel_while_the_model_tunes_itself(features):
    (X, y), model = blobs(6200, features, classes=3), DensityClassifier()
    for start in range(0, 6000, 1500):
        model.learn_many(X[start : start + 1500], y[start : start + 1500])
        novelty = [model.novelty_one(dict(enumerate(x))) for x in X[6000:].tolist()]
        assert np.mean(novelty) == pytest.approx(0.5, abs=0.12)
