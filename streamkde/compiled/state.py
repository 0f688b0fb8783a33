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

Each state has a table of 64-bit words: its numbers, the address and shape of each array, and the
address of each part's table. Compiled code sees a state as a pointer to that table (lowering.py).
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from streamkde.compiled import lowering, moving, tree
from streamkde.compiled.fields import GROWING_AXES, ROWS, Block, Field, Number, Part
from streamkde.compiled.lowering import Array
from streamkde.compiled.memory import WORD_BYTES, Memory

Sizes = Mapping[str, int]
TIGHT_ROWS = 256  # up to here, memory matters more than speed


class State:
    """Numbers, arrays and parts, declared as annotated class attributes."""

    _fields: ClassVar[dict[str, Field]] = {}
    _numbers: ClassVar[list[Number]] = []
    _blocks: ClassVar[list[Block]] = []
    _axes: ClassVar[tuple[str, ...]] = ()  # those that have a name
    _parts: tuple[str, ...] = ()
    _plain_python: ClassVar[bool] = False

    unused_in_scoring: ClassVar[tuple[str, ...]] = ()  # arrays that a snapshot can do without

    _memory: Memory
    _word: int  # the first of its table
    _extent: tree.Extent
    _given: Sizes = dict.fromkeys(GROWING_AXES, 0)
    _sizes: Sizes = _given  # as it has fitted those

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
        cls._parts = tuple(name for name, field in cls._fields.items() if type(field) is Part)
        cls._axes = tuple({axis for b in cls._blocks for axis in b.axes if isinstance(axis, str)})

    def __init__(self, **values: Any) -> None:
        for name in [name for name in values if isinstance(self._fields.get(name), Part)]:
            setattr(self, name, values.pop(name))
        tree.gather(self)
        defaults = {field.name: field.default for field in self._numbers if field.default}
        for name, value in (defaults | values).items():
            setattr(self, name, value)
        self.allocate()

    @property
    def address(self) -> int:
        return self._memory.address + WORD_BYTES * self._word

    def parts(self) -> dict[str, State]:
        return {name: getattr(self, name) for name in self._parts}

    def walk(self, prefix: str = "") -> Iterator[tuple[str, State]]:
        """This state and all within it, each with the prefix of its fields' dotted names."""
        yield prefix, self
        for name in self._parts:
            yield from getattr(self, name).walk(f"{prefix}{name}.")

    # Shapes

    def size_of(self, axis: str) -> int:
        """The length of a growing axis in this state's arrays."""
        return self._sizes[axis]

    def fit(self, sizes: Sizes) -> Sizes:
        """The sizes for this state and its parts, given its owner's. It may set its own axes."""
        return sizes

    def allocate(self) -> None:
        """Give each array, here and in every part, its declared shape. Values that fit stay."""
        lengths: list[int] = []
        self._size_up(self._given, lengths)
        self._memory.reshape(self._extent.arrays, self._extent.first_length, lengths)

    def _size_up(self, given: Sizes, lengths: list[int]) -> None:
        self._given = given
        sizes = self._sizes = self.fit(given)
        for axis in self._axes:
            lengths.append(sizes[axis] if axis in sizes else getattr(self, axis))
        for name in self._parts:
            getattr(self, name)._size_up(sizes, lengths)

    def resize(self, sizes: Sizes) -> None:
        """Make room along the growing axes."""
        self._given = {**self._given, **sizes}
        self._memory.is_tight = self._given[ROWS] <= TIGHT_ROWS
        self.allocate()

    def omit(self, *names: str) -> None:
        """Keep these arrays empty, in a copy whose work does not need them."""
        first = self._extent.arrays.start
        for line, block in enumerate(self._blocks, start=first):
            if block.name in names:
                self._memory.plan[line, moving.LENGTHS :] = ~0
                self.allocate()

    def reorder(self, axis: str, order: Array) -> None:
        """Make entry i of an axis what entry `order[i]` was, here and in every part.

        The entries after those are cleared. An index of an entry that is left out becomes 0.
        """
        for field in self._blocks:
            if not field.lasting or (axis not in field.axes and axis != field.holds):
                continue
            values = getattr(self, field.name)
            if not values.size:
                continue
            if field.holds == axis:
                new_index = np.zeros(self.size_of(axis) + 1, np.int64)
                new_index[order] = np.arange(len(order))
                values = new_index[values]
            for position in (at for at, name in enumerate(field.axes) if name == axis):
                kept, values = values.take(order, position), np.full_like(values, field.fill)
                values[tuple(map(slice, kept.shape))] = kept
            setattr(self, field.name, values)
        for name in self._parts:
            getattr(self, name).reorder(axis, order)

    @contextlib.contextmanager
    def atomically(self) -> Iterator[None]:
        """Put every array and number back if a change of shape fails, as for lack of memory."""
        given = self._given
        try:
            with self._memory.atomically():
                yield
        except BaseException:
            self._size_up(given, [])
            raise

    # Values

    def copy_from(self, other: Self) -> None:
        """Become equal to a state that was built like this one, whatever its size."""
        mine, theirs, numbers = self._memory, other._memory, self._extent.numbers
        mine.words[self._word + numbers] = theirs.words[other._word + numbers]
        plan, shift = mine.plan[self._extent.arrays], other._word - self._word
        if self._given != other._given or moving.differ(plan, theirs.words, shift, mine.words):
            self._given = other._given
            self.allocate()
        moving.copy_lasting(plan, theirs.words, shift, mine.words)

    def _lasting(self) -> list[Any]:
        return [field for field in (*self._numbers, *self._blocks) if field.lasting]

    def arrays(self) -> dict[str, Array]:
        """All that lasts, by dotted name. The arrays are the state's own, not copies."""
        arrays = {
            prefix + field.name: np.asarray(getattr(state, field.name), field.dtype)
            for prefix, state in self.walk()
            for field in state._lasting()
        }
        self._memory.views = {}  # most will never be needed again
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Copy in the `arrays()` of a state that was built and resized like this one."""
        fields = [(s, f, prefix + f.name) for prefix, s in self.walk() for f in s._lasting()]
        for state, field, name in fields:
            if isinstance(field, Number):
                setattr(state, field.name, arrays[name].item())
        self.allocate()
        for state, field, name in fields:
            if isinstance(field, Block):
                mine = getattr(state, field.name)
                if mine.shape != arrays[name].shape:
                    raise ValueError(f"{name} has the shape {arrays[name].shape}")
                np.copyto(mine, arrays[name], casting="equiv")
        self._memory.views = {}

    @property
    def nbytes(self) -> int:
        """The size of all the memory that it shares, working space included."""
        memory = self._memory
        return sum(room.nbytes for room in (memory.words, memory.arena[0], *memory.own.values()))

    # For the compiler

    @functools.cached_property
    def is_compiled(self) -> bool:
        return not self._plain_python and all(getattr(self, n).is_compiled for n in self._parts)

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
        return getattr(state, field.name)._numba_type_
    return lowering.field_type(field.dtype, len(getattr(field, "axes", ())))


class Group(State):
    """Several states. Calling a method of the group calls it on each of them in turn."""

    def __init__(self, states: Mapping[str, State]) -> None:
        fields: dict[str, Field] = {name: Part() for name in states}
        for offset, (name, field) in enumerate(fields.items()):
            field.name, field.offset = name, offset
        vars(self).update(_fields=fields, _parts=tuple(fields))
        super().__init__(**states)

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)

        def call_each(*arguments: Any) -> None:
            for name in self._parts:
                getattr(getattr(self, name), method)(*arguments)

        return call_each
