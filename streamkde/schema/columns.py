"""The features that a model knows, and the way from a dict to a line of floats."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streamkde.engine.driver import VALUES
from streamkde.schema import limits, values
from streamkde.schema.values import Kind

Column = tuple[Hashable, Kind]
NONE_NEW: list[Column] = []


def canonical(column: Column) -> str:
    """The order of features that arrive together, whatever the order of a dict's keys."""
    return repr(column[0])


def plain_name(name: Hashable) -> Hashable:
    return name.item() if isinstance(name, np.generic) else name


class Columns:
    """Features in order of first appearance. `line` is a batch of one: the row last written."""

    def __init__(self, categorical: Collection[Hashable]) -> None:
        self.categorical = frozenset(categorical)
        self.names: list[Hashable] = []
        self.kinds: list[Kind] = []
        self.index: dict[Hashable, int] = {}
        self.add(())

    def add(self, columns: Iterable[Column]) -> None:
        for name, kind in columns:
            self.index[name] = len(self.names)
            self.names.append(name)
            self.kinds.append(kind)
        self.line = np.full((1, VALUES + len(self.names)), math.nan)
        self._cells: Any = self.line[0].data
        self._blank = self.line[0].copy().data
        self._pack = struct.Struct(f"{self.line.size}d").pack_into
        self._width = len(self.names) if self.names and Kind.TIME not in self.kinds else -1
        self._values_of = self._reader()

    def _reader(self) -> Callable[[Any], Iterable[Any]]:
        """A function, in C as far as can be, from a dict with every feature to its values."""
        names = tuple(self.names)
        get = operator.itemgetter(*names) if len(names) > 1 else lambda x: (x[names[0]],)
        if Kind.CATEGORY not in self.kinds:
            return get
        steps = [values.code_of if kind is Kind.CATEGORY else operator.pos for kind in self.kinds]
        return lambda x: map(operator.call, steps, get(x))

    def write(self, x: Mapping[Any, Any], action: int, label: int, weight: float) -> list[Column]:
        """Fill `line`, and return the features of `x` that are new. Infinities may get through."""
        if type(x) is dict and len(x) == self._width:
            try:
                self._pack(self._cells, 0, action, label, weight, *self._values_of(x))
                return NONE_NEW
            except (KeyError, TypeError, ValueError, struct.error):
                pass
        return self.write_with_care(x, action, label, weight)

    def write_with_care(
        self, x: Mapping[Any, Any], action: int, label: int, weight: float
    ) -> list[Column]:
        """The same for any mapping, with an error for any bad value."""
        if not hasattr(x, "items"):
            raise TypeError(f"x must be a dict of features, not a {type(x).__name__}")
        cells, kinds, index = self._cells, self.kinds, self.index
        cells[:] = self._blank
        cells[0], cells[1], cells[2] = action, label, weight
        new = []
        for name, value in x.items():
            feature = index.get(name)
            if value is None:
                continue
            if feature is None:
                if not values.is_missing(value):
                    new.append((plain_name(name), self.kind_for(name, value)))
            elif kinds[feature] is Kind.CATEGORY and type(value) is str:
                cells[VALUES + feature] = values.code_of(value)
            elif (
                kinds[feature] is Kind.NUMBER and type(value) in (float, int) and abs(value) < 1e300
            ):
                cells[VALUES + feature] = value
            else:
                cells[VALUES + feature] = values.encode(name, value, kinds[feature])
        return sorted(new, key=canonical) if new else new

    def kind_for(self, name: Hashable, value: Any) -> Kind:
        """The kind that a new feature takes from its first value."""
        kind = values.kind_of(name, value)
        return Kind.CATEGORY if name in self.categorical else kind

    def check_room(self, new: list[Column]) -> None:
        if len(self.names) + len(new) > limits.MAX_FEATURES:
            name = new[limits.MAX_FEATURES - len(self.names)][0]
            raise ValueError(
                f"feature {name!r} would pass the limit of {limits.MAX_FEATURES} features: "
                "select fewer, or hash them (river's preprocessing.FeatureHasher)"
            )
