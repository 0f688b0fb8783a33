"""`NoveltyDetector` beside river's detectors, on the same rows in the same run.

Run `python -m benchmarks.novelty`. Each row is scored, then learned, anomalies included. Shuttle
comes with its own anomalies. In the other streams, the last class by name is thinned to 2% of the
rows, and stands for them. The peers have their default settings, and the scaler that each needs.
"""

import time

import numpy as np
import pandas as pd
from river import anomaly, datasets, preprocessing
from river.datasets import synth
from sklearn import datasets as tables
from sklearn.metrics import roc_auc_score

from benchmarks import streams
from benchmarks.accuracy import as_rows
from streamkde import NoveltyDetector

ROWS = 2000
SHARE = 0.02
DETECTORS = {
    "streamkde": NoveltyDetector,
    "HalfSpaceTrees": lambda: preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=1),
    "LocalOutlierFactor": lambda: preprocessing.StandardScaler() | anomaly.LocalOutlierFactor(),
}


def thinned(frame):
    is_odd = frame["label"] == max(frame["label"])
    usual = frame[~is_odd][:ROWS]
    odd = frame[is_odd].sample(round(SHARE * len(usual)), random_state=streams.SEED)
    both = pd.concat([usual.assign(label=False), odd.assign(label=True)])
    return both.sample(frac=1, random_state=streams.SEED)


def table_of(load):
    X, y = load(return_X_y=True, as_frame=True)
    return X.assign(label=y)


def labelled_streams():
    cancer = table_of(tables.load_breast_cancer)
    return {
        "shuttle": streams.frame_of(datasets.Shuttle(), ROWS),
        "image segments": thinned(streams.frame_of(datasets.ImageSegments())),
        "phishing": thinned(streams.frame_of(datasets.Phishing())),
        "bananas": thinned(streams.frame_of(datasets.Bananas())),
        "breast cancer": thinned(cancer.assign(label=cancer["label"] == 0)),  # malignant
        "digits": thinned(table_of(tables.load_digits)),
        "waveform": thinned(streams.frame_of(synth.Waveform(seed=streams.SEED), 2 * ROWS)),
        "clusters": thinned(streams.clusters()),
    }


def measure(detector, rows):
    """The ROC AUC, and the microseconds a row."""
    scores, start = [], time.process_time()
    for x, _ in rows:
        scores.append(detector.score_one(x))
        detector.learn_one(x)
    seconds = time.process_time() - start
    return roc_auc_score([y for _, y in rows], scores), seconds / len(rows) * 1e6


def main():
    frames = labelled_streams()
    measure(NoveltyDetector(), as_rows(frames["shuttle"]))  # compiles
    peers = list(DETECTORS)[1:]
    print("| Stream |", " | ".join([*DETECTORS, *(f"Speed against {p}" for p in peers)]), "|")
    print("| --- " * (2 + 2 * len(peers)) + "|")
    for name, frame in frames.items():
        aucs, costs = np.transpose([measure(make(), as_rows(frame)) for make in DETECTORS.values()])
        cells = [f"{auc:.3f}" for auc in aucs] + [f"{cost / costs[0]:.1f}x" for cost in costs[1:]]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
