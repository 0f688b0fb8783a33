"""Looks for cliffs: shapes of data, or ways to call a model, that cost far more than they should.

    python benchmarks/cliffs.py [--million]

Each row is predicted and then learned, by a model that starts empty. Times are by the clock, after
compiling. A slow estimator gets fewer rows of a stream, and the same ones through each interface.
The command's times include loading the compiled code and studying the file's columns, once.
"""

import argparse
import functools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from river import compose

import streamkde
from streamkde import DensityClassifier, densities
from streamkde.engine import batches

ROWS = 5_000  # of each shape: enough to fill the default's stores
SMALL, LARGE, MILLION = 1_000, 20_000, 1_000_000
SECONDS = 0.3  # after which a row loop of the first table stops
FEW_ROWS, FEW_BATCHES = 10, 50
ESTIMATORS = {kind.__name__: kind() for kind in densities.catalog().values()}


class Stream(NamedTuple):
    X: pd.DataFrame
    y: pd.Series

    def part(self, start, stop):
        return Stream(self.X[start:stop], self.y[start:stop])

    def dicts(self):
        """The rows, without their missing values."""
        rows = self.X.to_dict("records")
        return [{name: v for name, v in x.items() if v == v} for x in rows]


def make_stream(features=10, classes=3, rows=ROWS):
    """Each class is a normal blob."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    X = rng.normal(size=(classes, features))[y] * 2 / np.sqrt(features)
    X = (X + rng.normal(size=X.shape)).round(5)
    return Stream(pd.DataFrame(X).add_prefix("x"), "class " + pd.Series(y).astype(str))


def shapes():
    usual, wide = make_stream(), make_stream(features=500)
    words = "level " + (2 * usual.X).astype(int).astype(str)
    gaps = np.random.default_rng(1).random(usual.X.shape) < 0.2
    return {
        "2 features, 2 classes": make_stream(2, 2),
        "10 features, 3 classes": usual,
        "100 features": make_stream(features=100),
        "500 features": wide,
        "200 classes": make_stream(classes=200),
        "10 strings": usual._replace(X=words),
        "20% missing": usual._replace(X=usual.X.mask(gaps)),
        "12 of 500 keys": wide._replace(X=wide.X.where(wide.X > 2).round()),
    }


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


@functools.cache
def compiled(name):
    model = DensityClassifier(ESTIMATORS[name])
    model.predict_proba_learn_many(*make_stream(rows=FEW_ROWS))
    return model


def fresh(name):
    return compiled(name).clone()


def in_pipeline(model):
    return compose.Pipeline(compose.FuncTransformer(lambda x: x), model)


def row_times(model, dicts, y, seconds=np.inf):
    """The seconds that each row takes, until they add up to `seconds`."""
    times, deadline = [], time.perf_counter() + seconds
    for x, label in zip(dicts, y.tolist(), strict=True):
        start = time.perf_counter()
        model.predict_proba_one(x)
        model.learn_one(x, label)
        times.append(time.perf_counter() - start)
        if start > deadline:
            break
    return np.array(times)


def in_batch(name, stream):
    return timed(fresh(name).predict_proba_learn_many, *stream) / len(stream.y)


def in_small_batches(name, stream):
    """Per row, for the last rows of a stream."""
    model, first = fresh(name), len(stream.y) - FEW_ROWS * FEW_BATCHES
    model.learn_many(*stream.part(0, first))
    parts = [stream.part(at, at + FEW_ROWS) for at in range(first, len(stream.y), FEW_ROWS)]
    return np.mean([timed(model.predict_proba_learn_many, *part) for part in parts]) / FEW_ROWS


def write_csv(stream, folder):
    stream.X.assign(label=stream.y).to_csv(folder / "stream.csv", index=False)
    return folder / "stream.csv"


def by_command(name, path):
    """Seconds a row by `replay`'s own clock, and the seconds outside that."""
    command = [sys.executable, "-m", "streamkde", "replay", path, "--target=label", "--json"]
    start = time.perf_counter()
    summary = json.loads(subprocess.check_output([*command, f"--density={name.lower()}"]))
    return summary["seconds"] / summary["rows"], time.perf_counter() - start - summary["seconds"]


