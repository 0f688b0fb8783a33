import contextlib
import io
import json
import os
import pty
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import streamkde

SHOP = "replay shop.csv --target label --ignore id"
COMMAND = [sys.executable, "-m", "streamkde"]


def test_the_summary_shows_columns_scores_and_baselines(run):
    figures = run(f"{SHOP} --categorical zip --json").json
    text = " ".join(run(f"{SHOP} --categorical zip").out.split())
    assert figures["rows"] == 400
    assert figures["accuracy"] > 0.85
    assert "ignored id number amount category zip label label" in text
    assert f"streamkde {figures['accuracy']:.2%} {figures['balanced_accuracy']:.2%}" in text
    for name in ("majority class", "previous label", "rows a second", "model size"):
        assert name in text


def test_lines_above_the_header_are_owned_up_to(run):
    Path("titled.csv").write_text("Export\n\n" + Path("shop.csv").read_text())
    assert "400 rows below the header on line 3" in run("replay titled.csv --target label").out


def test_the_summary_says_how_a_mixed_column_was_read(run):
    Path("sizes.csv").write_text("size,label\n" + "1,a\n2-10,b\n3,a\n11-100,b\n4,a\n" * 20)
    text = " ".join(run("replay sizes.csv --target label").out.split())
    assert "size (40 like '2-10' read as categories)" in text


def test_kinds_and_features_can_be_declared(run):
    run("replay shop.csv --target label --features amount --text zip --save m.skde")
    assert streamkde.load("m.skde").features == {"amount": "number", "zip": "text"}


def test_several_files_are_one_stream(run):
    parts = run("replay first.csv second.csv --target label --ignore id --json").json
    assert (parts["files"], parts["log_loss"]) == (2, run(f"{SHOP} --json").json["log_loss"])


def test_predictions_come_back_beside_their_ids(run):
    run("replay second.csv --target label --id id --delay 5 --save m.skde --predictions p.csv")
    assert pd.read_csv("p.csv")["id"].tolist() == list(range(200, 400))
    assert "id" not in streamkde.load("m.skde").features
    top = pd.read_csv(io.StringIO(run("predict m.skde first.csv --id id --top 1").out))
    assert top.columns.tolist() == ["row", "id", "prediction", "class_1", "proba_1"]
    assert top["id"].tolist() == list(range(200))


def test_predict_gives_a_row_one_answer_wherever_it_stands(run):
    run("replay first.csv --target label --id id --save m.skde")
    pd.read_csv("second.csv")[::-1][:150].to_csv("back.csv", index=False)
    forth, back = (
        pd.read_csv(io.StringIO(run(f"predict m.skde {name} --id id").out), index_col="id")
        for name in ("second.csv", "back.csv")
    )
    assert back["proba_ok"].tolist() == forth["proba_ok"][back.index].tolist()


@pytest.mark.parametrize("labels", [("ok", "fraud"), ("no: fine, thanks", 'it\'s "bad"'), (0, 1)])
def test_the_loss_of_a_threshold_gives_that_threshold(run, labels):
    rows = pd.read_csv("shop.csv")
    rows.assign(label=[labels[y == "fraud"] for y in rows["label"]]).to_csv("shop.csv", index=False)
    thresholds = run(f"{SHOP} --json").json["thresholds"]
    assert thresholds[0]["threshold"] < 0.5 < thresholds[-1]["threshold"]
    for row in (thresholds[0], thresholds[-1]):
        _, rare = run(f"{SHOP} --json --loss {row['loss']}").json["by_class"]
        assert (rare["precision"], rare["recall"]) == (row["precision"], row["recall"])


def test_a_river_dataset_needs_no_target(run):
    figures = run("replay river:ImageSegments --limit 500 --json").json
    assert (figures["rows"], figures["classes"]) == (500, 7)


def test_decision_options_reach_the_model_and_the_summary(run):
    options = "--priors ok=0.9,fraud=0.1 --loss ok:fraud=5 --reject-cost 0.1 --reject-label ask"
    text = " ".join(run(f"{SHOP} {options} --save m.skde --predictions p.csv").out.split())
    model = streamkde.load("m.skde")
    assert (model.priors, model.loss) == ({"ok": 0.9, "fraud": 0.1}, {("ok", "fraud"): 5})
    answered = (pd.read_csv("p.csv")["prediction"].dropna() != "ask").mean()
    assert 0 < answered < 1
    for shown in (f"coverage {answered:.2%}", "ok=0.9, fraud=0.1", "ok:fraud=5", "mean cost"):
        assert shown in text


def test_doubtful_labels_get_a_warning(run):
    Path("typed.csv").write_text("x,label\n1,ok\n2,OK\n3,bad\n")
    warnings = run("replay typed.csv --target label --loss ok:frod=5").err
    assert "'ok', 'OK'" in warnings
    assert "'frod', which no row has" in warnings


def test_save_and_load_carry_on_as_one_run(run):
    common = "--target label --ignore id"
    run(f"replay shop.csv {common} --categorical zip --predictions whole.csv")
    run(f"replay first.csv {common} --categorical zip --save m.skde")
    run(f"replay second.csv {common} --load m.skde --save m.skde --predictions rest.csv")
    whole, rest = (pd.read_csv(name).drop(columns="row") for name in ("whole.csv", "rest.csv"))
    pd.testing.assert_frame_equal(whole[200:].reset_index(drop=True), rest, check_exact=True)
    assert streamkde.load("m.skde").rows == 400


