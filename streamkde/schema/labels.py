"""Labels and weights: what can be one, and the classes that a model knows."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from streamkde.schema import limits
from streamkde.schema.values import NUMBER_TYPES, is_missing

LARGEST_WEIGHT = 1e15


def natural_label(label: Any) -> Hashable:
    """A label as a plain Python value."""
    if is_missing(label):
        raise ValueError(f"the label is {label!r}: a row needs a label to be learned")
    try:
        hash(label)
    except TypeError:
        raise TypeError(f"the label {reprlib.repr(label)} cannot name a class") from None
    if isinstance(label, np.datetime64 | np.timedelta64) and isinstance(label.item(), int):
        label = label.astype(f"{label.dtype.kind}8[us]")  # Python has no finer unit
    return label.item() if isinstance(label, np.generic) else label


def checked_weight(weight: Any) -> float:
    if not isinstance(weight, NUMBER_TYPES) or not 0 <= float(weight) <= LARGEST_WEIGHT:
        raise ValueError(f"the weight is {weight!r}: it must be from 0 to {LARGEST_WEIGHT:.0e}")
    return float(weight)


class Labels:
    """Labels in order of first appearance."""

    def __init__(self) -> None:
        self.names: tuple[Hashable, ...] = ()
        self.index: dict[Hashable, int] = {}

    def add(self, labels: Iterable[Hashable]) -> None:
        self.names += tuple(labels)
        self.index = {label: index for index, label in enumerate(self.names)}

    def select(self, order: Sequence[int]) -> None:
        names, self.names = self.names, ()
        self.add(names[index] for index in order)

    def check_room(self, new: Sequence[Hashable]) -> None:
        if len(self.names) + len(new) > limits.MAX_CLASSES:
            label = new[limits.MAX_CLASSES - len(self.names)]
            raise ValueError(
                f"the label {label!r} would pass the limit of {limits.MAX_CLASSES} classes: "
                "is the target a number or an id rather than a class?"
            )
