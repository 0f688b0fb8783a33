"""JSON objects: one a line, or in an array, or spread over lines one after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from streamkde.files.cells import Records, gather
from streamkde.files.formats.lines import Lines
from streamkde.files.limits import MAX_LINE
from streamkde.records import flatten
from streamkde.schema.limits import DEEPEST_NESTING

# A stray first line does not hide either form, and so gets the message that fits.
LINES_OPENING = re.compile(r"""\s*+(.*+\n\s*+(?={"))?{\s*["}]""")
DOCUMENT_OPENING = re.compile(r"""\s*+([^{\s].*\n(?=\[\s*{\s*"))?(\[\s*[{\]]|{[ \t]*\n)""")
BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
BLOCK = 1 << 19
# Unlike stricter parsers, it takes the NaN that Python writes.
DECODER = json.JSONDecoder()

NumberedRecord = tuple[int, Mapping[str, Any]]


def read_json_lines(lines: Lines) -> Iterator[Records]:
    """One object a line."""
    while True:
        first_line = lines.count + 1
        if not (block := lines.block(BLOCK)):
            return
        yield from gather(_one_a_line(block, first_line, lines), _records)


def _one_a_line(block: str, first_line: int, lines: Lines) -> Iterator[NumberedRecord]:
    for number, line in enumerate(block[:-1].split("\n"), first_line):
        if not (text := line.lstrip("\ufeff").strip()):
            lines.count_blank()
            continue
        try:
            record, end = _decode(text, 0, number)
            if end < len(text):
                raise json.JSONDecodeError("Extra data", text, end)
        except json.JSONDecodeError as error:
            raise _not_json(error, number) from None
        yield number, record


def read_json_document(lines: Lines) -> Iterator[Records]:
    """Objects that need not keep to lines, a block at a time however long the array is."""
    return _Document(lines).blocks()


class _Document:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._rest = ""  # From the start of the first object that is not yet whole.
        self._line = 1  # Of that start.
        self._open_arrays = 0

    def blocks(self) -> Iterator[Records]:
        while piece := self._lines.piece(max(BLOCK, len(self._rest))):
            yield from gather(self._objects(self._rest + piece, last=False), _records)
        yield from gather(self._objects(self._rest, last=True), _records)
        if self._open_arrays:
            raise ValueError("the file is cut short: its array is never closed")

    def _objects(self, text: str, last: bool) -> Iterator[NumberedRecord]:
        start = 0
        while (start := self._pass_punctuation(text, start)) < len(text):
            try:
                record, end = _decode(text, start, self._line)
            except json.JSONDecodeError as error:
                if len(text) - error.pos > MAX_LINE or last:
                    raise _not_json(
                        error, self._line + text.count("\n", start, error.pos)
                    ) from None
                if len(text) - start > MAX_LINE:
                    raise ValueError(
                        f"line {self._line}: the record is not JSON, or is longer than the limit "
                        f"of {MAX_LINE:,} characters"
                    ) from None
                break  # The next piece may complete it.
            yield self._line, record
            self._line += text.count("\n", start, end)
            start = end
        self._rest = text[start:]

    def _pass_punctuation(self, text: str, start: int) -> int:
        between = BETWEEN_OBJECTS.match(text, start)
        assert between is not None  # It matches the empty string too.
        self._open_arrays += between[0].count("[") - between[0].count("]")
        self._line += between[0].count("\n")
        return between.end()


def _decode(text: str, start: int, line: int) -> tuple[Mapping[str, Any], int]:
    """The object at `start`, with dotted names, and where it ends."""
    try:
        record, end = DECODER.raw_decode(text, start)
        brackets = text.count("{", start, end) + text.count("[", start, end)
        too_deep = brackets > DEEPEST_NESTING and _depth(record) > DEEPEST_NESTING
    except RecursionError:
        too_deep = True
    if too_deep:
        raise ValueError(f"line {line} is nested deeper than the limit of {DEEPEST_NESTING} levels")
    if not isinstance(record, dict):
        raise ValueError(f"line {line} is not a JSON object")
    return flatten(record), end


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _not_json(error: json.JSONDecodeError, line: int) -> ValueError:
    return ValueError(f"line {line} is not JSON: {error.msg} (column {error.colno})")


def _records(numbered: list[NumberedRecord]) -> Records:
    places, records = zip(*numbered, strict=True)
    return Records(list(records), np.array(places))
