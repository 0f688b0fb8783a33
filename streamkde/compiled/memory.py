"""Where a tree of states keeps its numbers and arrays.

All its tables are stretches of one array of words, and its small arrays lie together in an *arena*.
So a model is made, resized and copied in a few calls, and a young one takes little more than its
values. Any change of shape moves the arena: never write to an array that was fetched before one.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamkde.compiled import moving
from streamkde.compiled.lowering import Array

WORD_BYTES, CACHE_LINE = 8, 64
# LLVM falls back on a scalar loop where two arrays lie closer than this, in bytes. That loop adds
# in another order, so what lies close must follow from the shapes, never from the allocator.
MARGIN = 256


def address_of(values: Array) -> int:
    if not values.size:
        return 0
    if values.flags.writeable:  # several times as fast
        return ctypes.addressof(ctypes.c_char.from_buffer(values.data))
    return values.ctypes.data


def apart(size: int) -> tuple[Array, int]:
    """So many zero bytes, and their address: on a cache line, with no other array near."""
    room = np.zeros(size + 2 * MARGIN + CACHE_LINE, np.uint8)
    start = MARGIN + -(address := address_of(room)) % CACHE_LINE
    return room[start : start + size], address + start


class Memory:
    """`plan` describes the arrays (moving.py). While it `is_tight`, they have no margins."""

    def __init__(self, plan: Array, words: Array) -> None:
        self.plan, self.words, self.address = plan, words, address_of(words)
        self.reals = words.view(np.float64)
        self.is_tight = True
        self.arena: tuple[Array, int] = words[:0], 0
        self.own: dict[int, Array] = {}  # the memory of each large array, by its first word
        self.views: dict[int, Array] = {}  # of the arrays that Python has asked for
        self.undo: list[tuple[Array, Array]] | None = None  # arrays, and what they held

    def view(self, word: int, axes: int, dtype: np.dtype[Any]) -> Array:
        address, *shape = self.words[word : word + 1 + axes].tolist()
        room, start = (self.own[word], address) if word in self.own else self.arena
        view = np.ndarray(shape, dtype, room, 0 if 0 in shape else address - start)
        self.views[word] = view
        return view

    def assign(self, view: Array, values: Array) -> None:
        if self.undo is not None:
            self.undo.append((view, view.copy()))
        view[...] = values

    def borrow(self, word: int, values: Array) -> None:
        """Use another's array as it is."""
        self.own[word] = self.views[word] = values
        self.words[word : word + 1 + values.ndim] = (address_of(values), *values.shape)

    def reshape(self, arrays: slice, first_length: int, lengths: Sequence[int]) -> None:
        """Give some arrays new shapes, keeping the values that still fit."""
        words = self.words.copy()
        if moving.reshape(self.plan[arrays], np.array(lengths, np.int64), first_length, words):
            self.move_in(self.words, words)

    def move_in(self, old: Array, new: Array) -> None:
        """Take on the table `new`, with the values of the arrays that `old` points to."""
        plan, own = self.plan, {}
        spacing = (WORD_BYTES, 0) if self.is_tight else (CACHE_LINE, MARGIN)
        large = np.empty(len(plan), np.int64)
        arena = apart(moving.place(plan, new, 0, *spacing, large))
        moving.place(plan, new, arena[1], *spacing, large)
        for index in large.nonzero()[0].tolist():
            word = plan.item(index, moving.WORD)
            if new[word] and word in self.own:
                own[word] = self.own[word]
            else:
                own[word], new[word] = apart(large.item(index))
        moving.move(plan, old, new)
        self.words[:], self.arena, self.own, self.views = new, arena, own, {}

    @contextlib.contextmanager
    def atomically(self) -> Iterator[None]:
        """If anything raises, undo every change of shape and every assignment to a field."""
        before = self.words.copy(), self.arena, self.own, self.is_tight
        outer = self.undo
        undo = self.undo = [] if outer is None else outer
        first = len(undo)
        try:
            yield
        except BaseException:
            while len(undo) > first:
                np.copyto(*undo.pop())
            self.words[:], self.arena, self.own, self.is_tight = before
            self.views = {}
            raise
        finally:
            self.undo = outer
