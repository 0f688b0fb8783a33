"""The compiled reading of a dict gives what a table of the same values gives."""

import collections
import sys

import numpy as np
import pandas as pd
import pytest

from streamkde import DensityClassifier
from tests.streams import as_rows, blobs, replayed, trained

X, Y = blobs(200)
ROWS = as_rows(np.round(4 * X), Y)


@pytest.mark.parametrize("kind", [int, np.float32, np.float64, np.int16, np.int64, "{:.0f}".format])
def test_every_type_of_number_is_the_same_number(kind):
    typed = [({name: kind(value) for name, value in x.items()}, y) for x, y in ROWS]
    assert replayed(DensityClassifier(), typed) == replayed(DensityClassifier(), ROWS)


def test_any_mapping_will_do():
    rows = [(collections.ChainMap({0: x[0]}, x), y) for x, y in ROWS]
    assert replayed(DensityClassifier(), rows) == replayed(DensityClassifier(), ROWS)


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.float32("inf")])
def test_an_infinity_is_named_and_the_next_row_is_read_afresh(value):
    model = trained(DensityClassifier(trust_recent=False), ROWS)
    expected = model.predict_proba_one({0: 1.0})
    with pytest.raises(ValueError, match=r"feature 1 is -?inf"):
        model.predict_proba_one({0: 1.0, 1: value})
    assert model.predict_proba_one({0: 1.0}) == expected


def test_an_integer_too_large_for_a_float_is_an_id():
    rows = [({"id": 10**400 + y}, y) for y in (0, 1) * 20]
    assert trained(DensityClassifier(), rows).predict_one({"id": 10**400 + 1}) == 1


def test_no_reference_is_kept_or_lost():
    model, value = trained(DensityClassifier(), ROWS), float("1.25")
    name, kind = "".join(["stran", "ger"]), np.float32
    x = {0: value, 1: kind(2), name: 3}
    model.predict_proba_one(x)
    before = [sys.getrefcount(each) for each in (value, name, kind)]
    for step in range(100):
        model.predict_proba_one(x | {name: step})
    assert [sys.getrefcount(each) for each in (value, name, kind)] == before


def test_phrases_that_become_mere_categories_equal_the_batch():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2500)
    stops = np.array(["Main Street", "Old Town Square", "Harbour Gate"])
    frame = pd.DataFrame({"stop": stops[y + rng.integers(2, size=len(y))], "u": rng.normal(y)})
    model = DensityClassifier()
    by_row = replayed(model, list(zip(frame.to_dict("records"), y.tolist(), strict=True)))
    assert not any("words" in name for name in model.estimator_weights)
    expected = DensityClassifier().predict_proba_learn_many(frame, y)
    np.testing.assert_array_equal(pd.DataFrame(by_row).fillna(0), expected)
