import pandas as pd

import streamkde


def train(run, name, options=""):
    ran = run(f"replay {name}.csv --target label --ignore id --save {name}.skde {options}")
    assert ran.status == 0, ran.err


def test_inspect_shows_what_was_learned(run):
    train(run, "shop", "--categorical zip --reject-cost 0.2 --density gaussian(covariance=shared)")
    facts = run("inspect shop.skde --json").json
    counts = pd.read_csv("shop.csv")["label"].value_counts().to_dict()
    assert {entry["label"]: entry["count"] for entry in facts["classes"]} == counts
    kinds = {name: entry["kind"] for name, entry in facts["features"].items()}
    assert kinds == {"amount": "number", "zip": "category"}
    text = " ".join(run("inspect shop.skde").out.split())
    for shown in ("shared", "rows learned 400", "reject cost 0.2", f"ok {counts['ok']}"):
        assert shown in text


def test_merge_adds_up_the_rows(run):
    for name in ("first", "second", "shop"):
        train(run, name)
    assert run("merge first.skde second.skde -o both.skde").status == 0
    assert streamkde.load("both.skde").class_counts == streamkde.load("shop.skde").class_counts


def test_merge_refuses_what_it_cannot_join(run, tmp_path):
    train(run, "first")
    train(run, "second", "--density gaussian")
    for models in ("first.skde", "first.skde first.skde", "first.skde second.skde"):
        status, _, err = run(f"merge {models} -o both.skde")
        assert (status, err.count("\n")) == (1, 1)
    assert not (tmp_path / "both.skde").exists()
