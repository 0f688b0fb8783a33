"""The benchmark's streams, as frames with a `label` column: bundled with river, or generated."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from river import datasets
from river.datasets import synth
from sklearn.datasets import make_classification

ROWS = 12_000
SEED = 2027


def frame_of(dataset, rows=ROWS):
    features, labels = zip(*itertools.islice(dataset, rows), strict=True)
    return pd.DataFrame(features).rename(columns=str).assign(label=labels)


def in_turn(concepts):
    return pd.concat([frame_of(c, ROWS // len(concepts)) for c in concepts], ignore_index=True)


def blended(first, second):
    """Rows of the second concept become likelier, from none to all."""
    frame = frame_of(first)
    is_second = np.random.default_rng(SEED).random(ROWS) < np.linspace(-0.5, 1.5, ROWS)
    frame[is_second] = frame_of(second)[is_second]
    return frame


def clusters(rows=ROWS, features=10, **settings):
    X, y = make_classification(
        rows, features, n_informative=6, n_classes=4, random_state=SEED, **settings
    )
    return pd.DataFrame(X).rename(columns=str).assign(label=y)


def skewed():
    frame = clusters(weights=[0.7, 0.2, 0.07, 0.03])
    return np.exp(frame.drop(columns="label")).assign(label=frame["label"])


def fading():
    frame = clusters(2 * ROWS)
    is_gone = np.random.default_rng(SEED).random(2 * ROWS) < np.linspace(0, 3, 2 * ROWS)
    return frame[~((frame["label"] == 0) & is_gone)][:ROWS].reset_index(drop=True)


def visits(rows):
    """Three numbers, 5,000 users and 30 shops. Each user and shop has an effect of its own."""
    rng = np.random.default_rng(SEED)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    logit = frame["a"] * frame["b"]
    for name, count in (("user", 5000), ("shop", 30)):
        ids = rng.integers(count, size=rows)
        frame[name], logit = np.char.add(name, ids.astype(str)), logit + rng.normal(size=count)[ids]
    return frame.assign(label=logit > 0.6 * rng.logistic(size=rows))


def stationary():
    return {
        "bananas": frame_of(datasets.Bananas()),
        "phishing": frame_of(datasets.Phishing()),
        "image segments": frame_of(datasets.ImageSegments()),
        "waveform": frame_of(synth.Waveform(seed=SEED)),
        "random tree": frame_of(synth.RandomTree(seed_tree=SEED, seed_sample=SEED, n_classes=4)),
        "20% label noise": clusters(flip_y=0.2),
        "32 irrelevant features": clusters(features=40),
        "skewed, imbalanced": skewed(),
    }


def drifting():
    return {
        "abrupt drift": in_turn([synth.Agrawal(rule, seed=SEED + rule) for rule in (2, 5, 7)]),
        "gradual drift": blended(synth.SEA(0, 0.1, seed=SEED), synth.SEA(2, 0.1, seed=SEED + 1)),
        "recurring drift": in_turn([synth.Sine(turn % 3, seed=SEED + turn) for turn in range(6)]),
        "turning hyperplane": frame_of(synth.Hyperplane(seed=SEED, mag_change=0.002)),
        "moving clusters": frame_of(
            synth.RandomRBFDrift(SEED, SEED, n_classes=4, change_speed=0.001)
        ),
        "fading class": fading(),
    }


def in_folder(folder):
    """Every CSV file there, gzipped or not. Its last column is the label."""
    frames = {p.name.split(".")[0]: pd.read_csv(p) for p in sorted(Path(folder).glob("*.csv*"))}
    return {name: f.rename(columns={f.columns[-1]: "label"}) for name, f in frames.items()}
