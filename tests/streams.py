"""Small generated streams, and ways to run a model on them."""

import math

import numpy as np


def blobs(rows, features=2, classes=2, gap=3.0, seed=0):
    """Unit normal classes whose centres lie `gap` apart along the first feature."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    X = rng.normal(size=(rows, features))
    X[:, 0] += gap * y
    return X, y


def as_rows(X, y):
    return [(dict(enumerate(x)), label) for x, label in zip(X.tolist(), y.tolist(), strict=True)]


def mixed(rows, seed=0):
    """Numbers, a category and gaps, with a feature and a class that come late."""
    rng = np.random.default_rng(seed)
    stream = []
    for index in range(rows):
        label = int(rng.integers(3 if index > rows // 3 else 2))
        x = {
            "size": rng.normal(2.5 * label),
            "age": int(rng.integers(90)),
            "colour": "rgb"[label if rng.random() < 0.7 else rng.integers(3)],
        }
        if index > rows // 2:
            x["late"] = rng.normal(label)
        stream.append(({k: v for k, v in x.items() if rng.random() > 0.1}, "abc"[label]))
    return stream


def notes(rows, seed=0):
    """Short texts, in which one word tells the topic and the others are filler."""
    rng = np.random.default_rng(seed)
    topics = {"billing": ["refund", "invoice", "charge"], "delivery": ["courier", "lost", "late"]}
    filler = ["please", "my", "parcel", *(f"word{number}" for number in range(2000))]
    stream = []
    for topic in rng.choice(list(topics), rows).tolist():
        words = [rng.choice(topics[topic]), *(filler[i % 2003] for i in rng.zipf(1.3, 7) - 1)]
        stream.append(({"note": " ".join(rng.permutation(words)), "size": rng.normal()}, topic))
    return stream


def trained(model, rows):
    for x, y in rows:
        model.learn_one(x, y)
    return model


def error(model, rows):
    return np.mean([model.predict_one(x) != y for x, y in rows])


def replayed(model, rows):
    """The probabilities of each row from before it was learned."""
    answers = []
    for x, y in rows:
        answers.append(model.predict_proba_one(x))
        model.learn_one(x, y)
    return answers


def assert_valid(proba, classes):
    assert set(proba) == set(classes)
    assert all(0 <= p <= 1 for p in proba.values())
    assert math.isclose(sum(proba.values()), 1)


def log_loss(p, y):
    """Of the probabilities that two-valued labels are true."""
    return -np.log(np.where(y, p, 1 - p).clip(1e-4)).mean()


def held_out_loss(model, X, y):
    column = {label: index for index, label in enumerate(model.classes)}
    own = model.process_many(X, None, learn=False)[np.arange(len(y)), [column[c] for c in y]]
    return -np.log(np.maximum(own, 1e-4)).mean()
