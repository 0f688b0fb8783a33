"""The words and values that tell most: those far more frequent in one class than in the others."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamkde.engine.explain import WORD
from streamkde.records import as_category
from streamkde.replay import Result

SHOWN = 16
SHOWN_OF_A_COLUMN = 4  # Unless it holds words or items.
LEADING_FEATURES = 24
# Standard errors by which a share must stand out, since thousands of words are tried.
LEAST_CLARITY = 4.0
LEAST_GAP = 0.02
ANY_VALUE = "(present)"


class Telling(NamedTuple):
    feature: str
    value: Any  # None for a gap.
    label: Any
    share: float  # Of that class's rows.
    others: float  # The mean share in the other classes.
    strength: float


def telling_values(result: Result, importances: Mapping[str, float]) -> list[Telling]:
    """From the sampled rows, in the leading features and in keys too rare to be features."""
    sample, kinds = result.sample, result.kinds
    labels, classes, sizes = np.unique(sample.classes, return_inverse=True, return_counts=True)
    if len(labels) < 2:
        return []
    minor = set(sorted(importances, key=lambda name: -importances[name])[LEADING_FEATURES:])
    seen: dict[tuple[str, Any], list[int]] = defaultdict(list)
    for x, number in zip(sample.dicts(), classes.tolist(), strict=True):
        for name in x.keys() - minor:
            for part in set(_parts(x[name], kinds.get(name))):
                seen[name, part].append(number)
    found = []
    for (name, part), numbers in seen.items():
        if len(numbers) > LEAST_CLARITY and (best := _best_class(numbers, sizes)):
            found.append(Telling(name, part, result.labels[labels[best[0]]], *best[1:]))
    found.sort(key=lambda one: (-one.strength, one.feature, str(one.value)))
    return list(_varied(found, kinds))[:SHOWN]


def _parts(value: Any, kind: str | None) -> list[Any]:
    if isinstance(value, list):
        return [str(item) for item in value if not isinstance(item, float)]
    if (text := as_category(value)) is None:
        return [None]
    if kind == "text":
        return WORD.findall(str(text).casefold())
    is_rare_key = kind is None and not isinstance(value, str)
    return [ANY_VALUE if kind == "time" or is_rare_key else str(text)]


def _best_class(numbers: list[int], sizes: np.ndarray) -> tuple[int, float, float, float] | None:
    """The class that a value stands out in, its share there and elsewhere, and their deviance."""
    counts = np.bincount(numbers, minlength=len(sizes))
    shares = counts / sizes
    best = int(
        np.argmax(counts / (sizes + LEAST_CLARITY**2))
    )  # A few rows make no class stand out.
    share, others = shares[best], (shares.sum() - shares[best]) / (len(sizes) - 1)
    pooled, rest = len(numbers) / sizes.sum(), sizes.sum() - sizes[best]
    error = math.sqrt(pooled * (1 - pooled) * (1 / sizes[best] + 1 / rest))
    if share - others <= max(LEAST_CLARITY * error, LEAST_GAP) or counts[best] <= LEAST_CLARITY:
        return None
    return best, share, others, share * math.log(share / (others + 1 / rest)) - share + others


def _varied(found: list[Telling], kinds: Mapping[str, str]) -> Iterator[Telling]:
    shown: Counter[str] = Counter()
    for one in found:
        shown[one.feature] += 1
        if shown[one.feature] <= SHOWN_OF_A_COLUMN or kinds.get(one.feature) in ("text", "list"):
            yield one