def test_predict_answers_as_the_saved_model_does(run):
    run("replay first.csv --target label --ignore id --save m.skde")
    saved = Path("m.skde").read_bytes()
    written = pd.read_csv(io.StringIO(run("predict m.skde second.csv").out))
    rows = pd.read_csv("second.csv")
    expected = streamkde.load("m.skde").predict_proba_many(rows[["amount", "zip"]])
    assert written["proba_ok"].tolist() == pytest.approx(expected["ok"].tolist())
    assert written["prediction"].tolist() == expected.idxmax(axis=1).tolist()
    scored = run("predict m.skde second.csv --target label --predictions p.csv")
    assert f"{(written['prediction'] == rows['label']).mean():.2%}" in scored.err
    assert Path("m.skde").read_bytes() == saved


def test_predict_says_which_features_the_file_lacks(run):
    run(f"{SHOP} --save m.skde")
    Path("some.csv").write_text("Amount\n9\n")
    Path("other.csv").write_text("a,b\n1,2\n")
    assert "no column has them: 'zip'" in run("predict m.skde some.csv").err
    assert "no column is a feature of the model" in run("predict m.skde other.csv").err


def test_predict_takes_a_model_trained_in_python(run):
    model = streamkde.DensityClassifier(categorical=("zip",))
    for _ in range(20):
        model.learn_one({"zip": 75001, "member": True}, "1")
        model.learn_one({"zip": 69001, "member": False}, "2")
    model.save("m.skde")
    Path("new.csv").write_text("zip,member,label\n69001,,2\n,TRUE,1\n75001,,1\n,false,2\n")
    run("predict m.skde new.csv --target label --predictions p.jsonl")
    rows = [{"zip": 69001}, {"member": True}, {"zip": 75001}, {"member": False}]
    lines = Path("p.jsonl").read_text().splitlines()
    for x, label, written in zip(rows, "2112", map(json.loads, lines), strict=True):
        assert (written["label"], written["proba"]) == (label, model.predict_proba_one(x))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay shop.csv", "--target"),
        ("replay nothing.csv --target label", "nothing.csv: No such file"),
        ("replay *.tsv --target label", "there are no files"),
        (f"{SHOP} --delay 2x", "like 90s"),
        (f"{SHOP} --delay 2h", "--time"),
        (f"{SHOP} --id idd", "did you mean 'id'"),
        (f"{SHOP} --features amont", "did you mean 'amount'"),
        ("replay shop.csv --target lable", "did you mean 'label'"),
        ("replay shop.csv --target amount", "looks continuous"),
        ("replay river:Nothing", "ImageSegments"),
        (f"{SHOP} --delay -1", "--delay"),
        (f"{SHOP} --colour", "--colour"),
        (f"{SHOP} --weight amount", "is negative"),
        (f"{SHOP} --priors ok", "--priors"),
        (f"{SHOP} --loss ok=3", "--loss"),
        (f"{SHOP} --reject-cost -1", "reject_cost"),
        (f"{SHOP} --density forest", "gaussian"),
        (f"{SHOP} --load shop.csv", "model"),
        (f"{SHOP} --load m.skde --density naive", "keeps its settings"),
        (f"{SHOP} --predictions shop.csv", "overwritten"),
        (f"{SHOP} --predictions p.xlsx", ".csv"),
        (f"{SHOP} --save no/m.skde", "folder is missing"),
        ("predict nothing.skde shop.csv", "nothing.skde"),
    ],
)
def test_a_mistake_gets_one_line(run, line, message):
    status, out, err = run(line)
    assert status != 0
    assert out == ""
    assert err.count("\n") == 1
    assert message in err


def test_a_run_that_fails_writes_nothing(run):
    with open("shop.csv", "a") as file:
        file.write("400,inf,1,ok\n")
    assert "line 402" in run(f"{SHOP} --save m.skde --predictions p.csv").err
    assert not any(map(os.path.exists, ("m.skde", "p.csv")))


def test_names_cannot_drive_the_terminal(run):
    Path("odd.csv").write_text("[red]x\x1b[2J,label\n1,a\n2,b\n")
    assert "[red]x\\x1b[2J" in run("replay odd.csv --target label").out


def test_a_pipe_in_and_a_pipe_out(run):
    line = [*COMMAND, "replay", "-", "--target", "label", "--predictions", "-"]
    ran = subprocess.run(line, input=Path("shop.csv").read_bytes(), capture_output=True, check=True)
    assert len(pd.read_csv(io.BytesIO(ran.stdout))) == 400
    assert b"standard input: 400 rows" in ran.stderr


def test_a_terminal_shows_progress(run):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *SHOP.split()], stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
    assert b"400 rows, accuracy" in shown


def test_only_the_first_run_says_that_it_is_compiling(run, tmp_path):
    line = [*COMMAND, *SHOP.split(), "--density", "gaussian"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [
        subprocess.run(line, capture_output=True, env=environment, check=True) for _ in range(2)
    ]
    assert [ran.stderr.count(b"compiling") for ran in runs] == [1, 0]


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    ran = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {entry.split("|")[-1].strip() for entry in ran.stderr.splitlines()}
    assert "replay" in ran.stdout
    assert not imported & {"numpy", "numba", "river", "pyarrow", "kafka", "matplotlib"}


def test_the_version_is_the_packages(run):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert run("--version") == (0, f"streamkde {project['version']}\n", "")
