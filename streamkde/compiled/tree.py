"""Lays out a state and all within it in one memory, and makes copies of the whole."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

import numpy as np

from streamkde.compiled import moving
from streamkde.compiled.fields import Block, Part
from streamkde.compiled.lowering import Array
from streamkde.compiled.memory import WORD_BYTES, Memory

if TYPE_CHECKING:
    from streamkde.compiled.state import State

Root = TypeVar("Root", bound="State")


class Extent(NamedTuple):
    """Where a state and all within it lie."""

    arrays: slice  # lines of the plan
    first_length: int  # among the lengths of all named axes
    numbers: Array  # the words of their numbers, counted from the state's first


def gather(root: State) -> None:
    """Move the parts of a new state into a memory that they share with it."""
    parts = list(root.parts().values())
    own = _plan_of(tuple(root._blocks), root._axes)
    plans, tables = [own], [np.zeros(sum(field.words for field in root._fields.values()), np.int64)]
    numbers = [np.array([field.offset for field in root._numbers], np.int64)]
    word, line, length = len(tables[0]), len(own), len(root._axes)
    held = [part._memory for part in parts]  # until their arrays have been moved
    for part, memory in zip(parts, held, strict=True):
        plan = memory.plan.copy()
        plan[:, moving.WORD] += word
        plan[:, moving.LENGTHS :] += length * (plan[:, moving.LENGTHS :] >= 0)
        plans.append(plan)
        tables.append(memory.words)
        numbers.append(part._extent.numbers + word)
        within = [state for _, state in part.walk()]
        for state in within:
            arrays, first_length, words = state._extent
            state._word += word
            arrays = slice(arrays.start + line, arrays.stop + line)
            state._extent = Extent(arrays, first_length + length, words)
        word, line = word + len(memory.words), line + len(plan)
        length += sum(len(state._axes) for state in within)
    root._word, root._extent = 0, Extent(slice(0, line), 0, np.concatenate(numbers))
    memory = Memory(np.concatenate(plans), np.concatenate(tables))
    states = [state for _, state in root.walk()]
    for state in states:
        state._memory = memory
    for word, target in _pointers(states):
        memory.words[word] = target.address
    if parts:
        memory.move_in(memory.words, memory.words.copy())


@functools.cache
def _plan_of(blocks: tuple[Block, ...], named: tuple[str, ...]) -> Array:
    plan = np.full((len(blocks), moving.LENGTHS + moving.MOST_AXES), ~0, np.int64)
    for line, block in zip(plan, blocks, strict=True):
        fill = moving.pattern(block.dtype, block.fill)
        facts = [block.offset, len(block.axes), block.dtype.itemsize, fill]
        facts += (block.is_blank, block.lasting)
        facts += (~axis if isinstance(axis, int) else named.index(axis) for axis in block.axes)
        line[: len(facts)] = facts
    return plan


def _pointers(states: list[State]) -> list[tuple[int, State]]:
    """The words that hold the address of a state."""
    return [
        (state._word + field.offset, getattr(state, name))
        for state in states
        for name, field in state._fields.items()
        if isinstance(field, Part)
    ]


class Template(Generic[Root]):
    """Makes copies of a state, thirty times as fast as it was built.

    The copies share every attribute that is not a field or another of the states.
    """

    def __init__(self, root: Root) -> None:
        root._numba_type_, root.is_compiled  # noqa: B018 (cached, so that copies inherit them)
        states = [state for _, state in root.walk()]
        index = {id(state): position for position, state in enumerate(states)}
        self.memory, self.kinds = root._memory, [type(state) for state in states]
        attributes = [
            (at, *item) for at, state in enumerate(states) for item in vars(state).items()
        ]
        index[id(self.memory)] = len(states)
        self.shared = [entry for entry in attributes if id(entry[2]) not in index]
        self.owned = [(at, name, index[id(v)]) for at, name, v in attributes if id(v) in index]
        self.pointers = np.array([word for word, _ in _pointers(states)], np.int64)
        self.targets = np.array([WORD_BYTES * s._word for _, s in _pointers(states)], np.int64)

    def copy(self) -> Root:
        memory = Memory(self.memory.plan, self.memory.words.copy())
        memory.words[self.pointers] = memory.address + self.targets
        memory.move_in(self.memory.words, memory.words.copy())
        made = [*map(object.__new__, self.kinds), memory]
        for at, name, value in self.shared:
            setattr(made[at], name, value)
        for at, name, target in self.owned:
            setattr(made[at], name, made[target])
        return made[0]  # type: ignore[return-value]


def blank(kind: type[Root]) -> Root:
    """The same as `kind()`, but faster."""
    return cast(Root, _template_of(kind).copy())  # type: ignore[arg-type]


@functools.cache
def _template_of(kind: type[State]) -> Template[State]:
    return Template(kind())
