"""The peers of benchmarks/records.py, with the feature work that a careful user would do for them.

Times become an hour, a weekday and a day. Whole numbers are categories too, as they are often ids.
Text becomes words and pairs of words. None of it is tuned to a stream.
"""

import re
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import vowpalwabbit
from river import linear_model, optim
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OrdinalEncoder

WARM_UP = 500  # rows, which are not scored, and from which kinds and scales are taken
MOST_IDS = 32  # columns; whole numbers in a wider table are measurements
GROWTH = 1.2  # of the labelled rows, between fits of LightGBM
HELD_OUT = 5  # one row in so many, for early stopping


class Features(NamedTuple):
    numbers: np.ndarray  # standardised, with NaN for a gap
    categories: np.ndarray  # strings
    texts: list[str]


def features_of(frame):
    numbers, categories, texts = [], [], pd.Series("", frame.index)
    for _, column in frame.drop(columns="label").items():
        early = column[:WARM_UP].dropna()
        if pd.api.types.is_numeric_dtype(column):
            numbers.append(column)
            if (early % 1 == 0).all() and frame.shape[1] <= MOST_IDS:
                categories.append(column)
        elif len(early) and early.astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            time = pd.to_datetime(column, utc=True, format="ISO8601").dt
            numbers += [time.hour, time.weekday]
            categories += [time.hour, time.weekday, time.date]
        elif early.astype(str).str.count(" ").mean() >= 4:
            texts += " " + column.fillna("")
        else:
            categories.append(column)
    table = pd.DataFrame(dict(enumerate(numbers)), frame.index, dtype=float)
    scaled = (table - table[:WARM_UP].mean()) / table[:WARM_UP].std().replace(0, 1).fillna(1)
    names = pd.DataFrame(dict(enumerate(categories)), frame.index).to_numpy(object).astype(str)
    return Features(np.arcsinh(scaled.to_numpy(float)), names, texts.tolist())


def namespaces(features):
    """Each row as three sparse dicts: of numbers, of categories and of words."""
    for numbers, categories, text in zip(*features, strict=True):
        words = re.findall(r"\w+", text.lower())
        yield {
            "n": {f"n{i}": value for i, value in enumerate(numbers.tolist()) if value == value},
            "c": {re.sub(r"[\s:|]", "_", f"c{i}={value}"): 1 for i, value in enumerate(categories)},
            "w": dict.fromkeys([*words, *map("+".join, zip(words, words[1:]))], 1),  # noqa: B905, RUF007
        }


class Wabbit:
    def __init__(self, features, classes, options=""):
        self.lines = [
            " ".join(
                f"|{space} " + " ".join(f"{name}:{value:.5g}" for name, value in values.items())
                for space, values in row.items()
            )
            for row in namespaces(features)
        ]
        self.model = vowpalwabbit.Workspace(
            f"--quiet -b 22 --oaa {classes} --probabilities --loss_function logistic {options}"
        )

    def learn(self, row, label):
        self.model.learn(f"{label + 1} {self.lines[row]}")

    def predict(self, row):
        return dict(enumerate(self.model.predict(self.lines[row])))


class Softmax:
    """river's multinomial logistic regression, with AdaGrad."""

    def __init__(self, features):
        self.rows = [{"": 1} | row["n"] | row["c"] | row["w"] for row in namespaces(features)]
        self.model = linear_model.SoftmaxRegression(optim.AdaGrad())

    def learn(self, row, label):
        self.model.learn_one(self.rows[row], label)

    def predict(self, row):
        return self.model.predict_proba_one(self.rows[row])


class Boosting:
    """LightGBM, fitted afresh on all labelled rows whenever they have grown by a fifth."""

    def __init__(self, features, classes):
        self.features, self.classes = features, classes
        self.labels, self.fitted, self.answers = [], 0, None

    def learn(self, row, label):
        self.labels.append(label)

    def predict(self, row):
        if len(self.labels) < 20 * HELD_OUT:
            return {}
        if len(self.labels) >= GROWTH * self.fitted:
            self.fitted, self.answers = len(self.labels), self._fit(np.array(self.labels))
        return dict(enumerate(self.answers[row].tolist()))

    def _fit(self, y):
        X, coded = self._matrix(len(y))
        is_held = np.arange(len(y)) % HELD_OUT == 0
        train, held = (
            lightgbm.Dataset(X[np.flatnonzero(rows)], y[rows], categorical_feature=coded)
            for rows in (~is_held, is_held)
        )
        settings = {"objective": "multiclass", "num_class": self.classes, "num_threads": 1}
        stopping = [lightgbm.early_stopping(10, verbose=False)]
        model = lightgbm.train(settings | {"verbose": -1}, train, 300, [held], callbacks=stopping)
        return model.predict(X, num_threads=1)

    def _matrix(self, known):
        """All rows, encoded by the first `known`, and which columns are categories."""
        numbers, categories, texts = self.features
        if categories.size:
            encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
            categories = encoder.fit(categories[:known]).transform(categories)
        parts = [sparse.csr_matrix(np.c_[categories.astype(float), numbers])]
        if any(texts):
            words = TfidfVectorizer(ngram_range=(1, 2), min_df=3, max_features=5000)
            parts.append(words.fit(texts[:known]).transform(texts))
        return sparse.hstack(parts, format="csr"), list(range(categories.shape[1]))
