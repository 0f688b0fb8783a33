"""States: objects of named numbers and arrays that Python and compiled code both work on.

A state is declared like a dataclass. Its fields are all that lasts, so growing, copying, saving
and measuring a model are written once, here.

>>> class Tally(State):
...     rows: int = 0
...     weight: Array = array(np.float64, CLASSES)
>>> tally = Tally()
>>> tally.resize({CLASSES: 2})
>>> tally.arrays()
{'rows': array(0), 'weight': array([0., 0.])}

Each state keeps a table of 64-bit words: its numbers, the address and shape of each array, and the
address of each part's table. Compiled code sees a state as a pointer to that table (lowering.py).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamkde.compiled import lowering

Array = NDArray[Any]

# The axes that grow with the stream. Any other axis is a number, or the name of an int field.
FEATURES = "feature_room"
NUMBERS = "number_room"  # the numeric features alone
LEVELS = "level_room"  # entries in a table of category values
CLASSES = "class_room"

CACHE_LINE = 64  # bytes
MARGIN = 512  # bytes: more than a vectorised loop handles in one turn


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
        if self.lasting:
            self.adopt(state, _apart(value.shape, self.dtype))[...] = value
        else:
            self.adopt(state, np.ascontiguousarray(value, self.dtype))

    def adopt(self, state: State, value: Array) -> Array:
        vars(state)[self.name] = value
        state._table[self.offset : self.offset + self.words] = (_address(value), *value.shape)
        return value


def _address(values: Array) -> int:
    return values.__array_interface__["data"][0]


def _apart(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An empty array that starts on a cache line, with no other array near it.

    LLVM falls back on a scalar loop where two arrays lie close together. That loop adds in another
    order, so results would depend on where memory happened to be allocated.
    """
    memory = np.empty(math.prod(shape) * dtype.itemsize + 2 * MARGIN + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, MARGIN + -_address(memory) % CACHE_LINE)


class Part(Field):
    def __set__(self, state: State, value: State) -> None:
        vars(state)[self.name] = value
        state._table[self.offset] = value.address


def array(dtype: DTypeLike, *axes: int | str, fill: float = 0, holds: str | None = None) -> Any:
    """Declare an array. `holds` names the axis that its values index, if they are indices."""
    return Block(dtype, axes, fill, holds)


def part() -> Any:
    """Declare a state within a state."""
    return Part()


def scratch(declared: Any) -> Any:
    """Mark a number or an array as working space, which is neither saved nor copied."""
    field = declared if isinstance(declared, Field) else Number(declared)
    field.lasting = False
    return field


