"""The classes that a model knows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from streamkde.schema import limits


class Labels:
    """Labels in order of first appearance."""

    def __init__(self) -> None:
        self.names: tuple[Hashable, ...] = ()
        self.index: dict[Hashable, int] = {}

    def add(self, labels: Iterable[Hashable]) -> None:
        self.names += tuple(labels)
        self.index = {label: index for index, label in enumerate(self.names)}

    def check_room(self, new: Sequence[Hashable]) -> None:
        if len(self.names) + len(new) > limits.MAX_CLASSES:
            label = new[limits.MAX_CLASSES - len(self.names)]
            raise ValueError(
                f"the label {label!r} would pass the limit of {limits.MAX_CLASSES} classes: "
                "is the target a number or an id rather than a class?"
            )
