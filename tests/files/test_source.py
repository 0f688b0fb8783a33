import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from river import datasets

from streamkde.files import Reader
from streamkde.records import Roles

RECORDS = [{"size": 1.5, "town": "Lyon", "label": 1}, {"size": 2.0, "town": None, "label": 0}]


def parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


FORMATS = {
    "csv": b"size,town,label\n1.5,Lyon,1\n2,,0\n",
    "array": json.dumps(RECORDS, indent=2).encode(),
    "arff": b"@relation r\n@attribute size real\n@attribute town string\n@attribute label {0,1}\n"
    b"@data\n1.5,Lyon,1\n2,?,0\n",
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
        (b"PK\x03\x04", "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0", "save it as plain .xlsx"),
        (b'[\n {"label": 1},\n', "cut short"),
        (b'[\n {"label": 1},\n {"label":\n 1,}]', "line 4 is not JSON"),
        (b'[{"label": 1},\n 2]', "line 2 is not a JSON object"),
        (b'{"x":' * 5000 + b"1" + b"}" * 5000, "line 1 is nested deeper than the limit of 64"),
        (b'{"x":' + b"[" * 70 + b"]" * 70 + b"}", "line 1 is nested deeper than the limit of 64"),
        (b'{"label": 1}\n\n{"label": 1,}', "line 3 is not JSON"),
        (b'# note\n{"label": 1}', "line 1 is not JSON"),
        (b'{"label": 1}\n3', "line 2 is not a JSON object"),
        (b'{"label": [1]}', "line 1: the label"),
        (b'{"x": 1}', "no column is named 'label'"),
        (parquet(pa.table({"x": [1, float("inf")], "label": [1, 2]})), "row 2, column 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(read, blocks, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


RAW = [
    {"a": {"b": "1,5"}, "when": "2024-01-01T10:00:00.25Z", "tags": ["x"], "meta": {"id": 1}},
    {"a": {"b": None}, "zip": " AB1 ", "flag": True, "label": "1"},
    *({f"key {row}": row, "label": 2} for row in range(1500)),
]


@pytest.mark.parametrize(
    "write",
    [json_lines, json.dumps, lambda records: "\n".join(json.dumps(r, indent=1) for r in records)],
)
def test_json_keeps_its_own_keys_and_values(read, blocks, write):
    first = {"a.b": "1,5", "when": "2024-01-01T10:00:00.25Z", "tags": ["x"]}
    second = {"a.b": None, "zip": " AB1 ", "flag": True, "label": "1"}
    assert read(write(RAW[:40]), Roles("label", ignore=("meta",))) == [first, second, *RAW[2:40]]


def test_keys_that_are_ever_new_are_read_and_not_all_listed(tmp_path):
    (tmp_path / "data").write_bytes(json_lines(RAW))
    reader = Reader(tmp_path / "data", Roles("label"))
    assert [x for rows in reader for x in rows.dicts()][-1] == {"key 1499": 1499}
    assert len(reader.columns) == 1000


def test_json_text_is_respelled_only_on_the_users_word(read):
    line = '{"x": "1,5", "day": "02/01/1970", "label": 1}'
    (record,) = read(line, decimal=",", date_format="%d/%m/%Y")
    assert record == {"x": 1.5, "day": "1970-01-02T00:00:00", "label": 1}


@pytest.mark.parametrize(
    "lines",
    [
        ["Title\nx,label\n1,a\n", '"2",a\n', "3,a\n"],
        [f'{{"x": {x}, "label": "a"}}\n' for x in (1, 2, 3)],
    ],
)
def test_a_pipe_gives_each_row_as_it_comes(lines):
    """A reader that waited for a block would never return."""
    ours, theirs = os.pipe()
    records = Reader(f"/dev/fd/{ours}", Roles("label")).records()
    for x, line in enumerate(lines, 1):
        os.write(theirs, line.encode())
        assert next(records) == {"x": x, "label": "a"}
    os.close(theirs)
    assert list(records) == []
    os.close(ours)


@pytest.mark.parametrize("source", ["", "day*", "**/day*"])
def test_the_files_of_a_folder_or_pattern_are_read_in_order(tmp_path, source):
    (tmp_path / "day10.csv").write_text("LABEL;X\na;10\n")
    (tmp_path / "day2.csv").write_text("x,label\n2,a\n")
    (tmp_path / "day3.csv").write_text("x,label\n")
    (tmp_path / "day9.jsonl").write_text('{"x": 9, "label": "a"}')
    (tmp_path / "_SUCCESS").write_text("done")
    records = Reader(tmp_path / source, Roles("label")).records()
    assert list(records) == [{"x": x, "label": "a"} for x in (2, 9, 10)]


def test_a_fault_in_a_folder_names_its_file(tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n2,a\n")
    (tmp_path / "b.csv").write_text("x,y\n2,a\n")
    with pytest.raises(ValueError, match=r"b\.csv: no column is named 'label'"):
        list(Reader(tmp_path, Roles("label")))
    with pytest.raises(ValueError, match="there are no files"):
        Reader(tmp_path / "*.tsv")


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
