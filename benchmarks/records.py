"""The default classifier on raw records, beside Vowpal Wabbit, refitted LightGBM and river.

Run `python -m benchmarks.records [FOLDER]`, with the `bench` extra. A folder holds CSV files whose
last column is the label. streamkde gets each record as it is read, with no hints. The peers get
prepared features and the number of classes (record_peers.py), outside their timed runs.

- prompt: each label comes right after its row is predicted.
- late: it comes 1,000 rows later, or a tenth of a short stream.
- frozen: the first 70% are learned, and the rest are predicted with no more labels.

Log-loss is taken once 500 labels have come. Vowpal Wabbit runs with and without pairs of features,
and the better of the two counts.
"""

import statistics
import sys
import time

import numpy as np
import pandas as pd

from benchmarks import record_peers as peers
from benchmarks import record_streams, streams
from benchmarks.accuracy import as_rows
from streamkde import DensityClassifier

DELAY, FROZEN_AT = 1000, 0.7
LEAST_PROBABILITY = 1e-4


class Ours:
    def __init__(self, frame):
        self.records, self.model = [x for x, _ in as_rows(frame)], DensityClassifier()

    def learn(self, row, label):
        self.model.learn_one(self.records[row], label)

    def predict(self, row):
        return self.model.predict_proba_one(self.records[row])


class Paused(Ours):
    """As after `save` and `load`."""

    def predict(self, row):
        self.model.pause()
        return super().predict(row)


def regimes(rows):
    """For each, the rows to predict, with how many labels have come by then."""
    delay, cut = min(DELAY, rows // 10), int(FROZEN_AT * rows)
    return {
        "prompt": {row: row for row in range(rows)},
        "late": {row: max(row - delay, 0) for row in range(rows)},
        "frozen": dict.fromkeys(range(cut, rows), cut),
    }


def replay(learner, labels, schedule):
    """The log-loss, and the CPU time."""
    likelihoods, learned, start = [], 0, time.process_time()
    for row, known in schedule.items():
        for lesson in range(learned, known):
            learner.learn(lesson, labels[lesson])
        proba, learned = learner.predict(row), known
        if known >= peers.WARM_UP:
            likelihoods.append(max(proba.get(labels[row], 0), LEAST_PROBABILITY))
    return -np.log(likelihoods).mean(), time.process_time() - start


def contest(frame, regime, schedule):
    """Our log-loss, each peer's, and our CPU time over that of Vowpal Wabbit without pairs."""
    labels, features = pd.factorize(frame["label"])[0].tolist(), peers.features_of(frame)
    classes = max(labels) + 1
    ours, seconds = replay((Paused if regime == "frozen" else Ours)(frame), labels, schedule)
    plain, their_seconds = replay(peers.Wabbit(features, classes), labels, schedule)
    pairs = "-q cc" if features.numbers.shape[1] > peers.MOST_IDS else "-q cc -q cn -q nn"
    paired, _ = replay(peers.Wabbit(features, classes, pairs), labels, schedule)
    boosting, _ = replay(peers.Boosting(features, classes), labels, schedule)
    softmax, _ = replay(peers.Softmax(features), labels, schedule)
    return ours, [min(plain, paired), boosting, softmax], seconds / their_seconds


def main(folder=None):
    frames = streams.in_folder(folder) if folder else record_streams.default_streams()
    warm_up = record_streams.payments()[:1000]
    DensityClassifier().learn_many(warm_up.drop(columns="label"), warm_up["label"])  # compiles
    print("| Stream | Labels | streamkde | Vowpal Wabbit | LightGBM | river | Ratio to the best "
          "| Time over Vowpal Wabbit's |")  # fmt: skip
    print("| --- " * 8 + "|")
    ratios = {}
    for name, frame in frames.items():
        for regime, schedule in regimes(len(frame)).items():
            ours, theirs, cost = contest(frame, regime, schedule)
            ratios.setdefault(regime, []).append(ours / min(theirs))
            losses = " | ".join(f"{loss:.3f}" for loss in (ours, *theirs))
            timed = f"{cost:.1f}" if regime == "prompt" else ""
            print(
                f"| {name} | {regime} | {losses} | {ratios[regime][-1]:.2f} | {timed} |", flush=True
            )
    for regime, each in ratios.items():
        print(
            f"| **Geometric mean** | {regime} | | | | | {statistics.geometric_mean(each):.2f} | |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
