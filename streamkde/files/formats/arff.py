"""ARFF, as Weka and MOA write it: dense or sparse rows, and MOA's trailing commas."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from streamkde.files.cells import Cells
from streamkde.files.formats.header import Header, TextRow
from streamkde.files.formats.lines import Lines
from streamkde.files.formats.table import NumberedRow, TextTable

OPENING = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
NEEDS_LEXER = re.compile(r"""['"%{]""")

NumberedLine = tuple[int, str]


def read_arff(lines: Lines) -> Iterator[Cells]:
    """The rows below `@data`, under the names of the attributes."""
    content = _content(lines)
    names: list[str] = []
    defaults: list[str] = []
    for number, line in content:
        keyword, *words = _words(line, number) or [""]
        if keyword.lower() == "@data" and names:
            table = TextTable(Header(TextRow(names, ",", 1, number)))
            yield from table.read(_row(line, defaults) for line in content)
        elif keyword.lower() == "@attribute" and len(words) > 1 and words[1] != "relational":
            names.append(words[0])
            # What a sparse row leaves out is 0, or the first of a set of values.
            defaults.append(words[1] if "{" in line else "0")
        elif keyword.lower() != "@relation":
            raise ValueError(f"line {number} is not an ARFF attribute with one plain value a row")


def _content(lines: Lines) -> Iterator[NumberedLine]:
    for line in map(str.strip, lines.one_by_one()):
        if not line:
            lines.count_blank()
        elif not line.startswith("%"):
            yield lines.count, line


def _row(numbered: NumberedLine, defaults: list[str]) -> NumberedRow:
    number, line = numbered
    if not line.startswith("{"):
        plain = "," in line and not NEEDS_LEXER.search(line)
        return number, line.split(",") if plain else _words(line, number)
    row, words = defaults.copy(), _words(line, number)
    try:
        for position, value in zip(words[::2], words[1::2], strict=True):
            row[int(position)] = value
    except (IndexError, ValueError):
        raise ValueError(f"line {number} is not a sparse row such as {{0 1.5, 3 yes}}") from None
    return number, row


def _words(line: str, number: int) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace, lexer.whitespace_split = " \t,{}", True
    lexer.commenters, lexer.escapedquotes = "%", lexer.quotes
    try:
        return list(lexer)
    except ValueError:
        raise ValueError(f"line {number}: a quote is opened and never closed") from None
