"""The fields that a model knows, and the way from a record to a line."""

from __future__ import annotations

import operator
import struct
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamkde.compiled import Array
from streamkde.schema import lines, nesting, values
from streamkde.schema.cells import ABSENT_CELL, MISSING, MISSING_CELL, TEXT, kind_of_cell
from streamkde.schema.declarations import Declarations
from streamkde.schema.lines import CELLS, LOOSE_CELL, STOP, UNREAD, WORD_BYTES, loose_cell
from streamkde.schema.nesting import NESTED_TYPES, Element
from streamkde.schema.values import LARGEST_WHOLE, READERS, UNCACHED, Read, Reading, Unreadable

READ_ANY = READERS[None]

Strangers = dict[Hashable, float]  # the cells of a record's names that have no field
NO_STRANGERS: Strangers = {}


class Transcribed(dict[Hashable, Any]):
    """A record that has been read before, with the chunks that its values no longer give."""

    chunks: list[bytes]


def name_hash(name: Hashable) -> int:
    return values.hash_of(name if type(name) is str else f"\0{plain_name(name)}")


def plain_name(name: Hashable) -> Hashable:
    return name.item() if isinstance(name, np.generic) else name


def named(name: Hashable, error: Unreadable) -> ValueError:
    return ValueError(f"feature {nesting.column_of(name)!r} {error}")