class State:
    """Numbers, arrays and parts, declared as annotated class attributes."""

    _fields: ClassVar[dict[str, Field]] = {}
    _plain_python: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls._fields)
        for name in cls.__annotations__:
            declared = vars(cls).get(name)
            field = Number(declared) if isinstance(declared, int | float) else declared
            if isinstance(field, Field) and not name.startswith("_"):
                field.name, field.offset = name, sum(f.words for f in cls._fields.values())
                cls._fields[name] = field
                setattr(cls, name, field)

    def __init__(self, **values: Any) -> None:
        self._table = _apart((sum(f.words for f in self._fields.values()),), np.dtype(np.int64))
        self._sizes = dict.fromkeys((FEATURES, NUMBERS, LEVELS, CLASSES), 0)
        self.address = _address(self._table)
        defaults = {field.name: field.default for field in self._of_kind(Number)}
        for name, value in (defaults | values).items():
            setattr(self, name, value)
        self.allocate()

    def _of_kind(self, kind: type) -> list[Any]:
        return [field for field in self._fields.values() if isinstance(field, kind)]

    def parts(self) -> dict[str, State]:
        return {field.name: vars(self)[field.name] for field in self._of_kind(Part)}

    def walk(self, prefix: str = "") -> Iterator[tuple[str, State]]:
        """This state and all within it, each with the prefix of its fields' dotted names."""
        yield prefix, self
        for name, child in self.parts().items():
            yield from child.walk(f"{prefix}{name}.")

    def size_of(self, axis: int | str) -> int:
        """The length of an axis in this state's arrays."""
        if isinstance(axis, int):
            return axis
        return self._sizes[axis] if axis in self._sizes else int(getattr(self, axis))

    def allocate(self) -> None:
        """Give each array its declared shape, keeping the values that still fit."""
        for field in self._of_kind(Block):
            shape = tuple([self.size_of(axis) for axis in field.axes])
            old = vars(self).get(field.name)
            if old is None or old.shape != shape:
                new = field.adopt(self, _apart(shape, field.dtype))
                new.fill(field.fill)
                if old is not None and old.size:
                    kept = tuple([slice(length) for length in map(min, shape, old.shape)])
                    new[kept] = old[kept]

    def resize(self, sizes: Mapping[str, int]) -> None:
        """Make room along the growing axes, here and in every part."""
        for _, state in self.walk():
            state._sizes.update(sizes)
            state.allocate()

    def reorder(self, axis: str, new_index: Array) -> None:
        """Move entry i of an axis to `new_index[i]`, here and in every part."""
        old_index = np.argsort(new_index)
        for field in self._of_kind(Block):
            if not field.lasting:
                continue
            values = vars(self)[field.name]
            if field.holds == axis and len(new_index):
                values = new_index[values]
            for position, name in enumerate(field.axes):
                if name == axis and values.size:
                    values = values.take(old_index, position)
            setattr(self, field.name, values)
        for child in self.parts().values():
            child.reorder(axis, new_index)

    def _lasting(self) -> list[Any]:
        return [field for field in self._of_kind(Number) + self._of_kind(Block) if field.lasting]

    def arrays(self) -> dict[str, Array]:
        """All that lasts, by dotted name. The arrays are the state's own, not copies."""
        return {
            prefix + field.name: np.asarray(getattr(state, field.name), field.dtype)
            for prefix, state in self.walk()
            for field in state._lasting()
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Copy in the `arrays()` of a state that was built and resized like this one."""
        for prefix, state in self.walk():
            for field in state._lasting():
                if isinstance(field, Number):
                    setattr(state, field.name, arrays[prefix + field.name].item())
            state.allocate()
            for field in state._lasting():
                if isinstance(field, Block):
                    mine, theirs = vars(state)[field.name], arrays[prefix + field.name]
                    if mine.shape != theirs.shape:
                        raise ValueError(f"{prefix}{field.name} has the shape {theirs.shape}")
                    np.copyto(mine, theirs, casting="equiv")

    @property
    def nbytes(self) -> int:
        """The size of every array, working space included."""
        return sum(
            vars(state)[field.name].nbytes
            for _, state in self.walk()
            for field in state._of_kind(Block)
        )

    @functools.cached_property
    def is_compiled(self) -> bool:
        return not any(state._plain_python for _, state in self.walk())

    @functools.cached_property
    def _numba_type_(self) -> lowering.StateType:
        parts = {name: child._numba_type_ for name, child in self.parts().items()}
        layout = {
            name: (field.offset, parts.get(name) or _type_of(field))
            for name, field in self._fields.items()
        }
        return lowering.state_type(type(self), layout, is_group=isinstance(self, Group))


def _type_of(field: Any) -> Any:
    return lowering.field_type(field.dtype, len(getattr(field, "axes", ())))


class Group(State):
    """Several states. Calling a method of the group calls it on each of them in turn."""

    def __init__(self, states: Mapping[str, State]) -> None:
        fields: dict[str, Field] = {name: Part() for name in states}
        for offset, (name, field) in enumerate(fields.items()):
            field.name, field.offset = name, offset
        vars(self)["_fields"] = fields
        super().__init__(**states)
        self._table[:] = [state.address for state in states.values()]

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)

        def call_each(*arguments: Any) -> None:
            for state in self.parts().values():
                getattr(state, method)(*arguments)

        return call_each
