"""The feature work that river's classifiers need done for them, and streamkde does not."""

from __future__ import annotations

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from river import feature_extraction

from streamkde.files import Rows
from streamkde.records import as_category
from streamkde.replay.values import DAY, HOUR, as_number

THURSDAY = 3  # The first day of Unix time.
# Trees and neighbours cannot take a whole vocabulary, so their words are hashed to so many numbers.
WORD_COLUMNS = 64
# A column of ids would otherwise make each row as long as the stream.
MOST_CATEGORIES = 32


class Features(NamedTuple):
    """One row, in the forms that classifiers take."""

    numbers: dict[str, float]
    categories: dict[str, str]
    words: dict[str, float]  # TF-IDF of texts; also the items of lists, and rare keys.
    counts: Counter[str]  # The same, unweighted.

    def dense_words(self) -> dict[str, float]:
        """The words, hashed."""
        columns = [0.0] * WORD_COLUMNS * bool(self.words)
        for word, weight in self.words.items():
            columns[zlib.crc32(word.encode(errors="replace")) % WORD_COLUMNS] += weight
        return {f"words {number}": weight for number, weight in enumerate(columns)}

    def indicators(self) -> dict[str, int]:
        """A 1 for each of the row's categories."""
        return {f"{name}={value}": 1 for name, value in self.categories.items()}


def free_texts(rows: Rows, kinds: Mapping[str, str]) -> dict[str, str]:
    """Categories that are mostly different phrases, which the model is slower to call text."""
    categories = (name for name, kind in kinds.items() if kind == "category")
    phrases = {name: {v for v in map(str, rows.column(name)) if " " in v} for name in categories}
    return {name: "text" for name in phrases if 2 * len(phrases[name]) > len(set(rows.numbers))}


class Extractor:
    """Gives a time its hour and weekday, and a text its words. It looks at no label."""

    def __init__(self) -> None:
        self._texts: dict[str, Any] = defaultdict(feature_extraction.TFIDF)
        self._bag = feature_extraction.BagOfWords()

    def extract(self, x: Mapping[str, Any], kinds: Mapping[str, str], new: bool) -> Features:
        """`kinds` are the model's. A `new` row counts toward the frequencies of words."""
        row = Features({}, {}, {}, Counter())
        for name, raw in x.items():
            kind, value = kinds.get(name), as_category(raw)
            if value is None:
                continue
            if kind == "text":
                self._add_text(row, name, str(value), new)
            elif isinstance(raw, list):
                _add_list(row, name, raw)
            elif kind == "category":
                row.categories[name] = str(value)
            elif math.isnan(number := as_number(raw, kind or "number")):
                _add_word(row, f"{name}={value}", 1.0)
            elif kind == "time":
                _add_time(row, name, number)
            elif kind:
                row.numbers[name] = number
            else:
                _add_word(row, name, number)
        return row

    def _add_text(self, row: Features, name: str, text: str, new: bool) -> None:
        weights = self._texts[name]
        if new:
            weights.learn_one(text)
        row.words.update({f"{name}: {w}": v for w, v in weights.transform_one(text).items()})
        row.counts.update({f"{name}: {w}": n for w, n in self._bag.transform_one(text).items()})


def _add_word(row: Features, word: str, weight: float) -> None:
    row.words[word] = weight
    row.counts[word] += 1


def _add_list(row: Features, name: str, items: list[Any]) -> None:
    for position, item in enumerate(items):
        if isinstance(item, int | float):
            row.numbers[f"{name}[{position}]"] = float(item)
        else:
            _add_word(row, f"{name}={item}", 1.0)


def _add_time(row: Features, name: str, seconds: float) -> None:
    day, second = divmod(seconds, DAY)
    angle = 2 * math.pi * second / DAY
    row.numbers.update({f"{name} sine": math.sin(angle), f"{name} cosine": math.cos(angle)})
    row.categories[f"{name} hour"] = str(int(second // HOUR))
    row.categories[f"{name} weekday"] = str(int(day + THURSDAY) % 7)


class OneHot:
    """A 0 or 1 for each of the first categories of a column."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[str, None]] = defaultdict(dict)

    def encode(self, categories: Mapping[str, str]) -> dict[str, float]:
        encoded = {}
        for name, value in categories.items():
            seen = self._seen[name]
            if len(seen) < MOST_CATEGORIES:
                seen[value] = None
            encoded.update({f"{name}={category}": float(category == value) for category in seen})
        return encoded
