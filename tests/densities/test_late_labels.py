"""The default pool with labels that come late or never, and once it has stopped learning."""

import copy
import threading

import numpy as np
import pandas as pd
import pytest
from river import preprocessing
from sklearn.linear_model import LogisticRegression

import streamkde
from streamkde import DensityClassifier
from tests.streams import log_loss, replayed

ROWS = 16_000


def wandering(rows=ROWS, seed=0, offset=0.0):
    """Two features that tell, a clock, and a hidden state that forgets itself in 200 rows."""
    rng, state = np.random.default_rng(seed), np.zeros(rows)
    for row in range(1, rows):
        state[row] = 0.995 * state[row - 1] + 0.1 * rng.normal()
    X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "t": range(rows)})
    return X, (1.5 * X.a + X.b + 1.5 * state + offset > 0).to_numpy()


def steady(rows, offset, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return X, rng.random(rows) < 1 / (1 + np.exp(-2 * X.a - X.b - offset).to_numpy())


def predicted(X, y, arrival, model=None):
    """P(True) for each row, where a label comes just after the row numbered `arrival`, or never."""
    model, rows = model or DensityClassifier(), np.arange(len(y))
    labelled = rows[arrival < len(y)]
    order = np.argsort(np.r_[rows, arrival[labelled]], kind="stable")
    steps, is_asked = np.r_[rows, labelled][order], order < len(y)
    proba = model.process_many(X.iloc[steps], y[steps], predict=is_asked, learn=~is_asked)
    return proba[is_asked, model.classes.index(True)]


def refitted(X, y, known, asked):
    """What logistic regression makes of the same features, with no view of the state."""
    return (
        LogisticRegression()
        .fit(X[["a", "b"]][known], y[known])
        .predict_proba(X[["a", "b"]][asked])[:, 1]
    )


LATER = slice(ROWS // 2, None)
ARRIVALS = {
    "late": lambda rows, y: rows + 1000,
    "very late": lambda rows, y: rows + 4000,
    "nightly": lambda rows, y: rows // 3000 * 3000 + 2999,
    "late for one label": lambda rows, y: rows + np.where(y, 2500, 600),
}


@pytest.mark.parametrize("regime", ARRIVALS)
@pytest.mark.parametrize("seed", [0, 1])
def test_late_labels_do_not_make_it_trust_the_latest_rows(regime, seed):
    X, y = wandering(seed=seed)
    p = predicted(X, y, ARRIVALS[regime](np.arange(ROWS), y))[LATER]
    blind = refitted(X, y, slice(ROWS // 2), LATER)
    assert log_loss(p, y[LATER]) < log_loss(blind, y[LATER]) + 0.08  # the shares cost 0.2


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("slow", [True, False])
def test_a_time_does_not_give_away_which_label_is_the_slow_one(slow, spread):
    X, y = steady(30_000, offset=-2)
    rows, luck = np.arange(len(y)), np.random.default_rng(1).exponential(size=len(y)) ** spread
    X["at"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(rows, "min")
    p = predicted(X, y, rows + (luck * np.where(y == slow, 4000, 50)).astype(int))[20_000:]
    best = refitted(X, y, slice(20_000), slice(20_000, None))
    assert log_loss(p, y[20_000:]) < log_loss(best, y[20_000:]) + 0.03


@pytest.mark.parametrize(("lag", "share"), [(0, 1.0), (20, 1.0), (0, 0.2)])
def test_labels_that_keep_up_earn_that_trust(lag, share):
    X, y = wandering()
    is_labelled = np.random.default_rng(0).random(ROWS) < share
    p = predicted(X, y, np.where(is_labelled, np.arange(ROWS) + lag, ROWS))[LATER]
    assert log_loss(p, y[LATER]) < 0.8 * log_loss(refitted(X, y, slice(None), LATER), y[LATER])


def test_trust_is_earned_behind_a_running_scaler_and_after_a_history():
    X, y = wandering(8000)
    rows = list(zip(X[["a", "b"]].to_dict("records"), y.tolist(), strict=True))
    pipeline = preprocessing.StandardScaler() | DensityClassifier()
    for x, label in rows[:4000]:
        pipeline.learn_one(x, label)
    p = np.array([answer[True] for answer in replayed(pipeline, rows[4000:])])
    assert log_loss(p, y[4000:]) < 0.7 * log_loss(
        refitted(X, y, slice(None), slice(4000, None)), y[4000:]
    )


@pytest.fixture(scope="module")
def prompt():
    X, y = wandering()
    model = DensityClassifier()
    model.predict_proba_learn_many(X[:12_000], y[:12_000])
    return model, X[12_000:], y[12_000:]


def test_trust_lapses_when_labels_stop(prompt):
    model, X, y = copy.deepcopy(prompt)
    p = np.array([model.predict_proba_one(x)[True] for x in X.to_dict("records")])
    assert log_loss(p, y) < log_loss(refitted(X, y, slice(None), slice(None)), y) + 0.06
    np.testing.assert_array_equal(model.predict_proba_many(X)[True][1:], p[1:])


def test_a_loaded_model_is_a_pure_function_from_its_first_row(prompt, tmp_path):
    model, X, _ = prompt
    model.save(tmp_path / "model")
    records = X[:200].to_dict("records")
    expected = streamkde.load(tmp_path / "model").predict_proba_many(X)[True][:200].tolist()
    shared, answers = streamkde.load(tmp_path / "model"), {}

    def ask(seed):
        order = np.random.default_rng(seed).permutation(200).tolist()
        found = {row: shared.predict_proba_one(records[row])[True] for row in order}
        answers[seed] = [found[row] for row in range(200)]

    threads = [threading.Thread(target=ask, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(answers.values()) == [expected] * 3


def test_a_batch_of_predictions_is_answered_alike_in_any_order(prompt):
    (first, X, _), (second, *_) = copy.deepcopy(prompt), copy.deepcopy(prompt)
    assert first.predict_proba_many(X[:9]).equals(second.predict_proba_many(X[:9][::-1])[::-1])


def test_a_paused_model_does_not_depend_on_what_was_asked_while_it_learned(prompt):
    asked, X, _ = copy.deepcopy(prompt)
    quiet, (old_X, old_y) = DensityClassifier(), wandering()
    quiet.learn_many(old_X[:12_000], old_y[:12_000])
    asked.pause()
    x = X.iloc[0].to_dict()
    assert asked.predict_proba_one(x) == quiet.predict_proba_one(x)


def test_the_trust_can_be_pinned():
    X, y = wandering(6000)
    always, never = DensityClassifier(trust_recent=True), DensityClassifier(trust_recent=False)
    losses = [
        log_loss(predicted(X, y, np.arange(6000), model)[3000:], y[3000:])
        for model in (always, never)
    ]
    assert losses[0] < 0.8 * losses[1]
    assert always.predict_proba_many(X[:500]).equals(always.predict_proba_many(X[:500][::-1])[::-1])
    with pytest.raises(ValueError, match="trust_recent must be True, False or None"):
        always.trust_recent = "sometimes"


REGIMES = {
    "prompt": lambda rows, y, luck: rows,
    "late": lambda rows, y, luck: rows + 500,
    "nightly": lambda rows, y, luck: rows // 5000 * 5000 + 4999,
    "the rare label is late": lambda rows, y, luck: rows + 3000 * y,
    "the rare label is early": lambda rows, y, luck: rows + np.where(y, 5, 3000),
    "delays that vary by label": lambda rows, y, luck: (
        rows + (-np.log(luck) * np.where(y, 900, 30)).astype(int)
    ),
    "most never come": lambda rows, y, luck: np.where(luck < 0.25, rows + 3, 10**9),
}


@pytest.mark.parametrize("regime", REGIMES)
def test_probabilities_mean_what_they_say(regime):
    X, y = steady(60_000, offset=-5)  # about 4% are true
    luck = np.random.default_rng(1).random(len(y))
    p, y = predicted(X, y, REGIMES[regime](np.arange(len(y)), y, luck))[20_000:], y[20_000:]
    assert p.mean() == pytest.approx(y.mean(), rel=0.15)
    for band in (p < 0.01, (p >= 0.01) & (p < 0.1), (p >= 0.1) & (p < 0.5)):
        assert p[band].mean() == pytest.approx(y[band].mean(), rel=0.3)
    assert y[p > 0.9].mean() > 0.8 if np.sum(p > 0.9) >= 20 else y[p > 0.5].mean() > 0.5


@pytest.mark.parametrize("last", [True, False])
def test_batches_that_are_sorted_by_label_keep_the_rate(last):
    X, y = steady(30_000, offset=-4)
    rows = np.arange(len(y))
    p = predicted(X, y, rows // 2000 * 2000 + 1999.2 + 0.5 * (y == last))[12_000:]
    assert p.mean() == pytest.approx(y[12_000:].mean(), rel=0.2)
