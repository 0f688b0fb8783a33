"""Log-loss of merged shards over that of one pass, on held-out rows of shuffled streams.

python -m benchmarks.merges [FOLDER | long]
"""

import sys

import numpy as np
import pandas as pd

import streamkde
from benchmarks import streams

TEST_ROWS = 8000  # or a fifth of a short stream
ORDERS = 4  # of one pass, whose loss may depend on its order by a tenth
MERGES = [("at random", 16), ("by value", 16), ("by key", 16), ("at random", 64), ("by key", 64)]


def notes(rows):
    """Twelve words a row. Each of four classes has its own odds for 2,000 words."""
    rng = np.random.default_rng(streams.SEED)
    odds = np.exp(0.7 * rng.normal(size=(4, 2000))) / np.arange(9, 2009)
    y, words = rng.integers(4, size=rows), np.zeros((rows, 12), int)
    for label, each in enumerate(odds):
        words[y == label] = rng.choice(2000, ((y == label).sum(), 12), p=each / each.sum())
    texts = [" ".join(f"w{word:x}" for word in line) for line in words.tolist()]
    return pd.DataFrame({"note": texts, "label": y})


def long_streams(rows=200_000):
    """A shard of 12,500 rows is mature."""
    makers = {"clusters": streams.clusters, "ids": streams.visits, "text": notes}
    return {name: make(rows + TEST_ROWS) for name, make in makers.items()}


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


def merged(rows, shard):
    return streamkde.merge(fitted(each) for _, each in rows.groupby(shard))


def print_table(frames, merges=MERGES, merge=merged):
    print("| Stream | Rows |", " | ".join(f"{count} {cut}" for cut, count in merges), "|")
    print("| --- " * (2 + len(merges)) + "|")
    for name, frame in frames.items():
        frame = frame.sample(frac=1, random_state=streams.SEED)
        held = min(TEST_ROWS, len(frame) // 5)
        test, rows = frame[:held], frame[held:]
        orders = (rows.sample(frac=1, random_state=seed) for seed in range(ORDERS))
        one_pass = np.mean([log_loss(fitted(order), test) for order in orders])
        models = (merge(rows, shard_of(rows, *each)) for each in merges)
        ratios = " | ".join(f"{log_loss(model, test) / one_pass:.3f}" for model in models)
        print(f"| {name} | {len(rows):,} | {ratios} |", flush=True)


def main(folder=None):
    if folder != "long":
        print_table(streams.in_folder(folder) if folder else streams.stationary())
    if folder in (None, "long"):
        print_table(long_streams(), MERGES[:3])
        print_table(long_streams(800_000), MERGES[3:])


if __name__ == "__main__":
    main(*sys.argv[1:])
