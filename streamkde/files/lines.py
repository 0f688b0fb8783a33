"""Text as numbered lines."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import IO

# Far beyond any real row. It bounds the memory spent on a file that is not made of lines.
MAX_LINE = 1 << 24


class Lines:
    """A stream's text, in blocks of whole lines or line by line, with any line ends made \\n."""

    def __init__(self, stream: IO[bytes], encoding: str | None) -> None:
        try:
            # Undecodable bytes are kept as surrogates, so that the message can name their line.
            self._text = io.TextIOWrapper(stream, encoding or "utf-8-sig", "surrogateescape")
        except LookupError:
            raise ValueError(f"--encoding {encoding!r} is not the name of an encoding") from None
        self._encoding = encoding or "UTF-8"
        self._returned = ""
        self.count = 0  # Lines handed out so far.

    def block(self, size: int) -> bytes:
        """About `size` characters of whole lines, in UTF-8. Empty at the end."""
        text, self._returned = self._returned, ""
        text += self._text.read(size)
        if not text.endswith("\n"):
            text += self._rest_of_line(text)
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            line = self.count + text.count("\n", 0, error.start) + 1
            raise ValueError(
                f"line {line} is not {self._encoding} text; "
                "name its encoding, such as --encoding cp1252 or --encoding utf-16"
            ) from None
        self.count += data.count(b"\n")
        return data

    def peek(self, size: int) -> list[str]:
        """The lines of the next block, which stay to be read."""
        count = self.count
        self._returned = self.block(size).decode()
        self.count = count
        return split_lines(self._returned)

    def skip(self, lines: int) -> None:
        """Pass over lines that `peek` has shown."""
        self._returned = self._returned.split("\n", lines)[-1]
        self.count += lines

    def __iter__(self) -> Iterator[str]:
        while line := self.block(0):
            yield line.decode()

    def _rest_of_line(self, before: str) -> str:
        rest = self._text.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            line = self.count + before.count("\n") + 1
            raise ValueError(f"line {line} is longer than the limit of {MAX_LINE:,} characters")
        return rest + "\n" if (before or rest) and not rest.endswith("\n") else rest


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, this leaves form feeds and the like inside their lines."""
    return io.StringIO(text).readlines()
