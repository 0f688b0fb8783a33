"""States: objects of named numbers and arrays that Python and compiled code both work on.

A state is declared like a dataclass. Its fields are all that lasts, so growing, copying, saving
and measuring a model are written once, here.

>>> from streamkde.compiled import CLASSES, array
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

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from streamkde.compiled import lowering
from streamkde.compiled.fields import (
    GROWING_AXES,
    Array,
    Block,
    Field,
    Number,
    Part,
    address_of,
    apart,
    journal,
)


class State:
    """Numbers, arrays and parts, declared as annotated class attributes."""

    _fields: ClassVar[dict[str, Field]] = {}
    _numbers: ClassVar[list[Number]] = []
    _blocks: ClassVar[list[Block]] = []
    _axes: ClassVar[list[str]] = []
    _plain_python: ClassVar[bool] = False
    _omitted: frozenset[str] = frozenset()

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls._fields)
        for name in cls.__annotations__:
            declared = vars(cls).get(name)
            field = Number(declared) if isinstance(declared, int | float) else declared
            if isinstance(field, Field) and not name.startswith("_"):
                field.name, field.offset = name, sum(f.words for f in cls._fields.values())
                cls._fields[name] = field
                setattr(cls, name, field)
        cls._numbers = [field for field in cls._fields.values() if isinstance(field, Number)]
        cls._blocks = [field for field in cls._fields.values() if isinstance(field, Block)]
        cls._axes = list({axis for b in cls._blocks for axis in b.axes if isinstance(axis, str)})

    def __init__(self, **values: Any) -> None:
        self._table = apart((sum(f.words for f in self._fields.values()),), np.dtype(np.int64))
        self._sizes = dict.fromkeys(GROWING_AXES, 0)
        self.address = address_of(self._table)
        self._lengths: dict[str, int] | None = None  # of the axes, when last allocated
        self._table.fill(0)
        defaults = {field.name: field.default for field in self._numbers if field.default}
        for name, value in (defaults | values).items():
            setattr(self, name, value)
        self._parts = {n: vars(self)[n] for n, field in self._fields.items() if type(field) is Part}
        self.allocate()

    def parts(self) -> dict[str, State]:
        return self._parts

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
        lengths: dict[str, int] = {axis: self.size_of(axis) for axis in self._axes}
        if lengths == self._lengths:
            return
        self._lengths = None
        for field in self._blocks:
            shape = tuple([axis if isinstance(axis, int) else lengths[axis] for axis in field.axes])
            shape = (0,) * len(shape) if field.name in self._omitted else shape
            old = vars(self).get(field.name)
            if old is None or old.shape != shape:
                new = field.adopt(self, apart(shape, field.dtype))
                new.fill(field.fill)
                if old is not None and old.size:
                    kept = tuple([slice(length) for length in map(min, shape, old.shape)])
                    new[kept] = old[kept]
        self._lengths = lengths

    def omit(self, *names: str) -> None:
        """Keep these arrays empty, in a copy whose work does not need them."""
        self._omitted, self._lengths = frozenset(names), None
        self.allocate()

    def resize(self, sizes: Mapping[str, int]) -> None:
        """Make room along the growing axes, here and in every part."""
        self._set_sizes(sizes)
        self.allocate()
        for child in self.parts().values():
            child.resize(sizes)

    def reorder(self, axis: str, order: Array) -> None:
        """Make entry i of an axis what entry `order[i]` was, here and in every part.

        The entries after those are cleared. An index of an entry that is left out becomes 0.
        """
        for field in self._blocks:
            if not field.lasting or (axis not in field.axes and axis != field.holds):
                continue
            values = vars(self)[field.name]
            if field.holds == axis:
                new_index = np.zeros(self.size_of(axis) + 1, np.int64)
                new_index[order] = np.arange(len(order))
                values = new_index[values]
            for position in np.flatnonzero([name == axis for name in field.axes]):
                kept, values = values.take(order, position), np.full_like(values, field.fill)
                values[tuple(map(slice, kept.shape))] = kept
            setattr(self, field.name, values)
        for child in self.parts().values():
            child.reorder(axis, order)

    @contextlib.contextmanager
    def atomically(self) -> Iterator[None]:
        """Put every array and number back if a change of shape fails, as for lack of memory."""
        is_outermost = journal.undo is None
        undo = journal.undo = [] if journal.undo is None else journal.undo
        first = len(undo)
        try:
            yield
        except BaseException:
            while len(undo) > first:
                undo.pop()()
            raise
        finally:
            journal.undo = None if is_outermost else undo

    def _put_back(self, name: str, value: Any, table: Array) -> None:
        vars(self)[name], self._lengths = value, None
        self._table[:] = table

    def _set_sizes(self, sizes: Mapping[str, int]) -> None:
        if not sizes.items() <= self._sizes.items():
            journal.note(self, "_sizes", self._sizes)
            self._sizes = {**self._sizes, **sizes}

    def copy_from(self, other: Self) -> None:
        """Become equal to a state that was built like this one, whatever its size."""
        self.copy_own_fields(other)
        for name, child in self.parts().items():
            child.copy_from(vars(other)[name])

    def copy_own_fields(self, other: Self) -> None:
        journal.note(self, "_table", self._table)
        for number in self._numbers:
            self._table[number.offset] = other._table[number.offset]
        self._set_sizes(other._sizes)
        self.allocate()
        for field in self._blocks:
            if field.lasting and field.name not in self._omitted:
                vars(self)[field.name][...] = vars(other)[field.name]

    def _lasting(self) -> list[Any]:
        return [field for field in (*self._numbers, *self._blocks) if field.lasting]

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
            vars(state)[field.name].nbytes for _, state in self.walk() for field in state._blocks
        )

    @functools.cached_property
    def is_compiled(self) -> bool:
        return not any(state._plain_python for _, state in self.walk())

    @functools.cached_property
    def _numba_type_(self) -> lowering.StateType:
        fields = tuple(
            (name, field.offset, _type_of(self, field)) for name, field in self._fields.items()
        )
        return _state_type(type(self), fields)  # type: ignore[arg-type]


@functools.cache
def _state_type(cls: type, fields: tuple[tuple[str, int, Any], ...]) -> lowering.StateType:
    layout = {name: (offset, kind) for name, offset, kind in fields}
    return lowering.state_type(cls, layout, is_group=issubclass(cls, Group))


def _type_of(state: State, field: Any) -> Any:
    if isinstance(field, Part):
        return vars(state)[field.name]._numba_type_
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
