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
    """`names` are in order of first appearance. Those that are `live` have a place in the arrays.

    The others have been retired, and keep only their weight. At the limit, a new label takes the
    position of the one that was retired first.
    """

    def __init__(self) -> None:
        self.names: tuple[Hashable, ...] = ()
        self.retired: dict[Hashable, float] = {}  # the weight that each had; in order of retiring
        self._set_live(())

    def _set_live(self, live: Iterable[Hashable]) -> None:
        self.live = tuple(live)
        self.index = {label: index for index, label in enumerate(self.live)}
        position = {label: index for index, label in enumerate(self.names)}
        self.positions = np.array([position[label] for label in self.live], int)

    def restore(self, names: Iterable[Hashable], live: Iterable[Hashable]) -> None:
        self.names = tuple(names)
        self._set_live(live)

    def add(self, labels: Sequence[Hashable]) -> None:
        if not labels:
            return
        names = list(self.names)
        for label in (label for label in labels if label not in self.retired):
            if len(names) < limits.MAX_CLASSES:
                names.append(label)
            else:
                gone = next(old for old in self.retired if old not in self.index)
                del self.retired[gone]
                names[names.index(gone)] = label
        self.restore(names, (*self.live, *labels))

    def select(self, order: Sequence[int], weights: Sequence[float]) -> None:
        """Keep these live, in this order. `weights` are by the order so far."""
        for index in sorted(set(range(len(self.live))) - set(order)):
            label = self.live[index]
            self.retired[label] = self.retired.pop(label, 0.0) + weights[index]
        self._set_live(self.live[index] for index in order)

    def take_retired(self, other: Labels) -> None:
        """Add the weights of another's retired labels, as far as there is room for their names."""
        new = [label for label in other.retired if label not in self.names]
        self.restore((*self.names, *new)[: limits.MAX_CLASSES], self.live)
        for label in (label for label in self.names if label in other.retired):
            self.retired[label] = self.retired.get(label, 0.0) + other.retired[label]

    def check_room(self, new: Sequence[Hashable], quiet: int = 0) -> None:
        """Raise unless there is room for labels that are not live, once `quiet` ones retire."""
        room = limits.MAX_CLASSES - len(self.live) + quiet
        if len(new) > room:
            raise ValueError(
                f"the label {new[max(room, 0)]!r} would pass the limit of {limits.MAX_CLASSES} "
                "classes: is the target a number or an id rather than a class?"
            )
