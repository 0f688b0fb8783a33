import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import streamkde

SHOP = "replay shop.csv --target label --ignore id"
COMMAND = [sys.executable, "-m", "streamkde"]


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        f"{SHOP} --predictions hard.csv",
        f"{SHOP} --predictions soft.csv",
        f"{SHOP} --predictions model",
        f"{SHOP} --report model",
        f"{SHOP} --report first.csv",
        f"{SHOP} --save first.csv",
        f"{SHOP} --save new --predictions ./new",
        "replay s*.csv --target label --predictions second.csv",
        "predict model shop.csv --predictions model",
        "merge model model --output first.csv",
    ],
)
def test_an_output_destroys_no_other_file(run, line):
    os.link("shop.csv", "hard.csv")
    os.symlink("shop.csv", "soft.csv")
    streamkde.DensityClassifier().save("model")
    before = contents()
    status, _, err = run(line)
    assert (status, contents()) == (1, before)
    assert "would be overwritten" in err


def test_an_output_replaces_one_of_its_own_kind(run):
    for _ in range(2):
        assert run(f"{SHOP} --limit 20 --save m --predictions p --report r").status == 0


def test_the_file_behind_standard_input_is_not_overwritten(run):
    before = contents()
    line = [*COMMAND, "replay", "-", "--target", "label", "--predictions", "shop.csv"]
    with open("shop.csv") as file:
        ran = subprocess.run(line, stdin=file, capture_output=True, text=True)
    assert (ran.returncode, contents()) == (1, before)
    assert "would be overwritten" in ran.stderr


@pytest.mark.parametrize("room", [100_000, 400_000], ids=["while running", "while writing"])
def test_when_predictions_find_no_room_the_old_ones_stay_and_the_model_is_saved(run, room):
    Path("long.csv").write_text("x,label\n" + "1,a long label\n2,another long label\n" * 5000)
    line = "replay long.csv --target label --density gaussian --save m.skde --predictions p.csv"
    run(f"{line} --limit 10")
    old, limits = Path("p.csv").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        status, _, err = run(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, Path("p.csv").read_bytes()) == (1, old)
    assert err.startswith("streamkde: p.csv: File too large")
    assert streamkde.load("m.skde").rows == 10_000
