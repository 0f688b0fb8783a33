import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

from streamkde import DensityClassifier
from streamkde.densities import Gaussian, Naive, Parzen, Pool
from streamkde.sklearn import EXPECTED_FAILED_CHECKS, StreamKDEClassifier
from tests.streams import blobs, mixed

RECORDS, LABELS = map(list, zip(*mixed(900), strict=True))
FRAME = pd.DataFrame(RECORDS)


def test_scikit_learns_own_checks_pass():
    results = check_estimator(
        StreamKDEClassifier(), expected_failed_checks=EXPECTED_FAILED_CHECKS, on_skip=None
    )
    failed = {result["check_name"] for result in results if result["status"] == "xfail"}
    assert failed == set(EXPECTED_FAILED_CHECKS)
    check_dataframe_column_names_consistency("StreamKDEClassifier", StreamKDEClassifier())


@pytest.mark.parametrize("X", [FRAME, pl.from_pandas(FRAME), RECORDS], ids=type)
def test_raw_rows_give_the_cores_probabilities_in_sorted_columns(X):
    labels, weights = [{"a": "z", "b": "y", "c": "x"}[y] for y in LABELS], np.linspace(1, 2, 900)
    core = DensityClassifier()
    core.learn_many(X, labels, weights)
    model = StreamKDEClassifier().fit(X, labels, sample_weight=weights)
    assert model.classes_.tolist() == ["x", "y", "z"] != list(core.classes)
    expected = core.process_many(X, None, learn=False)[:, np.argsort(core.classes)]
    np.testing.assert_allclose(model.predict_proba(X), expected)


def test_partial_fits_equal_one_fit_whatever_is_predicted_between():
    model = StreamKDEClassifier().partial_fit(FRAME[:100], LABELS[:100], classes=["c", "a"])
    assert model.predict_proba(FRAME)[:, 2].max() == 0
    for start in range(100, 900, 100):
        model.predict(FRAME[start : start + 100])
        model.partial_fit(FRAME[start : start + 100], LABELS[start : start + 100])
    whole = StreamKDEClassifier().fit(FRAME, LABELS)
    np.testing.assert_allclose(model.predict_proba(FRAME), whole.predict_proba(FRAME))


def test_a_bad_batch_changes_nothing():
    model = StreamKDEClassifier().fit(FRAME, LABELS)
    with pytest.raises(ValueError, match="'size'"):
        model.partial_fit(FRAME[:2].assign(size=[1, np.inf]), ["new", "new"])
    assert (model.classes_.tolist(), model.model_.rows) == (["a", "b", "c"], 900)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("learned", [np.array, sparse.csr_array, pd.DataFrame])
def test_rows_may_be_asked_about_in_another_form_than_they_were_learned_in(learned):
    X, y = blobs(300, features=3)
    X[X < 0] = 0
    model = StreamKDEClassifier().fit(learned(X), y)
    for asked in (np.array, sparse.csr_array, pd.DataFrame):
        np.testing.assert_allclose(model.predict_proba(asked(X)), model.predict_proba(learned(X)))


def test_it_follows_a_vectorizer():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    texts = [" ".join(f"w{word}" for word in rng.integers(300, size=12) + 100 * c) for c in y]
    pipeline = make_pipeline(CountVectorizer(), StreamKDEClassifier())
    assert cross_val_score(pipeline, texts, y, cv=2).mean() > 0.9


def test_a_grid_search_tunes_the_densitys_own_settings():
    X, y = blobs(400, gap=2)
    density = Gaussian()
    grid = {"density__half_life": [0.5, 1e6]}
    search = GridSearchCV(StreamKDEClassifier(density), grid, scoring="neg_log_loss").fit(X, y)
    assert search.best_estimator_.model_.density.half_life == 1e6
    assert density.half_life is None


def test_a_pools_members_are_numbered():
    model = StreamKDEClassifier().set_params(
        density__1__bandwidth=0.5, density=Pool(Naive(), Parzen())
    )
    assert clone(model).get_params()["density__1__bandwidth"] == 0.5
    with pytest.raises(ValueError, match="Invalid parameter 'density__0__bandwidth'"):
        model.set_params(density__0__bandwidth=0.5)


def test_a_loss_moves_the_decisions():
    X, y = blobs(500, gap=1)
    model = StreamKDEClassifier(loss={(0, 1): 9}).fit(X, y)
    assert (model.predict(X) == (model.predict_proba(X)[:, 1] > 0.1)).all()


def test_importances_follow_the_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), rng.integers(2, size=600)
    X[:, 1] += 4 * y
    assert SelectFromModel(StreamKDEClassifier()).fit(X, y).get_support().tolist() == [0, 1, 0]
    frame = pd.DataFrame({"a.b": X[:, 0], "user": [{"age": age} for age in X[:, 1]]})
    shares = StreamKDEClassifier().fit(frame, y).feature_importances_
    assert shares[1] > 0.8 and shares.sum() == pytest.approx(1)
    assert not hasattr(StreamKDEClassifier().fit(RECORDS, LABELS), "feature_importances_")


def test_dicts_may_come_in_an_array_and_be_asked_about_as_a_frame():
    model = StreamKDEClassifier().fit(FRAME, LABELS).fit(np.array(RECORDS), LABELS, 2.0)
    assert not hasattr(model, "feature_names_in_")
    assert sum(model.model_.class_counts.values()) == 1800
    assert model.score(FRAME, LABELS) == pytest.approx(model.score(RECORDS, LABELS), abs=0.02)


def test_a_partial_fit_takes_up_new_priors():
    X, y = blobs(500, gap=1)
    model = StreamKDEClassifier().fit(X, y).set_params(priors={0: 0.999})
    assert model.partial_fit(X[:1], y[:1]).predict_proba(X)[:, 0].mean() > 0.9
    assert model.set_params(priors={1: 0.999}).partial_fit(X[:1], y[:1]).model_.priors == {1: 0.999}
