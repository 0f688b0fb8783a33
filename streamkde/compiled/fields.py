"""The attributes of a state: numbers, arrays and parts, which lie in the state's table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from streamkde.compiled.lowering import Array

if TYPE_CHECKING:
    from streamkde.compiled.state import State

# The axes that grow with the stream. Any other axis is a number, or the name of an attribute.
ROWS = "row_room"  # more than have been learned
FIELDS = "field_room"  # the names in a record that have a place of their own
FEATURES = "feature_room"  # the dense columns that are taken from those
NUMBERS = "number_room"  # the numeric features alone
LEVELS = "level_room"  # entries in a table of category values
CLASSES = "class_room"
VIEWS = "view_room"  # what a pool weighs
GROWING_AXES = (ROWS, FIELDS, FEATURES, NUMBERS, LEVELS, CLASSES, VIEWS)


class Field:
    """An attribute that lies in its state's table, from word `offset` on."""

    name = ""
    offset = 0
    words = 1
    lasting = True


class Number(Field):
    def __init__(self, default: float) -> None:
        self.default, self.kind = default, type(default)
        self.dtype = np.dtype(np.float64 if self.kind is float else np.int64)

    def __get__(self, state: State | None, owner: type) -> Any:
        if state is None:
            return self
        table = state._memory.reals if self.kind is float else state._memory.words
        return self.kind(table.item(state._word + self.offset))

    def __set__(self, state: State, value: float) -> None:
        table = state._memory.reals if self.kind is float else state._memory.words
        table[state._word + self.offset] = value


class Block(Field):
    is_blank = False

    def __init__(
        self, dtype: DTypeLike, axes: tuple[int | str, ...], fill: float, holds: str | None
    ) -> None:
        self.dtype, self.axes, self.fill, self.holds = np.dtype(dtype), axes, fill, holds
        self.words = 1 + len(axes)

    def __get__(self, state: State | None, owner: type | None = None) -> Any:
        if state is None:
            return self
        memory, word = state._memory, state._word + self.offset
        view = memory.views.get(word)
        return memory.view(word, len(self.axes), self.dtype) if view is None else view

    def __set__(self, state: State, values: Array) -> None:
        """A lasting array is copied in. Working space is borrowed."""
        if self.lasting:
            state._memory.assign(self.__get__(state), values)
        else:
            borrowed = np.ascontiguousarray(values, self.dtype)
            state._memory.borrow(state._word + self.offset, borrowed)


class Part(Field):
    """Its word is the address of another state's table."""


class Link(Part):
    lasting = False


def array(dtype: DTypeLike, *axes: int | str, fill: float = 0, holds: str | None = None) -> Any:
    """Declare an array. `holds` names the axis that its values index, if they are indices."""
    return Block(dtype, axes, fill, holds)


def blank_lines(declared: Any) -> Any:
    """Leave an array's new lines unfilled, so that they take no memory until they are written."""
    declared.is_blank = True
    return declared


def rows_up_to(most: int) -> Any:
    """Declare an axis with an entry for each row, until it has so many."""
    return property(lambda state: min(state.size_of(ROWS), most))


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
