"""The compiled part of `memory.py`: the shapes and places of hundreds of arrays, in one call.

In a table of words, an array is its address followed by its shape. A *plan* has a line for each
array: its first word and number of axes, the size and first value of an element, whether new lines
are left blank, whether it lasts, and for each axis an index into a list of lengths or, if that is
negative, the complement of a length.
"""

from __future__ import annotations

import numpy as np

from streamkde.compiled.bits import bytes_at, words_at
from streamkde.compiled.jit import helper, standalone
from streamkde.compiled.lowering import Array

WORD, AXES, ITEM, FILL, IS_BLANK, LASTS, LENGTHS = range(7)
MOST_AXES = 5
LARGE = 16_384  # bytes; a larger array has memory of its own, and stays there while others move


@helper
def size_in(words: Array, line: Array) -> int:
    """An array's size in bytes."""
    size = line[ITEM]
    for axis in range(line[AXES]):
        size *= words[line[WORD] + 1 + axis]
    return size


@helper
def copy_overlap(line: Array, source: Array, start: int, target: Array, to: int) -> None:
    """Copy what fits, between the arrays at word `start` of one table and word `to` of another."""
    run, axes = line[ITEM], line[AXES]
    while axes and source[start + axes] == target[to + axes]:
        run, axes = run * source[start + axes], axes - 1
    runs = 1
    for axis in range(1, axes):
        runs *= min(source[start + axis], target[to + axis])
    size = run * min(source[start + axes], target[to + axes]) if axes else run
    for index in range(runs if size else 0):
        here, there, step_here, step_there, rest = source[start], target[to], run, run, index
        for axis in range(axes - 1, 0, -1):
            step_here *= source[start + axis + 1]
            step_there *= target[to + axis + 1]
            length = min(source[start + axis], target[to + axis])
            here, there = here + rest % length * step_here, there + rest % length * step_there
            rest //= length
        old, new = bytes_at(here, size), bytes_at(there, size)
        for byte in range(size):
            new[byte] = old[byte]


@standalone
def reshape(plan: Array, lengths: Array, first: int, words: Array) -> bool:
    """Write the shapes that `lengths` give, from length `first` on, and tell whether any is new.

    An array whose shape is new gets the address 0.
    """
    any_is_new = False
    for line in plan:
        for axis in range(line[AXES]):
            source, word = line[LENGTHS + axis], line[WORD] + 1 + axis
            length = ~source if source < 0 else lengths[source - first]
            if words[word] != length:
                words[word], words[line[WORD]], any_is_new = length, 0, True
    return any_is_new


@standalone
def place(plan: Array, words: Array, start: int, step: int, gap: int, large: Array) -> int:
    """Put the small arrays one after another, and return their end. List the sizes of the large."""
    for index in range(len(plan)):
        size = size_in(words, plan[index])
        large[index] = size if size > LARGE else 0
        if size <= LARGE:
            words[plan[index, WORD]] = start
            start += -(-size // step) * step + gap if size else 0
    return start


@standalone
def move(plan: Array, old: Array, new: Array) -> None:
    """Carry each array to its new place, which holds zeros, and fill what it has gained."""
    for line in plan:
        word, is_reshaped = line[WORD], False
        for axis in range(line[AXES]):
            is_reshaped |= old[word + 1 + axis] != new[word + 1 + axis]
        size = size_in(new, line)
        if is_reshaped and size and line[FILL]:
            if line[IS_BLANK]:
                size = size // new[word + 1] * min(old[word + 1], new[word + 1])
            fresh = words_at(new[word], -(-size // 8))
            for index in range(fresh.size):
                fresh[index] = line[FILL]
        if is_reshaped or old[word] != new[word]:
            copy_overlap(line, old, word, new, word)


@standalone
def differ(plan: Array, source: Array, shift: int, target: Array) -> bool:
    """Whether any named axis has another length in a table that starts `shift` words farther on."""
    for line in plan:
        for axis in range(line[AXES]):
            word = line[WORD] + 1 + axis
            if line[LENGTHS + axis] >= 0 and source[word + shift] != target[word]:
                return True
    return False


@standalone
def copy_lasting(plan: Array, source: Array, shift: int, target: Array) -> None:
    """Copy the arrays that last, from a table in which they lie `shift` words farther on."""
    for line in plan:
        if line[LASTS]:
            copy_overlap(line, source, line[WORD] + shift, target, line[WORD])


def pattern(dtype: np.dtype[np.generic], value: float) -> int:
    """A word of elements that all have one value."""
    return int(np.full(8 // dtype.itemsize, value, dtype).view(np.int64)[0])
