"""Records as compiled code is given them: a line of cells each, and chunks for what is not a cell.

A chunk is three 32-bit words (its form, the hash of its name, its length) and then that many more.
"""

from __future__ import annotations

import struct

import numpy as np

from streamkde.compiled import Array, State, array, scratch
from streamkde.compiled.tree import blank

# Actions, which may be added. To inspect is to answer without counting as a prediction. To measure
# is to score the values as they are, however far out.
PREDICT, LEARN, INSPECT, MEASURE = 1, 2, 4, 8
# A line's columns. Its chunks lie from START to STOP, and its fields' cells begin at CELLS.
ACTION, LABEL, WEIGHT, START, STOP, CELLS = range(6)
# The forms of a chunk. The loose ones belong to names that have no field.
# Hashes are a bag that has been filled before: its sort, and then its tokens.
CHARACTERS, ITEMS, HASHES, LOOSE_CELL, LOOSE_CHARACTERS, LOOSE_ITEMS = range(6)
HEADER = 3
WORD_BYTES = 4

header = struct.Struct("=BxxxII").pack  # sorted as bytes, chunks are in the order of their forms
loose_cell = struct.Struct("=BxxxIId").pack


class Lines(State):
    """Lines to work through, and room for their probabilities."""

    rows: Array = scratch(array(np.float64, 0, 0))
    chunks: Array = scratch(array(np.uint32, 0))
    proba: Array = scratch(array(np.float64, 0, 0))

    @staticmethod
    def of(rows: Array, chunks: Array, proba: Array) -> Lines:
        lines = blank(Lines)
        lines.rows, lines.chunks, lines.proba = rows, chunks, proba
        return lines
