"""What `streamkde replay` costs beyond the model: a CSV file against the same rows in memory.

    python benchmarks/replay.py [--rows 1000000] [--features 10] [--repeats 3]

The command is timed from outside, start-up included, and by its own "rows a second". The last
line shows how its time grows with ten times the rows.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from streamkde import DensityClassifier

CLASSES = np.array(["red", "green", "blue"])


class Run(NamedTuple):
    seconds: float
    own_seconds: float


def make_stream(rows: int, features: int) -> pl.DataFrame:
    """Three overlapping classes, of four clusters each."""
    random = np.random.default_rng(0)
    centers = random.normal(size=(4 * len(CLASSES), features))
    cluster = random.integers(len(centers), size=rows)
    values = (centers[cluster] + random.normal(size=(rows, features))).round(5)
    return pl.DataFrame(values).with_columns(label=CLASSES[cluster % len(CLASSES)])


def time_batch(stream: pl.DataFrame) -> float:
    X, y = stream.drop("label"), stream["label"]
    start = time.perf_counter()
    DensityClassifier().predict_proba_learn_many(X, y)
    return time.perf_counter() - start


def time_command(path: Path) -> Run:
    command = [sys.executable, "-m", "streamkde", "replay", str(path), "--target=label", "--json"]
    start = time.perf_counter()
    summary = json.loads(subprocess.check_output(command))
    return Run(time.perf_counter() - start, summary["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    stream = make_stream(options.rows, options.features)
    time_batch(stream.head(10_000))  # Compile outside the timed runs.
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth = Path(folder, "whole.csv"), Path(folder, "tenth.csv")
        stream.write_csv(whole)
        stream.head(options.rows // 10).write_csv(tenth)
        # In turns, so that a busy moment slows both sides.
        turns = [
            (time_batch(stream), *time_command(whole), time_command(tenth).own_seconds)
            for _ in range(options.repeats)
        ]
    batch, command, own, own_tenth = map(statistics.median, zip(*turns, strict=True))

    print(f"{options.rows:,} rows, {options.features} features, median of {options.repeats} runs")
    for name, seconds in (
        ("predict_proba_learn_many", batch),
        ("replay, by its own clock", own),
        ("replay, with start-up", command),
    ):
        print(f"{name:26}{options.rows / seconds:10,.0f} rows a second{batch / seconds:6.0%}")
    print(f"ten times the rows take {own / own_tenth:.1f} times as long")


if __name__ == "__main__":
    main()
