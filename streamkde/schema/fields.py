"""The fields that a model knows, and the way from a record to a line."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamkde.compiled import Array
from streamkde.compiled.jit import prepare
from streamkde.compiled.tree import blank
from streamkde.schema import lines, nesting, values
from streamkde.schema.cells import MISSING, MISSING_CELL, PHRASE, TEXT, kind_of_cell
from streamkde.schema.declarations import Declarations
from streamkde.schema.lines import CELLS, LOOSE_CELL, STOP, WORD_BYTES, loose_cell
from streamkde.schema.nesting import NESTED_TYPES, Element
from streamkde.schema.plain_values import PlainValues
from streamkde.schema.values import LARGEST_WHOLE, READINGS, UNCACHED, Read, Reading, Unreadable

Strangers = dict[Hashable, float]  # the cells of a record's names that have no field
NO_STRANGERS: Strangers = {}


class Transcribed(dict[Hashable, Any]):
    """A record that has been read before, with the chunks that its values no longer give."""

    chunks: list[bytes]


@functools.lru_cache(2**12, typed=True)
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
        self.chunks, self.wordless = b"", frozenset[Hashable]()
        self._plain, self._rest = blank(PlainValues), list[Hashable]()
        self._write_plain = prepare(PlainValues.write, self._plain, later=(0, 0, 0, 0.0))
        self.arrange(())

    def arrange(self, names: Iterable[Hashable]) -> None:
        """Set the fields, or take note of new declarations."""
        self.names = list(names)
        self.index = {name: field for field, name in enumerate(self.names)}
        kinds = [self.declared.kind_of(nesting.column_of(name)) for name in self.names]
        self._readings = [READINGS[None]] * CELLS + [READINGS[kind] for kind in kinds]
        self._places = {name: CELLS + field for name, field in self.index.items()}
        self._takes_numbers = [False] * CELLS + [kind in (None, "numeric") for kind in kinds]

        self.line: Array = np.zeros((1, CELLS + len(self.names)))
        self._cells: Any = self.line[0].data
        self._last: dict[Any, Any] | None = None
        self._strangers: Strangers = {}
        are_wordless = [name in self.wordless or not self.keeps_tokens for name in self.names]
        self._plain.arrange(self.line[0], self._places, kinds, are_wordless, self._rest)

    def drop_words(self, names: frozenset[Hashable]) -> None:
        """Say which fields' phrases are mere categories."""
        if names != self.wordless:
            self.wordless = names
            self.arrange(self.names)

    def write(self, x: Mapping[Any, Any], action: int, label: int, weight: float) -> Strangers:
        """Fill `line` and `chunks`. A bad value raises."""
        if type(x) is not dict:
            return self._write_mapping(x, action, label, weight)
        if self._last and _are_equal(x, self._last):  # it is usually learned right after
            self._cells[0], self._cells[1], self._cells[2] = action, label, weight
            return self._strangers
        self._write_plain(id(x), action, label, weight)
        if not self._rest:
            self._last, self.chunks = None, b""
            return NO_STRANGERS
        return self._write_rest(x, [(name, x[name]) for name in self._rest], [])

    def _write_mapping(self, x: Any, action: int, label: int, weight: float) -> Strangers:
        if not hasattr(x, "items"):
            raise TypeError(f"x must be a dict of features, not a {type(x).__name__}")
        if type(x) is not Transcribed:
            return self.write(dict(x.items()), action, label, weight)
        self._write_plain(id(NO_STRANGERS), action, label, weight)
        return self._write_rest({}, x.items(), list(x.chunks))

    def _write_rest(
        self, x: dict[Any, Any], items: Iterable[Any], chunks: list[bytes]
    ) -> Strangers:
        self._last, self._strangers = None, {}
        if self._write_items(items, chunks, 0):
            self._last = x.copy()
        chunks.sort()
        self.chunks = b"".join(chunks)
        self._cells[STOP] = len(self.chunks) // WORD_BYTES
        return self._strangers

    def read(self, name: Hashable, value: Any) -> Reading:
        """The reading of a value that is not nested."""
        kind = self.declared.kind_of(nesting.column_of(name)) if self.declared else None
        try:
            return READINGS[kind][value] if type(value) is str else UNCACHED[kind](value)
        except Unreadable as error:
            raise named(name, error) from None

    def read_all(self, name: Hashable, column: list[Any], are_strings: bool) -> list[Reading]:
        if not are_strings:
            return [self._read_scalar(name, value) for value in column]
        try:
            return list(map(READINGS[self.declared.kind_of(name)].__getitem__, column))
        except Unreadable as error:
            raise named(name, error) from None

    def _write_items(self, items: Iterable[Any], chunks: list[bytes], depth: int) -> bool:
        """Returns whether no value was nested."""
        cells, places, takes_numbers = self._cells, self._places, self._takes_numbers
        is_flat = True
        for name, value in items:
            place, kind = places.get(name, 0), type(value)
            is_number = kind is float or kind is int
            if is_number and takes_numbers[place] and -LARGEST_WHOLE < value < LARGEST_WHOLE:
                cells[place] = value
            elif kind is str and place:
                try:
                    cells[place], content = self._readings[place][value]
                except Unreadable as error:
                    raise named(name, error) from None
                if content:
                    chunks += self.chunks_of(name, cells[place], content, lines.CHARACTERS)
            elif is_number or kind is str or not isinstance(value, NESTED_TYPES):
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
            is_mere_category = name in self.wordless and kind_of_cell(cell) == PHRASE
            has_tokens = content and not is_mere_category
            return (lines.header(form, code, length) + content,) if has_tokens else ()
        loose = loose_cell(LOOSE_CELL, code, 2, cell)
        form += lines.LOOSE_CHARACTERS
        return (loose, lines.header(form, code, length) + content) if content else (loose,)


def _are_equal(x: dict[Any, Any], other: dict[Any, Any]) -> bool:
    try:
        return x == other
    except (TypeError, ValueError):  # an array, or pandas' NA
        return False


def _refuse_tokens(name: Hashable, cell: float, content: bytes, form: int) -> None:
    is_list = form == lines.ITEMS
    if content and (is_list or kind_of_cell(cell) == TEXT):
        other = "leave it out" if is_list else f"make it a category with categorical=({name!r},)"
        raise ValueError(
            f"feature {name!r} is {'a list' if is_list else 'free text'}, which this estimator "
            f"cannot use: take the default or a pool with densities.Counts(), or {other}"
        )
