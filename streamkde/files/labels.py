"""Read the target column into class numbers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamkde.files.numbers import read_number
from streamkde.files.text import distinct
from streamkde.records import as_label, label_from_text

UNLABELLED = -1
# Ratings in half stars are classes. More fractions than this are measurements.
MOST_FRACTIONS = 12
# Whole numbers are measurements if there are more than this, and most of them occur once.
MOST_WHOLE_NUMBERS = 50


class Labels:
    """Labels, numbered in order of first appearance. A trained model's `known` ones come first."""

    def __init__(self, known: Sequence[Hashable] = ()) -> None:
        self.numbers = {label: number for number, label in enumerate(known)}
        self._known = {str(label): label for label in known}
        self.rows = 0  # That had a label.

    def read(self, cells: pa.Array, from_text: bool) -> np.ndarray:
        """The class number of each cell, or UNLABELLED."""
        if cells.null_count == len(cells):
            return np.full(len(cells), UNLABELLED)
        labels, indices = distinct(cells, self._text_label if from_text else _typed_label)
        numbers = np.array([*map(self.number, labels), UNLABELLED])
        return self._count(numbers[indices.fill_null(len(labels)).to_numpy()])

    def take(self, labels: Iterable[Hashable | None]) -> np.ndarray:
        """The same for labels that have been read."""
        return self._count(np.fromiter(map(self.number, labels), int))

    def look_continuous(self) -> bool:
        """Whether the labels so far are measurements rather than classes."""
        new = list(self.numbers)[len(self._known) :]
        if all(isinstance(label, int) for label in new):
            return len(new) > max(MOST_WHOLE_NUMBERS, self.rows / 2)
        return len(new) > MOST_FRACTIONS and all(read_number(str(label)) for label in new)

    def number(self, label: Hashable | None) -> int:
        """The number of `label`, which gets the next one if it is new."""
        return UNLABELLED if label is None else self.numbers.setdefault(label, len(self.numbers))

    def lookup(self, numbers: np.ndarray) -> np.ndarray:
        """The labels that have `numbers`, with None for UNLABELLED."""
        return np.fromiter([*self.numbers, None], object)[numbers]

    def _count(self, classes: np.ndarray) -> np.ndarray:
        self.rows += int(np.count_nonzero(classes != UNLABELLED))
        return classes

    def _text_label(self, text: str) -> Hashable | None:
        return self._known.get(text.strip(), label_from_text(text))


def _typed_label(value: Any) -> Hashable | None:
    try:
        return as_label(value)
    except ValueError:
        raise ValueError("cannot be a label, which is text, a number or a boolean") from None
