"""Counts against its formula, worked out with dicts."""

import collections
import itertools
import math

import numpy as np
import pytest
from river import feature_extraction

from streamkde import DensityClassifier, densities
from tests.streams import error, notes, replayed, trained


def votes(model, x, view):
    """One view's evidence by class, less the first class's."""
    model.predict_proba_one(x)
    found = model._model.pool.panel.votes[
        : len(model.classes), list(model.estimator_weights).index(view)
    ]
    return found - found[0]


def reference(model, rows, tokens_of, x, pull, fading=1.0):
    counts = collections.defaultdict(collections.Counter)
    for row, y in rows:
        for token in tokens_of(row):
            counts[token] = collections.Counter({k: n * fading for k, n in counts[token].items()})
            counts[token][y] += 1

    def evidence(token, y):
        share = model.class_counts[y] / len(rows)
        return math.log((counts[token][y] / share + pull) / (counts[token].total() + pull))

    tokens = tokens_of(x)
    sums = np.array([sum(evidence(token, y) for token in tokens) for y in model.classes])
    return (sums - sums[0]) / math.sqrt(len(tokens))


@pytest.mark.parametrize("classes", [2, 21])
@pytest.mark.parametrize(("suffix", "pull", "fading"), [("", 4, 1.0), (", recent", 2, 0.8)])
def test_a_category_matches_the_formula(classes, suffix, pull, fading):
    rng = np.random.default_rng(0)
    rows = [
        ({"shop": f"s{rng.zipf(1.5) + y // 2}"}, y)
        for y in rng.integers(classes, size=900).tolist()
    ]
    model = trained(DensityClassifier(densities.Counts()), rows)
    for x in [*(x for x, _ in rows[:20]), {"shop": "unseen"}]:
        expected = reference(model, rows, lambda x: [x["shop"]], x, pull, fading)
        assert votes(model, x, f"Counts: shop (value){suffix}") == pytest.approx(expected, abs=1e-3)


TOKENIZERS = {
    "words": lambda x: set(x["note"].split()),
    "word pairs": lambda x: set(itertools.pairwise(["", *x["note"].split()])),
    "runs of characters": lambda x: {
        f" {x['note']} "[i : i + 4] for i in range(len(x["note"]) - 1)
    },
}


@pytest.mark.parametrize("family", TOKENIZERS)
def test_text_matches_the_formula(family):
    rows = notes(200)
    model = trained(DensityClassifier(densities.Counts()), rows)
    for x, _ in notes(10, seed=1):
        expected = reference(model, rows, TOKENIZERS[family], x, pull=1)
        assert votes(model, x, f"Counts: note ({family})") == pytest.approx(expected, abs=0.02)


def test_counts_add_in_a_merge():
    rows = notes(300)
    first, second = (
        trained(DensityClassifier(densities.Counts()), part) for part in (rows[:100], rows[:99:-1])
    )
    merged = first.merge(second)
    for x, _ in notes(10, seed=1):
        expected = reference(merged, rows, TOKENIZERS["words"], x, pull=1)
        assert votes(merged, x, "Counts: note (words)") == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("extractor", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_rivers_bags_of_words_may_have_any_number_of_names(extractor):
    rows = [
        (x["note"] + "".join(f" rare{i}x{j}" for j in range(4)), y)
        for i, (x, y) in enumerate(notes(2500))
    ]
    assert error(trained(extractor() | DensityClassifier(), rows[:2000]), rows[2000:]) < 0.02


def test_a_frequent_token_outlasts_a_flood_of_new_ones():
    model = trained(DensityClassifier(densities.Counts()), [({"tags": [y]}, y) for y in "ab" * 100])
    flood = [{"tags": [f"{row}/{tag}" for tag in range(200)]} for row in range(3000)]
    model.learn_many(flood, list("ab" * 1500))
    assert [model.predict_one({"tags": [y]}) for y in "ab"] == ["a", "b"]


def test_text_alone_follows_runs_of_one_label():
    rng = np.random.default_rng(0)
    labels = (np.cumsum(rng.random(3000) < 0.2) % 2).tolist()
    rows = [({"note": " ".join(f"w{k}" for k in rng.integers(50, size=20))}, y) for y in labels]
    answers = replayed(DensityClassifier(), rows)[1000:]
    assert np.mean([p[y] > 0.5 for p, y in zip(answers, labels[1000:], strict=True)]) > 0.6


def test_a_pool_takes_one():
    with pytest.raises(ValueError, match="one Counts"):
        densities.Pool(densities.Pool(), densities.Counts())


@pytest.mark.parametrize(("words", "has_runs"), [(8, True), (40, False)])
def test_runs_of_characters_are_counted_only_where_words_are_few(words, has_runs):
    filler = " ".join(f"word{number}" for number in range(words))
    rows = [({"note": f"{word} {filler} {n}"}, word) for n in range(50) for word in ("red", "blue")]
    model = trained(DensityClassifier(densities.Counts()), rows)
    runs = votes(model, {"note": f"blueish {filler}"}, "Counts: note (runs of characters)")
    assert (runs[1] > 0) == has_runs