class Fields:
    """Names in the order of their places in a line. `line` and `chunks` hold the last record.

    Without `keeps_tokens`, no estimator could use words, items or names that have no field.
    """

    def __init__(self, declared: Declarations, keeps_tokens: bool) -> None:
        self.declared, self.keeps_tokens = declared, keeps_tokens
        self.chunks = b""
        self.arrange(())

    def arrange(self, names: Iterable[Hashable]) -> None:
        """Set the fields, or take note of new declarations."""
        self.names = list(names)
        self.index = {name: field for field, name in enumerate(self.names)}
        kinds = [self.declared.kind_of(nesting.column_of(name)) for name in self.names]
        self._readers = [READ_ANY] * CELLS + [READERS[kind] for kind in kinds]
        self._places = {name: CELLS + field for name, field in self.index.items()}
        self._takes_numbers = [False] * CELLS + [kind in (None, "numeric") for kind in kinds]

        self.line: Array = np.full((1, CELLS + len(self.names)), ABSENT_CELL)
        self.line[0, :CELLS] = 0
        self._cells: Any = self.line[0].data
        self._blank = self.line[0].copy().data
        self._last: dict[Any, Any] | None = None
        self._strangers: Strangers = {}
        self.expect_numbers(False)

    def expect_numbers(self, is_expected: bool) -> None:
        """Say whether records are likely to be all numbers, which can be written in one call."""
        is_expected = is_expected and bool(self.names) and all(self._takes_numbers[CELLS:])
        self._width = len(self.names) if is_expected else -1
        if is_expected:
            self._pack = struct.Struct(f"{self.line.size}d").pack_into
            first, *others = self.names
            self._values_of = operator.itemgetter(*self.names) if others else lambda x: (x[first],)

    def write(self, x: Mapping[Any, Any], action: int, label: int, weight: float) -> Strangers:
        """Fill `line` and `chunks`. A bad value raises, but an infinite field may get through."""
        cells = self._cells
        if type(x) is dict:
            try:
                if len(x) == self._width:
                    self._pack(cells, 0, action | UNREAD, label, weight, 0, 0, *self._values_of(x))
                    self._last, self.chunks = None, b""
                    return NO_STRANGERS
                if x == self._last:  # a record is usually learned right after its prediction
                    cells[0], cells[1], cells[2] = action, label, weight
                    return self._strangers
            except (KeyError, TypeError, ValueError, OverflowError, struct.error):
                pass
        elif not hasattr(x, "items"):
            raise TypeError(f"x must be a dict of features, not a {type(x).__name__}")
        cells[:] = self._blank
        cells[0], cells[1], cells[2] = action, label, weight
        chunks: list[bytes] = list(x.chunks) if type(x) is Transcribed else []
        self._last, self._strangers = None, {}
        if self._write_items(x.items(), chunks, 0) and type(x) is not Transcribed:
            self._last = dict(x)
        self.chunks = b"".join(sorted(chunks)) if chunks else b""
        cells[STOP] = len(self.chunks) // WORD_BYTES
        return self._strangers

    def check_finite(self) -> None:
        for field in np.flatnonzero(np.isinf(self.line[0, CELLS:])):
            self.read(self.names[field], self.line[0, CELLS + field])

    def read(self, name: Hashable, value: Any) -> Reading:
        """The reading of a value that is not nested."""
        kind = self.declared.kind_of(nesting.column_of(name)) if self.declared else None
        try:
            return (READERS if type(value) is str else UNCACHED)[kind](value)
        except Unreadable as error:
            raise named(name, error) from None

    def read_all(self, name: Hashable, column: list[Any], are_strings: bool) -> list[Reading]:
        if not are_strings:
            return [self._read_scalar(name, value) for value in column]
        try:
            return list(map(READERS[self.declared.kind_of(name)], column))
        except Unreadable as error:
            raise named(name, error) from None

    def _write_items(self, items: Iterable[Any], chunks: list[bytes], depth: int) -> bool:
        """Returns whether no value was nested."""
        cells, places, takes_numbers = self._cells, self._places, self._takes_numbers
        is_flat = True
        for name, value in items:
            place, kind = places.get(name, 0), type(value)
            if takes_numbers[place] and (
                kind is float or (kind is int and -LARGEST_WHOLE < value < LARGEST_WHOLE)
            ):
                cells[place] = value
            elif kind is str and place:
                try:
                    cells[place], content = self._readers[place](value)
                except Unreadable as error:
                    raise named(name, error) from None
                if content:
                    chunks += self.chunks_of(name, cells[place], content, lines.CHARACTERS)
            elif kind is int or kind is float or kind is str or not isinstance(value, NESTED_TYPES):
                self._put(name, self._read_scalar(name, value), lines.CHARACTERS, chunks)
            else:
                self._write_nested(name, value, chunks, depth + 1)
                is_flat = False
        return is_flat

    def _read_scalar(self, name: Hashable, value: Any) -> Reading:
        if value is None:
            return MISSING_CELL, b""
        if type(value) is Read:
            return value.cell, value.content
        if (
            type(value) in (int, float)
            and -LARGEST_WHOLE < value < LARGEST_WHOLE
            and not self.declared
        ):
            return value, b""
        return self.read(name, value)

    def _write_nested(self, name: Hashable, value: Any, chunks: list[bytes], depth: int) -> None:
        try:
            nesting.check_depth(depth)
            if isinstance(value, Mapping):
                self._write_items(nesting.members(name, value), chunks, depth)
                return
            items, kind = nesting.as_list(value), self.declared.kind_of(name)
            if kind == "numeric" or (kind is None and nesting.is_vector(value, items)):
                elements = ((Element(name, index), item) for index, item in enumerate(items))
                self._write_items(elements, chunks, depth)
                if kind or not (self.keeps_tokens and nesting.may_be_ids(items)):
                    return
            if kind == "text":
                text = " ".join(str(item) for item in items if not values.is_missing(item))
                self._put(name, self.read(name, text), lines.CHARACTERS, chunks)
            else:
                self._put(name, nesting.read_items(items), lines.ITEMS, chunks)
        except Unreadable as error:
            raise named(name, error) from None

    def _put(self, name: Hashable, reading: Reading, form: int, chunks: list[bytes]) -> None:
        cell, content = reading
        if place := self._places.get(name):
            self._cells[place] = cell
        elif kind_of_cell(cell) == MISSING:
            return
        else:
            self._strangers[name] = cell
        chunks += self.chunks_of(name, cell, content, form)

    def chunks_of(self, name: Hashable, cell: float, content: bytes, form: int) -> Sequence[bytes]:
        """What a value that is present needs besides its place in a line."""
        if not self.keeps_tokens:
            _refuse_tokens(name, cell, content, form)
            return ()
        code, length = name_hash(name), len(content) // WORD_BYTES
        if name in self._places:
            return (lines.header(form, code, length) + content,) if content else ()
        loose = loose_cell(LOOSE_CELL, code, 2, cell)
        form += lines.LOOSE_CHARACTERS
        return (loose, lines.header(form, code, length) + content) if content else (loose,)


def _refuse_tokens(name: Hashable, cell: float, content: bytes, form: int) -> None:
    is_list = form == lines.ITEMS
    if content and (is_list or kind_of_cell(cell) == TEXT):
        other = "leave it out" if is_list else f"make it a category with categorical=({name!r},)"
        raise ValueError(
            f"feature {name!r} is {'a list' if is_list else 'free text'}, which this estimator "
            f"cannot use: take the default or a pool with densities.Counts(), or {other}"
        )
