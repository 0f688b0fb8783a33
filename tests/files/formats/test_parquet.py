import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamkde.files import Reader
from streamkde.records import Roles

ID = uuid.UUID(int=2**100)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ([Decimal("0.3")], 0.3),
        (pa.array([0.5], pa.float32()), 0.5),
        ([float("nan")], None),
        ([None], None),
        ([date(1970, 1, 2)], "1970-01-02T00:00:00"),
        (
            pa.array([datetime(1970, 1, 1, 1)], pa.timestamp("ns", "Europe/Paris")),
            "1970-01-01T02:00:00+01:00",
        ),
        ([timedelta(minutes=1)], 60),
        (pa.array([ID.bytes], pa.uuid()), str(ID)),
        (["01234"], "01234"),
        ([b"Lyon"], "Lyon"),
        (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1),
        (pa.array(["a"]).dictionary_encode(), "a"),
        ([["a", "b"]], ["a", "b"]),
        ([[0.5, 1.5]], [0.5, 1.5]),
        (pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string())), {"k": "v"}),
    ],
)
def test_values_are_read_as_written(tmp_path, column, value):
    pq.write_table(pa.table({"x": column, "shop": [{"zip": "AB1"}]}), tmp_path / "data")
    assert list(Reader(tmp_path / "data").records()) == [{"x": value, "shop.zip": "AB1"}]


def test_polars_integers_of_128_bits(tmp_path):
    pl.DataFrame({"x": pl.Series([-2, 2**100], dtype=pl.Int128)}).write_parquet(tmp_path / "data")
    assert list(Reader(tmp_path / "data").records()) == [{"x": -2}, {"x": str(2**100)}]


@pytest.mark.parametrize("name", [None, "customer"])
def test_the_index_that_pandas_wrote_is_left_out(tmp_path, name):
    pd.DataFrame({"x": [1, 2, 3]}, pd.Index([7, 3, 5], name=name)).to_parquet(tmp_path / "data")
    assert next(Reader(tmp_path / "data").records()) == {"x": 1}


def test_an_index_may_be_named_as_the_target(tmp_path):
    pd.DataFrame({"x": [1]}, pd.Index(["a"], name="label")).to_parquet(tmp_path / "data")
    assert next(Reader(tmp_path / "data", Roles("label")).records()) == {"x": 1, "label": "a"}


@pytest.mark.parametrize("in_lists", [False, True])
def test_a_long_string_in_every_row_takes_little_memory(tmp_path, in_lists):
    column = pa.DictionaryArray.from_arrays([0] * 2000, ["word " * 20_000])  # 200 MB in all.
    if in_lists:
        column = pa.ListArray.from_arrays(list(range(2001)), column)
    pq.write_table(pa.table({"x": column}), tmp_path / "data", store_schema=False)
    before = pa.total_allocated_bytes()
    blocks = [(rows.size, pa.total_allocated_bytes()) for rows in Reader(tmp_path / "data")]
    assert sum(size for size, _ in blocks) == 2000
    assert max(memory for _, memory in blocks) - before < 80e6


def test_a_partitioned_folder_keeps_the_columns_that_it_is_split_by(tmp_path):
    records = [{"x": 1, "day": 2, "town": "Le Mans"}, {"x": 2, "day": 10, "town": None}]
    pq.write_to_dataset(pa.Table.from_pylist(records), tmp_path, partition_cols=["day", "town"])
    assert list(Reader(tmp_path).records()) == records


def test_a_name_that_a_struct_repeats_is_refused(tmp_path):
    pq.write_table(pa.table({"a.b": ["x"], "a": [{"b": "y"}]}), tmp_path / "data")
    with pytest.raises(ValueError, match=r"2 columns are named 'a\.b'"):
        list(Reader(tmp_path / "data"))
