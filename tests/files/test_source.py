import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from river import datasets

from streamkde.files import Reader
from streamkde.records import Roles

RECORDS = [{"size": 1.5, "town": "Lyon", "label": 1}, {"size": 2.0, "label": 0}]


def parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


FORMATS = {
    "csv": b"size,town,label\n1.5,Lyon,1\n2,,0\n",
    "jsonl": json_lines(RECORDS),
    "parquet": parquet(pa.Table.from_pylist(RECORDS)),
}


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_with_every_compression(read, name, compress):
    assert read(compress(FORMATS[name])) == RECORDS


@pytest.mark.parametrize("name", FORMATS)
def test_standard_input(name):
    script = "from streamkde.files import Reader; print(len(list(Reader('-').records())))"
    data = gzip.compress(FORMATS[name]) if name == "csv" else FORMATS[name]
    assert subprocess.check_output([sys.executable, "-c", script], input=data).strip() == b"2"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(FORMATS["csv"])[:-12], "damaged or cut short"),
        (FORMATS["parquet"][:-12], "damaged or cut short"),
        (b"PK\x03\x04", "workbook"),
        (b'[\n {"label": 1}]', "JSON array"),
        (b'{"label": 1}\n\n{"label": 1,}', "line 3 is not JSON"),
        (b'# note\n{"label": 1}', "line 1 is not JSON"),
        (b'{"label": 1}\n3', "line 2 is not a JSON object"),
        (b'{"label": 1}\n{"x": [1]}', "line 2, column 'x': .* is a list"),
        (b'{"x": 1}\n{"x": 2}\n{"x": "two"}', "line 3, column 'x': .* is not a number"),
        (b'{"label": [1]}', "line 1, column 'label'"),
        (b'{"x": 1}', "no column is named 'label'"),
        (parquet(pa.table({"x": [1, float("inf")], "label": [1, 2]})), "row 2, column 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(read, blocks, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_json_file_gives_what_its_records_give_one_by_one(read, blocks):
    roles = Roles("label", ignore=("meta",), categorical=("zip",))
    records = [
        {"a": {"b": 1}, "zip": 75001, "when": "2024-01-01T10:00:00.25Z", "meta": {"tags": [1]}},
        {"a": {"b": "n/a"}, "zip": "AB1", "flag": True, "label": "1"},
        {"a": {"b": 2.5}, "town": " Lyon ", "label": 2},
    ]

    def present(record):
        x, y, _ = roles.split(record)
        return {name: value for name, value in x.items() if value is not None}, y

    assert list(map(present, read(json_lines(records), roles))) == list(map(present, records))


def test_a_new_key_in_every_record_is_refused(read):
    with pytest.raises(ValueError, match="past the limit of 4,096 features"):
        read(json_lines({f"k{row}": 1} for row in range(10_000)))


def test_the_nan_that_python_writes_is_missing(read):
    assert read('{"x": NaN, "label": 1}') == [{"label": 1}]


def test_parquet_types(read):
    table = pa.table(
        {
            "price": [Decimal("0.3")],
            "small": pa.array([0.5], pa.float32()),
            "day": [date(1970, 1, 2)],
            "time": pa.array([datetime(1970, 1, 1, 1)], pa.timestamp("ns", "Europe/Paris")),
            "shop": [{"zip": "AB1"}],
            "nothing": [None],
            "label": pa.array(["a"]).dictionary_encode(),
        }
    )
    assert read(parquet(table)) == [
        {"price": 0.3, "small": 0.5, "day": 86400, "time": 3600, "shop.zip": "AB1", "label": "a"}
    ]


def test_a_river_dataset_is_read_as_river_reads_it():
    expected = [{**x, "label": y} for x, y in datasets.Phishing()]
    assert list(Reader("river:phishing").records()) == expected


@pytest.mark.parametrize("name", ["Elec2", "TrumpApproval", "Nothing"])
def test_river_datasets_that_need_a_download_or_have_no_classes_are_refused(name):
    with pytest.raises(ValueError, match="it has Bananas, ImageSegments"):
        list(Reader(f"river:{name}"))


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(rows):
        path = tmp_path / "long.csv"
        path.write_text("x,town,label\n" + "1.25,Lyon,a\n" * rows)
        before = pa.total_allocated_bytes()
        return max(pa.total_allocated_bytes() - before for _ in Reader(path, Roles("label")))

    assert peak(2_000_000) < 1.2 * peak(200_000)
