"""The default classifier beside river's, on the same rows in the same run.

Run `python -m benchmarks.accuracy [FOLDER]`. Each row is predicted, then learned. A ratio of errors
has one point added to both sides, so that a stream that is nearly solved cannot dominate.
"""

import statistics
import sys
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from river import forest, linear_model, naive_bayes, preprocessing, tree

from benchmarks import streams
from streamkde import DensityClassifier

DELAY = 100
LEAST_PROBABILITY = 1e-6  # for the log-loss
CALIBRATION_BINS = 10


class Result(NamedTuple):
    error: float
    log_loss: float
    calibration: float  # the mean gap between confidence and accuracy, by bin
    seconds: float


def as_rows(frame):
    records = frame.drop(columns="label").to_dict("records")
    present = [{name: value for name, value in x.items() if value == value} for x in records]
    return list(zip(present, frame["label"].tolist(), strict=True))


def one_hot(frame):
    """For the peers that take neither strings nor gaps."""
    features = pd.get_dummies(frame.drop(columns="label"), dtype=float).fillna(0)
    return features.assign(label=frame["label"])


def replay(model, frame, delay=0):
    rows, answers = as_rows(frame), []
    start = time.process_time()
    for index, (x, _) in enumerate(rows):
        answers.append(model.predict_proba_one(x))
        if index >= delay:
            model.learn_one(*rows[index - delay])
    seconds = time.process_time() - start

    pairs = list(zip(answers, frame["label"], strict=True))
    right = np.array([max(proba, key=proba.get, default=None) == y for proba, y in pairs])
    likelihood = np.maximum([proba.get(y, 0) for proba, y in pairs], LEAST_PROBABILITY)
    confidence = np.array([max(proba.values(), default=0) for proba in answers])
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    calibration = np.abs(np.bincount(bins, confidence - right)).sum() / len(rows)
    return Result(1 - right.mean(), -np.log(likelihood).mean(), calibration, seconds)


def nominal(frame):
    return list(frame.drop(columns="label").select_dtypes(exclude="number"))


def random_forest(frame):
    return forest.ARFClassifier(seed=1, nominal_attributes=nominal(frame))


def peers(frame):
    softmax = preprocessing.StandardScaler() | linear_model.SoftmaxRegression()
    return {
        "ARF": replay(random_forest(frame), frame),
        "AMF": replay(forest.AMFClassifier(seed=1), one_hot(frame)),
        "tree": replay(tree.HoeffdingTreeClassifier(nominal_attributes=nominal(frame)), frame),
        "naive Bayes": replay(naive_bayes.GaussianNB(), one_hot(frame)),
        "softmax": replay(softmax, one_hot(frame)),
    }


def ratio(ours, theirs):
    return (ours + 0.01) / (theirs + 0.01)


def table(frames):
    lines = [
        "| Stream | Error | Best peer | Ratio | Labels late | Log-loss | ARF's | AMF's "
        "| Calibration error | Speed |",
        "| --- " * 10 + "|",
    ]
    ratios = []
    for name, frame in frames.items():
        ours, theirs = replay(DensityClassifier(), frame), peers(frame)
        best = min(theirs, key=lambda peer: theirs[peer].error)
        late = [replay(m, frame, DELAY).error for m in (DensityClassifier(), random_forest(frame))]
        speed = theirs["ARF"].seconds / ours.seconds
        ratios.append((ratio(ours.error, theirs[best].error), ratio(*late), speed))
        lines.append(
            f"| {name} | {ours.error:.2%} | {theirs[best].error:.2%} ({best}) "
            f"| {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} | {ours.log_loss:.3f} "
            f"| {theirs['ARF'].log_loss:.3f} | {theirs['AMF'].log_loss:.3f} "
            f"| {ours.calibration:.3f} | {speed:.1f}x |"
        )
    error, late, speed = map(statistics.geometric_mean, zip(*ratios, strict=True))
    lines.append(f"| **Geometric mean** | | | {error:.2f} | {late:.2f} | | | | | {speed:.1f}x |")
    return "\n".join(lines)


def holdout_error(model, test):
    return np.mean(model.predict_many(test.drop(columns="label")) != test["label"])


def trained(frame):
    model = DensityClassifier()
    model.learn_many(frame.drop(columns="label"), frame["label"])
    return model


def order_table(frames):
    """Errors on the last 30% of the rows, after three ways of learning the rest."""
    lines = ["| Stream | Shuffled | Sorted by class | Four shards, merged |", "| --- " * 4 + "|"]
    for name, frame in frames.items():
        train, test = frame[: len(frame) * 7 // 10], frame[len(frame) * 7 // 10 :]
        a, b, c, d = (trained(train[start::4]) for start in range(4))
        models = (
            trained(train),
            trained(train.sort_values("label", kind="stable")),
            a.merge(b).merge(c).merge(d),
        )
        lines.append(f"| {name} | {' | '.join(f'{holdout_error(m, test):.2%}' for m in models)} |")
    return "\n".join(lines)


def main(folder=None):
    trained(streams.clusters()[:2000])  # compiles, outside the timed runs
    if folder:
        print(table(streams.in_folder(folder)))
    else:
        stationary = streams.stationary()
        print(table(stationary | streams.drifting()), order_table(stationary), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
