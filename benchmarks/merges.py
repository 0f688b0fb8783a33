"""Log-loss of merged shards over that of one pass, on held-out rows of shuffled streams.

python -m benchmarks.merges [FOLDER]
"""

import sys

import numpy as np
import pandas as pd

import streamkde
from benchmarks import streams

TEST_ROWS = 8000  # or a fifth of a short stream
MERGES = [("at random", 16), ("by value", 16), ("by key", 16), ("at random", 64), ("by key", 64)]


def fitted(frame):
    model = streamkde.DensityClassifier()
    model.learn_many(frame.drop(columns="label"), frame["label"])
    return model


def log_loss(model, frame):
    proba = model.predict_proba_many(frame.drop(columns="label"))
    own = proba.to_numpy()[np.arange(len(frame)), proba.columns.get_indexer(frame["label"])]
    return -np.log(np.maximum(own, 1e-4)).mean()


def shard_of(frame, cut, count):
    """By ranges of the first column, or by a hash of the most varied one that is no fraction."""
    if cut == "at random":
        return np.arange(len(frame)) % count
    if cut == "by value":
        return frame.iloc[:, 0].argsort(kind="stable").argsort().to_numpy() * count // len(frame)
    key = max(frame.columns[:-1], key=lambda c: (frame[c].dtype != float, frame[c].nunique()))
    return pd.util.hash_array(frame[key].to_numpy()) % count


def line(name, frame):
    frame = frame.sample(frac=1, random_state=streams.SEED)
    held = min(TEST_ROWS, len(frame) // 5)
    test, rows = frame[:held], frame[held:]
    one_pass = log_loss(fitted(rows), test)
    groups = (rows.groupby(shard_of(rows, *merge)) for merge in MERGES)
    merged = (streamkde.merge(fitted(shard) for _, shard in group) for group in groups)
    ratios = " | ".join(f"{log_loss(model, test) / one_pass:.3f}" for model in merged)
    return f"| {name} | {len(rows):,} | {ratios} |"


def main(folder=None):
    long = {"long: clusters": streams.clusters(208_000), "long: ids": streams.visits(208_000)}
    print("| Stream | Rows |", " | ".join(f"{count} {cut}" for cut, count in MERGES), "|")
    print("| --- " * (2 + len(MERGES)) + "|")
    for name, frame in (
        streams.in_folder(folder) if folder else streams.stationary() | long
    ).items():
        print(line(name, frame), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
