import numpy as np
import pandas as pd
import pytest

from streamkde.files.labels import UNLABELLED, Labels
from streamkde.files.predictions import Predictions


def write(path, classes, ids=(None,) * 3, **settings):
    """Two batches. The second class is known only in the second."""
    with Predictions(**settings) as kept:
        kept.add(np.array([0, 1]), np.array([UNLABELLED, 0]), np.array([[0.0], [1.0]]), ids[:2])
        kept.add(np.array([UNLABELLED]), np.array([1]), np.array([[0.25, 0.75]]), ids[2:])
        kept.write(str(path), Labels(classes), classes)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", pd.read_table),
        ("out.parquet", pd.read_parquet),
    ],
)
def test_a_late_class_has_its_column(tmp_path, name, read):
    write(tmp_path / name, ["a, b", "c"])
    assert read(tmp_path / name).fillna("").to_dict("list") == {
        "row": [1, 2, 3],
        "label": ["a, b", "c", ""],
        "prediction": ["", "a, b", "c"],
        "proba_a, b": [0, 1, 0.25],
        "proba_c": [0, 0, 0.75],
    }


def test_json_keeps_the_type_of_labels(tmp_path):
    write(tmp_path / "out.jsonl", [False, True])
    last = (tmp_path / "out.jsonl").read_text().splitlines()[-1]
    assert last == '{"row":3,"label":null,"prediction":true,"proba":{"false":0.25,"true":0.75}}'


@pytest.mark.parametrize(
    ("label", "cell"), [("=1+1", "'=1+1"), ("@x", "'@x"), (-1, "-1"), ("+", "+")]
)
def test_a_label_is_not_a_formula_in_a_spreadsheet(tmp_path, label, cell):
    write(tmp_path / "out.csv", [label, "c"])
    assert pd.read_csv(tmp_path / "out.csv", dtype=str)["label"][0] == cell


@pytest.mark.parametrize(("name", "read"), [("o.csv", pd.read_csv), ("o.parquet", pd.read_parquet)])
def test_ids_and_the_top_classes(tmp_path, name, read):
    write(tmp_path / name, ["a", "c"], ids=[7, 8, 2**60], id="order", top=1)
    assert read(tmp_path / name).fillna("").drop(columns=["row", "label"]).to_dict("list") == {
        "order": [7, 8, 2**60],
        "prediction": ["", "a", "c"],
        "class_1": ["", "a", "c"],
        "proba_1": [0, 1, 0.75],
    }


def test_ids_and_the_top_classes_in_json(tmp_path):
    write(tmp_path / "out.jsonl", ["a", "c"], ids=["x", None, "007"], id="label", top=1)
    last = (tmp_path / "out.jsonl").read_text().splitlines()[-1]
    assert last == '{"row":3,"id":"007","label":null,"prediction":"c","proba":{"c":0.75}}'


def test_an_id_is_not_a_formula_in_a_spreadsheet(tmp_path):
    write(tmp_path / "out.csv", ["a", "c"], ids=["=1+1", "007", "x"], id="@id")
    assert pd.read_csv(tmp_path / "out.csv", dtype=str)["'@id"].tolist() == ["'=1+1", "007", "x"]
