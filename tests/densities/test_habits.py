"""Everyday habits that could fool a model that tunes itself. Each should cost next to nothing."""

import numpy as np
import pandas as pd
import pytest

from streamkde import DensityClassifier
from tests.streams import error, log_loss, trained


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (rows, 4)), columns=["w", "x", "y", "idle"])
    X["shop"] = np.char.add("shop", rng.integers(8, size=rows).astype(str))
    odds = 3 * X.w + 2 * X.x * X.y + 2 * (X.shop < "shop3")
    return X, (odds + rng.logistic(size=rows) > 0).to_numpy()


(X, Y), (NEW, TRUTH) = table(8000, seed=0), table(4000, seed=1)


def chance(X, y, new):
    model = DensityClassifier()
    model.learn_many(X, y)
    return model.predict_proba_many(new)[True].to_numpy()


def in_order(rows):
    return X.iloc[rows], Y[rows], NEW


def hours(rows, start):
    return pd.Timestamp(start) + pd.to_timedelta(np.arange(rows) * 7, "s")


HABITS = {
    "three passes": lambda: in_order(np.tile(np.arange(8000), 3)),
    "shuffled passes": lambda: in_order(
        np.r_[:8000, np.random.default_rng(0).permutation(16_000) % 8000]
    ),
    "each row sent twice": lambda: in_order(np.repeat(np.arange(8000), 2)),
    "sorted by what matters": lambda: in_order(np.argsort(X.w.to_numpy())),
    "sorted by an interaction": lambda: in_order(np.argsort(X.x.to_numpy())),
    "sorted by a category": lambda: in_order(np.argsort(X.shop.to_numpy(), kind="stable")),
    "sorted by class": lambda: in_order(np.argsort(Y, kind="stable")),
    "a new version": lambda: (X.assign(v=4 + (X.index > 50)), Y, NEW.assign(v=6)),
    "a row number": lambda: (X.assign(n=X.index), Y, NEW.assign(n=NEW.index + 10**6)),
    "a year later": lambda: (
        X.assign(at=hours(8000, "2025-01-06")),
        Y,
        NEW.assign(at=hours(4000, "2026-02-07")),
    ),
    "a sentinel": lambda: (X, Y, NEW.assign(idle=9999.0)),
    "a value just out of range": lambda: (X, Y, NEW.assign(idle=4.5)),
    "a column that goes missing": lambda: (X, Y, NEW.assign(idle=np.nan)),
    "a unique id": lambda: (X.assign(id=[f"a{i}" for i in X.index]), Y, NEW.assign(id="new")),
}


@pytest.fixture(scope="module")
def plain():
    return log_loss(chance(X, Y, NEW), TRUTH)


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_costs_little(habit, plain):
    assert log_loss(chance(*HABITS[habit]()), TRUTH) < plain + 0.05


@pytest.mark.parametrize("column", ["a", "b"])
def test_a_sorted_table_that_only_kernels_and_trees_can_learn_is_not_forgotten(column):
    rng = np.random.default_rng(0)
    board = pd.DataFrame(rng.uniform(0, 5, (14_000, 2)), columns=["a", "b"])
    y = ((board.a.astype(int) + board.b.astype(int)) % 2 == 0).to_numpy()
    y = y ^ (rng.random(len(y)) < 0.05)
    order, new = np.argsort(board[column][:12_000].to_numpy()), board[12_000:]
    shuffled, ordered = (
        np.mean((chance(board.iloc[rows], y[rows], new) > 0.5) != y[12_000:])
        for rows in (np.arange(12_000), order)
    )
    assert ordered < shuffled + 0.1  # chance is 0.5


@pytest.mark.parametrize("rate", [0.005, 0.05])
def test_a_rare_class_among_equal_rows_keeps_its_rate(rate):
    rng = np.random.default_rng(0)
    plans, y = (
        pd.DataFrame({"plan": rng.choice(["free", "paid"], 30_000)}),
        rng.random(30_000) < rate,
    )
    assert chance(plans, y, plans[:9]) == pytest.approx(y.mean(), rel=0.3)


def test_new_rows_of_an_oversampled_class_are_found():
    rng = np.random.default_rng(0)
    rare, common = np.flatnonzero(Y)[:150], np.flatnonzero(~Y)
    order = rng.permutation(np.r_[common, rng.choice(rare, len(common))])
    assert np.mean(chance(*in_order(order))[TRUTH] > 0.5) > 0.55


def test_a_gap_that_tells_is_used():
    is_gap = np.random.default_rng(0).random(8000) < np.where(Y, 0.95, 0.05)
    gappy = X[["idle"]].assign(score=X.y.mask(is_gap))
    assert np.mean((chance(gappy[:6000], Y[:6000], gappy[6000:]) > 0.5) != Y[6000:]) < 0.07


def posts(rows, seed):
    """Four topics, of which one word in nine tells, seven times in ten."""
    rng = np.random.default_rng(seed)
    for y in rng.integers(4, size=rows).tolist():
        words = [f"w{word}" for word in rng.integers(500, size=8)]
        topic = y if rng.random() < 0.7 else rng.integers(4)
        yield {"post": " ".join([*words, f"k{topic}x{rng.integers(10)}"])}, y


@pytest.mark.parametrize("rows", [600, 5000])
@pytest.mark.parametrize("habit", ["sorted by class", "two passes"])
def test_text_is_learned_in_spite_of_a_habit(habit, rows):
    plain, test = list(posts(rows, seed=0)), list(posts(1000, seed=1))
    odd = sorted(plain, key=lambda row: row[1]) if habit == "sorted by class" else plain * 2
    errors = [error(trained(DensityClassifier(), stream), test) for stream in (plain, odd)]
    assert errors[1] < errors[0] + (0.05 if rows > 1000 else 0.1)
