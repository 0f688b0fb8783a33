"""Read the target column into class numbers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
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
        self._rows = 0

    def read(self, cells: pa.Array, from_text: bool) -> np.ndarray:
        """The class number of each cell, or UNLABELLED."""
        if cells.null_count == len(cells):
            return np.full(len(cells), UNLABELLED)
        labels, indices = distinct(cells, self._text_label if from_text else _typed_label)
        numbers = np.array([*map(self.number, labels), UNLABELLED])
        classes = numbers[indices.fill_null(len(labels)).to_numpy()]
        self._rows += int(np.count_nonzero(classes != UNLABELLED))
        return classes

    def look_continuous(self) -> bool:
        """Whether the labels so far are measurements rather than classes."""
        new = list(self.numbers)[len(self._known) :]
        if all(isinstance(label, int) for label in new):
            return len(new) > max(MOST_WHOLE_NUMBERS, self._rows / 2)
        return len(new) > MOST_FRACTIONS and all(read_number(str(label)) for label in new)

    def number(self, label: Hashable | None) -> int:
        """The number of `label`, which gets the next one if it is new."""
        return UNLABELLED if label is None else self.numbers.setdefault(label, len(self.numbers))

    def lookup(self, numbers: np.ndarray) -> np.ndarray:
        """The labels that have `numbers`, with None for UNLABELLED."""
        return np.fromiter([*self.numbers, None], object)[numbers]

    def _text_label(self, text: str) -> Hashable | None:
        return self._known.get(text.strip(), label_from_text(text))


def _typed_label(value: Any) -> Hashable | None:
    try:
        return as_label(value)
    except ValueError:
        raise ValueError("cannot be a label, which is text, a number or a boolean") from None
