import json
import shlex
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from streamkde.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command line in a folder with shop.csv, its halves, and orders.csv, which has times."""
    random = np.random.default_rng(0)
    labels = ["ok", "fraud"]
    rows = [
        f"{row},{random.normal(3 * fraud):.3f},{random.integers(3) + fraud},{labels[fraud]}\n"
        for row, fraud in enumerate(random.binomial(1, 0.3, 400))
    ]
    for name, part in {"shop": rows, "first": rows[:200], "second": rows[200:]}.items():
        (tmp_path / f"{name}.csv").write_text("id,amount,zip,label\n" + "".join(part))
    orders = pd.read_csv(tmp_path / "shop.csv")
    orders["placed"] = pd.date_range("2024-01-01", periods=len(orders), freq="h")
    orders["reported"] = (orders["placed"] + pd.Timedelta("1D")).where(orders["label"] == "fraud")
    orders.to_csv(tmp_path / "orders.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["streamkde", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Ran(exit.value.code or 0, *capfd.readouterr())

    return run
