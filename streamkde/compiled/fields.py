"""The attributes of a state: numbers, arrays and parts, each mirrored in the state's table."""

from __future__ import annotations

import ctypes
import math
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from streamkde.compiled.state import State

Array = NDArray[Any]

# The axes that grow with the stream. Any other axis is a number, or the name of an int field.
FIELDS = "field_room"  # the names in a record that have a place of their own
FEATURES = "feature_room"  # the dense columns that are taken from those
NUMBERS = "number_room"  # the numeric features alone
LEVELS = "level_room"  # entries in a table of category values
CLASSES = "class_room"
VIEWS = "view_room"  # what a pool weighs
GROWING_AXES = (FIELDS, FEATURES, NUMBERS, LEVELS, CLASSES, VIEWS)

CACHE_LINE = 64  # bytes
MARGIN = 512  # bytes: more than a vectorised loop handles in one turn


class Journal(threading.local):
    """While a change is made atomically, how to undo each of its steps."""

    undo: list[Callable[[], object]] | None = None

    def note(self, state: State, name: str, value: Any) -> None:
        """An attribute, and its words in the table, are about to change from `value`."""
        if self.undo is not None:
            table = state._table.copy()
            self.undo.append(lambda: state._put_back(name, value, table))


journal = Journal()


class Field:
    """An attribute that is mirrored in its state's table, from word `offset` on."""

    name = ""
    offset = 0
    words = 1
    lasting = True


class Number(Field):
    def __init__(self, default: float) -> None:
        self.default = default
        self.dtype = np.dtype(np.float64 if isinstance(default, float) else np.int64)

    def __get__(self, state: State | None, owner: type) -> Any:
        if state is None:
            return self
        return type(self.default)(state._table.view(self.dtype)[self.offset])

    def __set__(self, state: State, value: float) -> None:
        journal.note(state, "_table", state._table)
        state._table.view(self.dtype)[self.offset] = value


class Block(Field):
    def __init__(
        self, dtype: DTypeLike, axes: tuple[int | str, ...], fill: float, holds: str | None
    ) -> None:
        self.dtype, self.axes, self.fill, self.holds = np.dtype(dtype), axes, fill, holds
        self.words = 1 + len(axes)

    def __set__(self, state: State, value: Array) -> None:
        """A lasting array is copied in. Working space may be borrowed."""
        if value is vars(state).get(self.name):
            return
        if value.ndim != len(self.axes):
            raise ValueError(f"{self.name} has {len(self.axes)} axes, not {value.ndim}")
        state._lengths = None
        if self.lasting:
            self.adopt(state, apart(value.shape, self.dtype))[...] = value
        else:
            self.adopt(state, np.ascontiguousarray(value, self.dtype))

    def adopt(self, state: State, value: Array) -> Array:
        journal.note(state, self.name, vars(state).get(self.name))
        vars(state)[self.name] = value
        state._table[self.offset : self.offset + self.words] = (address_of(value), *value.shape)
        return value


def address_of(values: Array) -> int:
    if not values.size:
        return 0
    if values.flags.writeable:  # several times as fast
        return ctypes.addressof(ctypes.c_char.from_buffer(values.data))
    return values.ctypes.data


def apart(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An empty array that starts on a cache line, with no other array near it.

    LLVM falls back on a scalar loop where two arrays lie close together. That loop adds in another
    order, so results would depend on where memory happened to be allocated.
    """
    size = math.prod(shape) * dtype.itemsize
    if not size:
        return np.empty(shape, dtype)
    memory = np.empty(size + 2 * MARGIN + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, MARGIN + -address_of(memory) % CACHE_LINE)


class Part(Field):
    def __set__(self, state: State, value: State) -> None:
        vars(state)[self.name] = value
        state._table[self.offset] = value.address


class Link(Part):
    lasting = False


def array(dtype: DTypeLike, *axes: int | str, fill: float = 0, holds: str | None = None) -> Any:
    """Declare an array. `holds` names the axis that its values index, if they are indices."""
    return Block(dtype, axes, fill, holds)


def part() -> Any:
    """Declare a state within a state."""
    return Part()


def link() -> Any:
    """Declare a state that belongs to another, which sizes, copies and saves it."""
    return Link()


def scratch(declared: Any) -> Any:
    """Mark a number or an array as working space, which is neither saved nor copied."""
    field = declared if isinstance(declared, Field) else Number(declared)
    field.lasting = False
    return field
