"""Tables, label columns and lists of names, in the types that users have at hand."""

import datetime as dt
import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import streamkde
from streamkde import DensityClassifier, densities
from tests.streams import blobs, trained

NUMBERS, Y = blobs(300)
X = pd.DataFrame(NUMBERS, columns=["a", "b"])
WORDS = pd.Series(np.array(["no", "yes"])[Y])


def fresh(**settings):
    return DensityClassifier(densities.Naive(), **settings)


def fitted(X, y, w=1.0, **settings):
    model = fresh(**settings)
    model.learn_many(X, y, w)
    return model


def with_gaps(values):
    return [None if index % 7 == 3 else value for index, value in enumerate(values.tolist())]


def assert_equals_the_row_loop(table, rows):
    by_row = trained(fresh(), zip(rows, Y.tolist(), strict=True))
    expected = [list(by_row.predict_proba_one(x).values()) for x in rows]
    np.testing.assert_array_equal(fitted(table, Y).predict_proba_many(table), expected)
    np.testing.assert_array_equal(by_row.predict_proba_many(table[:9]), expected[:9])


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(with_gaps(Y), dtype="Int64"),
        pd.Series(with_gaps(Y > 0), dtype="boolean"),
        pd.Series(with_gaps(X["a"]), dtype="Float32"),
        pd.Series(with_gaps(X["a"]), dtype="double[pyarrow]"),
        pd.Series(with_gaps(WORDS), dtype="category"),
        pd.arrays.SparseArray(Y),
        pd.cut(X["a"], 3),
        X["a"].astype("float32"),
        pd.to_datetime(with_gaps(10**9 + 86_400 * Y), unit="s"),
    ],
    ids=lambda column: str(column.dtype),
)
@pytest.mark.parametrize("names", [["a", "b", "c", "d"], [3, 0, 2, 1]])
def test_pandas_types_equal_the_row_loop(column, names):
    table = X.assign(a=column, c=WORDS, d=Y * (2**40 + 1)).set_axis(names, axis=1)
    assert_equals_the_row_loop(table, table.to_dict("records"))


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("other", [Y.astype("uint64"), X["a"].to_numpy("float32"), with_gaps(Y)])
def test_large_integers_beside_other_numbers_equal_the_row_loop(library, other):
    columns = {"time": 2**60 + 1 + Y * 2**20, "^o.*$": other, "word": with_gaps(WORDS), "*": Y}
    assert_equals_the_row_loop(library(columns), pa.table(columns).to_pylist())


@pytest.mark.parametrize("kind", [pd.array, pd.Categorical, pd.Index, pa.array])
def test_labels_and_weights_may_be_any_kind_of_array(kind):
    model = fitted(X, kind(WORDS.tolist()), kind((1 + Y).tolist()))
    assert model.class_counts == {"no": np.sum(Y == 0), "yes": 2 * np.sum(Y == 1)}


def test_a_table_of_labels_is_refused():
    with pytest.raises(TypeError, match=r"y must be one column.*\(300, 1\)"):
        fitted(X, Y[:, None])


def test_numpy_times_as_labels_come_back_as_times():
    days = [dt.datetime(2020, 1, 1), dt.datetime(2021, 1, 1)]
    y = np.array(days, "datetime64[ns]")[Y]
    expected = {day: np.sum(index == Y) for index, day in enumerate(days)}
    assert fitted(X, y).class_counts == expected
    assert trained(fresh(), [({"a": 1.0}, label) for label in y]).class_counts == expected


def test_tuple_labels_stay_whole_in_an_array():
    model = fitted(NUMBERS, [(label, "kind") for label in Y.tolist()])
    assert model.predict_many(np.array([[-1, 0], [4, 0]])).tolist() == [(0, "kind"), (1, "kind")]


def test_arrow_gets_text_where_numbers_and_rejections_mix():
    queries = pa.table({"a": [-1.0, None], "b": [0.0, 0.0]})
    assert fitted(X, Y, reject_cost=0.1).predict_many(queries).to_pylist() == ["0", "unsure"]


def test_a_model_that_learned_arrays_refuses_to_predict_named_columns():
    with pytest.raises(ValueError, match=r"'a'.*give an array"):
        fitted(NUMBERS, Y).predict_many(X)


@pytest.mark.parametrize("names", [X.columns, np.array(["a", "b"]), dict(X).keys()])
def test_categorical_takes_any_collection_of_names(names, tmp_path):
    fitted(X.round(), Y, categorical=names).clone().save(tmp_path / "model")
    model = streamkde.load(tmp_path / "model")
    model.learn_many(X.round(), Y)
    assert model.features == {"a": "category", "b": "category"}


def test_an_enum_of_strings_is_one_category_with_its_value():
    coats = enum.Enum("Coat", {"BAY": "bay coat", "ROAN": "roan coat"}, type=str)
    model = trained(fresh(), [({"coat": coat}, coat.name) for coat in coats] * 20)
    for coat in coats:
        assert model.predict_proba_one({"coat": coat.value})[coat.name] > 0.9
        assert model.predict_proba_one({"coat": coat})[coat.name] > 0.9


@pytest.mark.parametrize("odd", [None, True, 2**60 + 1, 10**400], ids=lambda odd: str(odd)[:9])
def test_lists_of_python_numbers_equal_the_row_loop(odd):
    rows = NUMBERS.tolist()
    rows[5][0] = odd
    assert_equals_the_row_loop(rows, [dict(enumerate(row)) for row in rows])


def test_an_infinity_in_a_list_is_named():
    with pytest.raises(ValueError, match="feature 1 is inf"):
        fitted([[1.0, 2.0], [1.0, np.inf]], [0, 1])


def test_a_small_frame_keeps_tuple_labels_and_large_categories_whole():
    table, labels = (
        pd.DataFrame({"c": pd.Categorical([2**60, 2**60 + 1, None] * 200)}),
        [(1,), (1, 2)],
    )
    model = fitted(table, [*labels, labels[0]] * 200)
    pd.testing.assert_frame_equal(
        model.predict_proba_many(table[:3]), model.predict_proba_many(table)[:3]
    )


@pytest.mark.parametrize("form", ["frame", "objects", "records"])
def test_every_nan_is_a_gap_whatever_its_bits(form):
    odd, is_gap = np.int64(-1).view(float), np.arange(300) % 3 > 0
    gappy = X.assign(b=np.where(is_gap, odd, X.b))
    forms = {"frame": gappy, "objects": gappy.astype(object), "records": gappy.to_dict("records")}
    found, expected = fitted(forms[form], Y), fitted(X.assign(b=X.b.mask(is_gap)), Y)
    assert found.features == {"a": "number", "b": "number"}
    assert found.predict_proba_many(X).equals(expected.predict_proba_many(X))


@pytest.mark.parametrize("form", ["frame", "matrix"])
def test_large_integers_stay_whole_in_a_sparse_table(form):
    ids = 2**60 + Y[:, None]
    frame = pd.DataFrame(ids).astype(pd.SparseDtype(int, 0))
    table = frame if form == "frame" else sparse.csr_array(ids)
    assert (fitted(table, Y).predict_many(table) == Y).all()
