"""What each kind of value means to the default model."""

import csv
import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import stream
from scipy import sparse

from streamkde import DensityClassifier, densities
from tests.streams import blobs, error, notes, replayed, trained

rng = np.random.default_rng(0)


def learns(make_row, rows=1500, **settings):
    """The error on the last third of a stream whose two labels are drawn evenly."""
    data = [(make_row(y), y) for y in np.random.default_rng(1).integers(2, size=rows).tolist()]
    return error(trained(DensityClassifier(**settings), data[: -rows // 3]), data[-rows // 3 :])


def some(words, count):
    return rng.choice(list(words), count).tolist()


SCRIPTS = {
    "latin": ("abcdefghijklmnop", " "),
    "cyrillic": ("абвгдежзиклмнопр", " "),
    "devanagari": ("कखगघचजटडतदनपािीु", " "),
    "han": ("天地人山水火木金土日月星风雨云雪", ""),
    "thai": ("กขคงจฉชซญดตถทนบป", ""),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script(script):
    letters, space = SCRIPTS[script]
    words = ["".join(some(letters, 3)) for _ in range(220)]

    def row(y):
        return {"text": space.join([*some(words[20:], 6), *some(words[10 * y :][:10], 1)])}

    assert learns(row) < 0.05


def test_letter_case_and_width_do_not_matter():
    model = trained(DensityClassifier(), notes(300))
    spellings = (
        "please refund my parcel",
        "PLEASE, Refund my  parcel.",
        "please \uff52efund my parcel",
    )
    plain, *others = (model.predict_proba_one({"note": text}) for text in spellings)
    assert others == [pytest.approx(plain, abs=0.02)] * 2


ROWS = {
    "ids as strings": lambda y: {"user": f"u{2 * rng.integers(100) + y}"},
    "ids as numbers": lambda y: {"user": int(2 * rng.integers(100) + y), "x": rng.normal()},
    "ids too long for a float": lambda y: {"user": 2**60 + int(2 * rng.integers(20) + y)},
    "a time of day": lambda y: {"at": f"{12 * y + rng.integers(12):02}:{rng.integers(60):02}"},
    "a host name": lambda y: {"host": f"h{rng.integers(10**6)}.{['shop', 'spam'][y]}.example"},
    "a list of tags": lambda y: {"tags": [*some("cdefghij", 3), "ab"[y]]},
    "a set of tags": lambda y: {"tags": {*some("cdefghij", 3), "ab"[y]}},
    "a list of ids": lambda y: {
        "seen": rng.permutation([*rng.integers(50, size=3), 60 + y]).tolist()
    },
    "a list of objects": lambda y: {"cart": [{"sku": "ab"[y], "n": 1}, {"sku": some("cde", 1)[0]}]},
    "an embedding": lambda y: {"vector": rng.normal(size=20) + y},
    "a nested dict": lambda y: {"user": {"home": {"size": rng.normal(6 * y)}}},
    "keys that keep changing": lambda y: {
        "cart": {f"sku{rng.integers(1e9)}": 1, f"k{2 * rng.integers(60) + y}": 2}
    },
    "the hour": lambda y: {
        "at": f"2024-03-{rng.integers(1, 29):02}T{3 + 12 * y + rng.integers(6):02}:00Z"
    },
    "the weekday": lambda y: {
        "on": dt.date(2024, 1, 1) + dt.timedelta(int(7 * rng.integers(200) + 5 * y))
    },
    "the place in time": lambda y: {
        "born": dt.date(1950, 1, 1) + dt.timedelta(int(rng.integers(9000) + 9000 * y))
    },
    "a word among numbers": lambda y: {
        "size": "unknown" if rng.random() < 0.02 else rng.normal(8 * y)
    },
    "a number among words": lambda y: {
        "sku": [123, "A1"][y] if rng.random() < 0.5 else ["B2", 7][y]
    },
    "padded codes": lambda y: {"code": ["007", "7"][y]},
}


@pytest.mark.parametrize("kind", ROWS)
def test_each_kind_of_value_is_learned(kind):
    assert learns(ROWS[kind], rows=3000) < 0.04


def test_a_pair_of_ids_is_learned_where_neither_tells_alone():
    likes = rng.random((30, 30)) < 0.5
    pairs = rng.integers(30, size=(9000, 2)).tolist()
    rows = [({"user": f"u{u}", "item": f"i{i}", "n": rng.normal()}, likes[u, i]) for u, i in pairs]
    assert error(trained(DensityClassifier(), rows[:8000]), rows[8000:]) < 0.03


@pytest.mark.parametrize("first", ["1.5", "unknown", None, [], "2024-01-01", {"a": 1}])
def test_no_first_value_fixes_a_kind(first):
    X, y = blobs(900, features=1, gap=6)
    rows = [({"size": size}, label) for size, label in zip(X[:, 0].tolist(), y, strict=True)]
    model = trained(DensityClassifier(), [({"size": first}, 0), *rows[:600]])
    assert error(model, rows[600:]) < 0.02
    assert model.features["size"] == "number"


def test_numbers_that_river_leaves_as_text_are_numbers():
    X, y = blobs(400)
    file = io.StringIO()
    csv.writer(file).writerows([("a", "b", "y"), *zip(*X.T.tolist(), y, strict=True)])
    as_text = list(stream.iter_csv(io.StringIO(file.getvalue()), target="y"))
    typed = [({name: float(text) for name, text in x.items()}, label) for x, label in as_text]
    assert replayed(DensityClassifier(), as_text) == replayed(DensityClassifier(), typed)


def test_features_are_named_as_the_user_knows_them():
    x = {"n": "1.5", "zip": 75001, "at": "2024-01-01T10:00", "v": [0.5, 1.5], "tags": ["a"]}
    x |= {"note": "a few words " * 9, "code": "x", "user": {"town": "Lyon"}}
    model = trained(DensityClassifier(categorical=["zip"], text=["code"]), [(x, 0)])
    assert model.features == {
        **{"n": "number", "zip": "category", "at": "time", "v": "list", "tags": "list"},
        **{"note": "text", "code": "text", "user.town": "category"},
    }


def test_a_declared_category_is_one_however_it_is_spelled():
    model = DensityClassifier()
    model.declare(categorical=["MEMBER"])
    trained(model, [({"member": bool(i % 2)}, i % 2) for i in range(50)])
    answers = [
        model.predict_proba_one({"member": yes}) for yes in (True, "true", " TRUE", 1.0, "1")
    ]
    assert answers == answers[:1] * 5
    assert answers[0][1] > 0.9


def test_a_number_and_its_text_are_different_names():
    X, y = blobs(200)
    model = DensityClassifier()
    model.learn_many(X, y)
    first = model.predict_proba_one({0: 3.0, 1: 0.0})
    assert model.predict_proba_one({"0": 3.0, "1": 0.0}) != first
    assert model.predict_proba_one({0: 3.0, 1: 0.0}) == first


def test_a_name_cannot_be_of_two_kinds():
    with pytest.raises(ValueError, match="'a' cannot be both categorical and text"):
        DensityClassifier(categorical=["a"], text=["a"])


@pytest.mark.parametrize("value", [["a", "b"], "a sentence that goes on and on " * 3])
def test_a_lone_estimator_refuses_what_it_cannot_use(value):
    model = DensityClassifier(densities.Gaussian())
    with pytest.raises(ValueError, match=r"'note' is (a list|free text).*Counts"):
        model.learn_one({"note": value}, 0)
    with pytest.raises(ValueError, match=r"'note' is (a list|free text).*Counts"):
        model.learn_many(pd.DataFrame({"note": ["short"] * 300 + [value]}), [0] * 301)
    assert model.rows == 0


def test_nesting_has_a_limit():
    x = {}
    x["self"] = x
    with pytest.raises(ValueError, match="limit of 64 levels"):
        DensityClassifier().learn_one(x, 0)


@pytest.mark.parametrize("gap", [None, "absent"])
def test_zero_is_not_missing(gap):
    rows = [({"test": float(y) if i % 4 == 0 else None}, y) for i, y in enumerate(blobs(3000)[1])]
    if gap:
        rows = [({k: v for k, v in x.items() if v is not None}, y) for x, y in rows]
    model = trained(DensityClassifier(), rows)
    assert model.predict_proba_one({"test": 0.0})[1] < 0.05
    assert model.predict_proba_one({})[1] == pytest.approx(0.5, abs=0.1)


def test_an_integer_categorical_is_a_category():
    codes = np.arange(600) % 60
    model = DensityClassifier(densities.Gaussian())
    model.learn_many(pd.DataFrame({"zip": pd.Categorical(10_000 + codes)}), codes % 2)
    assert model.features == {"zip": "category"}
    assert [model.predict_one({"zip": 10_000 + code}) for code in range(4)] == [0, 1, 0, 1]


@pytest.mark.parametrize("rows", [20, 600])
def test_unsigned_integers_past_what_a_float_holds(rows):
    table = pa.table({"id": pa.array([2**63 + i % 2 for i in range(rows)], pa.uint64())})
    y = np.arange(rows) % 2
    DensityClassifier().learn_many(table, y)
    model = DensityClassifier(categorical=["id"])
    model.learn_many(table, y)
    assert model.predict_many(table).to_pylist() == y.tolist()


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.coo_matrix, pd.DataFrame.sparse.from_spmatrix]
)
def test_a_sparse_matrix_is_its_dicts(form):
    X = sparse.random_array((300, 50_000), density=3e-4, rng=0).tocsr()
    y = np.arange(300) % 2
    rows = [
        (dict(zip(x.indices.tolist(), x.data.tolist(), strict=True)), label)
        for x, label in zip(X, y, strict=True)
    ]
    expected = pd.DataFrame(replayed(DensityClassifier(), rows)).fillna(0)
    X = (
        form(X)
        if form is not pd.DataFrame.sparse.from_spmatrix
        else form(X).astype(pd.SparseDtype(float, 0))
    )
    np.testing.assert_array_equal(DensityClassifier().process_many(X, y), expected)


def test_a_table_that_cannot_be_the_models_is_refused():
    X, y = blobs(100, features=3)
    numbered, named = DensityClassifier(), DensityClassifier()
    numbered.learn_many(X, y)
    named.learn_many(pd.DataFrame(X, columns=list("abc")), y)
    with pytest.raises(ValueError, match="2 columns, but the model has learned from 3"):
        numbered.predict_many(X[:, :2])
    with pytest.raises(ValueError, match="none of the model's features, such as 'a'"):
        named.predict_many(pd.DataFrame(X, columns=list("ABC")))


VALUES = st.one_of(
    st.none(),
    st.floats(-9, 9),
    st.integers(-2, 2),
    st.booleans(),
    st.sampled_from(
        ["a", "12.5", "n/a", "two words", "2024-01-31", "2024-01-31T10:00", "long " * 20]
    ),
)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(VALUES, min_size=1, max_size=6), min_size=3, max_size=3), st.integers(0, 9)
)
def test_a_frame_of_any_values_equals_the_row_loop(choices, seed):
    pick = np.random.default_rng(seed).integers
    records = [
        {f"c{j}": column[pick(len(column))] for j, column in enumerate(choices)} for _ in range(150)
    ]
    y = pick(3, size=150).tolist()
    expected = pd.DataFrame(replayed(DensityClassifier(), zip(records, y, strict=True))).fillna(0)
    for X in (pd.DataFrame(records, dtype=object), records):
        np.testing.assert_array_equal(DensityClassifier().process_many(X, y), expected)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
@pytest.mark.parametrize("nested", [False, True])
def test_typed_columns_equal_the_row_loop(library, nested):
    start = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    rows = [(x | {"at": start + dt.timedelta(hours=i)}, y) for i, (x, y) in enumerate(notes(200))]
    if nested:
        rows = [
            (x | {"tags": ["a", y], "user": {"v": [0.5, i]}}, y) for i, (x, y) in enumerate(rows)
        ]
    expected = pd.DataFrame(replayed(DensityClassifier(), rows)).fillna(0)
    X, y = library([x for x, _ in rows]), [y for _, y in rows]
    np.testing.assert_array_equal(DensityClassifier().process_many(X, y), expected)
