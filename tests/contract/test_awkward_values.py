"""Values, labels and weights of every type, good and bad."""

import copy
import datetime as dt
import math
import pickle
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamkde
from streamkde.schema import limits
from tests.streams import as_rows, blobs, error, mixed, replayed, trained


@pytest.mark.parametrize("nothing", [None, math.nan, pd.NA, pd.NaT, np.float32("nan")])
def test_every_spelling_of_missing_is_an_absent_key(make, nothing):
    rows = mixed(150)
    spelled = [(dict.fromkeys(["size", "age", "colour", "late"], nothing) | x, y) for x, y in rows]
    assert replayed(make(), spelled) == replayed(make(), rows)


@pytest.mark.parametrize(
    "spell",
    [
        np.float32,
        np.int16,
        Decimal,
        str,
        lambda n: f" {n:.2e} ",
        lambda n: dt.timedelta(seconds=n),
    ],
)
def test_numbers_of_other_types(make, spell):
    rows = [({"a": i * 37 % 100}, i * 37 % 100 > 50) for i in range(80)]
    spelled = [({"a": spell(x["a"])}, y) for x, y in rows]
    assert replayed(make(), spelled) == replayed(make(), rows)


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: pd.Timestamp(n, unit="s", tz="Europe/Warsaw"),
        lambda n: np.datetime64(n * 10**9, "ns"),
        lambda n: pd.Timestamp(n, unit="s").isoformat(),
        lambda n: pd.Timestamp(n, unit="s", tz="Asia/Tokyo").isoformat(" "),
    ],
)
def test_times_of_other_types(make, spell):
    seconds = [(i * 37 % 100 * 5400, i * 37 % 100 > 50) for i in range(80)]
    rows = [({"a": dt.datetime(1970, 1, 1) + dt.timedelta(seconds=n)}, y) for n, y in seconds]
    assert replayed(make(), [({"a": spell(n)}, y) for n, y in seconds]) == replayed(make(), rows)


@pytest.mark.parametrize(
    "values",
    [("no", "yes"), (False, True), (np.False_, np.True_), (dt.date(2020, 1, 1), dt.date.max)],
)
def test_two_valued_features(make, values):
    rows = [({"a": values[i % 2]}, i % 2) for i in range(100)]
    assert error(trained(make(), rows), rows) == 0


BAD = {
    "infinity": ({"size": math.inf}, "a", 1, "size.*inf"),
    "minus infinity": ({"size": -math.inf}, "new", 1, "size.*-inf"),
    "infinite category": ({"colour": math.inf}, "a", 1, "colour.*inf"),
    "new and infinite": ({"fresh": math.inf}, "a", 1, "fresh.*inf"),
    "object": ({"size": 1 + 2j}, "a", 1, r"size.*\(1\+2j\)"),
    "object in a dict": ({"shop": {"open": range(9)}}, "a", 1, r"shop.open.*range"),
    "infinity in a list": ({"scores": [1, math.inf]}, "a", 1, "scores.*inf"),
    "text where numbers are declared": ({"age": "old", "fresh": 1}, "new", 1, "age.*'old'"),
    "no label": ({}, None, 1, "label.*None"),
    "NaN label": ({}, math.nan, 1, "label.*nan"),
    "negative weight": ({}, "a", -1, "weight.*-1"),
    "NaN weight": ({}, "a", math.nan, "weight.*nan"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_row_is_named_and_changes_nothing(make, case):
    spoil, y, w, message = BAD[case]
    good = {"size": 1.0, "age": 3, "colour": "r", "late": 0.0}
    model = trained(make(numeric=["age"]), mixed(60))
    twin = copy.deepcopy(model)
    X = pd.DataFrame([good, good | spoil, good], dtype=object)
    for attempt in (
        lambda: model.check_one(good | spoil, y, w),
        lambda: model.learn_one(good | spoil, y, w),
        lambda: model.learn_many(X, ["other", y, "a"], [1, w, 1]),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            attempt()
    assert model.features == twin.features
    assert replayed(model, mixed(30, seed=1)) == replayed(twin, mixed(30, seed=1))


@pytest.mark.parametrize(
    ("labels", "natural"),
    [
        ([False, True], bool),
        ([3, 7], int),
        (["3", "x"], str),
        (np.array([False, True]), bool),
        (np.array([3, 7], np.int8), int),
        (np.array(["3", "x"]), str),
    ],
)
def test_labels_come_back_in_their_natural_type(make, labels, natural, tmp_path):
    X, y = blobs(200, gap=10)
    y, columns = [labels[index] for index in y], {"a": X[:, 0], "b": X[:, 1]}
    by_row = trained(make(), zip(pd.DataFrame(columns).to_dict("records"), y, strict=True))
    by_row.save(tmp_path / "model")
    answers = [[streamkde.load(tmp_path / "model").predict_one({"a": X[0, 0]})]]
    for library in (pd, pl):
        model = make()
        model.learn_many(library.DataFrame(columns), library.Series(np.array(y)))
        answers.append(model.predict_many(library.DataFrame(columns)).to_list())
    for answer in answers:
        assert answer[0] == y[0]
        assert type(answer[0]) is natural


def test_too_many_features_or_classes_are_refused(make):
    model, count = make(), limits.MAX_CLASSES + 1
    with pytest.raises(ValueError, match=f"limit of {limits.MAX_FEATURES} features"):
        model.learn_one(dict.fromkeys(range(limits.MAX_FEATURES + 1), 0.0), "a")
    with pytest.raises(ValueError, match=f"limit of {limits.MAX_FEATURES} features"):
        model.learn_many(np.zeros((2, limits.MAX_FEATURES + 1)), [0, 1])
    with pytest.raises(ValueError, match=f"limit of {limits.MAX_CLASSES} classes"):
        model.learn_many(np.ones((count, 1)), np.arange(count))
    assert pickle.dumps(model) == pickle.dumps(make())


def test_the_callers_objects_are_neither_changed_nor_kept(make):
    X, y = blobs(100)
    frame, w, model = pd.DataFrame(X), np.full(100, 2.0), make()
    before = frame.copy()
    model.predict_proba_learn_many(frame, y, w)
    x = defaultdict(float, {0: 1.0, "other": 2.0})
    model.predict_one(x)
    model.learn_one(x, 0)
    assert frame.equals(before)
    assert (w == 2).all()
    assert x == {0: 1.0, "other": 2.0}

    saved = pickle.dumps(model)
    frame.iloc[:], X[:], w[:], x[0] = 0, 0, 0, 0
    assert pickle.dumps(model) == saved


def test_a_dict_that_is_reused_is_read_again(make):
    rows, model, x = as_rows(*blobs(100)), make(), {}
    for values, y in rows:
        x.update({0: 9.0, 1: 9.0})
        model.predict_one(x)
        x.update(values)
        model.learn_one(x, y)
    assert replayed(model, rows) == replayed(trained(make(), rows), rows)