def shown(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def micro(*seconds):
    return [shown(1e6 * value) for value in seconds]


def milli(*seconds):
    return [shown(1e3 * value) for value in seconds]


def markdown(title, header, lines):
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join([title, ""] + [f"| {' | '.join(line)} |" for line in [header, rule, *lines]])


def by_shape(streams):
    lines = {name: [name] for name in ESTIMATORS}
    for stream in streams.values():
        dicts = stream.dicts()
        for name, line in lines.items():
            times = row_times(fresh(name), dicts, stream.y, SECONDS)
            batch = in_batch(name, stream.part(0, len(times)))
            line.append(" / ".join(micro(times.mean(), batch)))
    title = f"µs a row, row by row / in one pandas batch, over at most {ROWS:,} rows:"
    return markdown(title, ["Estimator", *streams], lines.values())


def default_by_shape(streams, folder):
    lines = []
    for shape, stream in streams.items():
        dicts = stream.dicts()
        # The lesser of two runs, row for row, leaves out the pauses that other processes cause.
        times = np.minimum(*(row_times(fresh("Pool"), dicts, stream.y) for _ in range(2)))
        piped = row_times(in_pipeline(fresh("Pool")), dicts, stream.y).mean()
        many = in_batch("Pool", stream), in_small_batches("Pool", stream)
        command, _ = by_command("Pool", write_csv(stream, folder))
        spread = np.percentile(times, [50, 99, 100])
        lines.append([shape, *micro(times.mean(), *spread, piped, *many, command)])
    header = ["Stream", "Row by row", "Median", "99th percentile", "Worst row", "Pipeline"]
    header += ["One batch", f"Batches of {FEW_ROWS}", "Command"]
    return markdown(f"The default, in µs a row over {ROWS:,} rows:", header, lines)


def by_length(rows, folder):
    stream, lines = make_stream(rows=rows), []
    dicts, path = stream.dicts(), write_csv(stream, folder)
    for name in ESTIMATORS:
        times = row_times(fresh(name), dicts, stream.y)
        piped = row_times(in_pipeline(fresh(name)), dicts, stream.y).mean()
        command, start_up = by_command(name, path)
        small = in_batch(name, stream.part(0, SMALL))
        means = times[:SMALL].mean(), small, times.mean(), in_batch(name, stream), piped, command
        lines.append([name, *micro(*means), f"{start_up:.1f}"])
    header = ["Estimator", f"First {SMALL:,}, row by row", f"First {SMALL:,}, batch", "Row by row"]
    header += ["Batch", "Pipeline", "Command", "Its start-up, s"]
    return markdown(f"µs a row over {rows:,} rows of 10 features and 3 classes:", header, lines)


def whole_models(folder):
    stream, path, lines = make_stream(rows=LARGE), folder / "model", []
    for name in ESTIMATORS:
        model, other = fresh(name), fresh(name)
        model.learn_many(*stream.part(0, LARGE // 2))
        other.learn_many(*stream.part(LARGE // 2, LARGE))
        model.merge(other)  # compiles
        steps = timed(model.save, path), timed(streamkde.load, path), timed(model.merge, other)
        with mock.patch.object(batches, "CORES", 1):
            one = timed(model.predict_proba_many, stream.X)
        with mock.patch.object(batches, "CORES", 2):
            two = timed(model.predict_proba_many, stream.X)
        size = shown(path.stat().st_size / 1e3)
        lines.append([name, size, *milli(*steps), *micro(one / LARGE, two / LARGE)])
    header = ["Estimator", "File, kB", "save, ms", "load, ms", "merge, ms"]
    header += ["predict_proba_many, µs a row", "On two cores"]
    return markdown(f"Models that have learned {LARGE // 2:,} such rows:", header, lines)


def table(rows=LARGE):
    """Four tables in Markdown. `rows` is the length of the long stream."""
    streams = shapes()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tables = [by_shape(streams), default_by_shape(streams, folder)]
        return "\n\n".join([*tables, by_length(rows, folder), whole_models(folder)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--million", action="store_true", help="a long stream of a million rows")
    print(table(MILLION if parser.parse_args().million else LARGE))


if __name__ == "__main__":
    main()
