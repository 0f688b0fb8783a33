"""Text as numbered lines."""

from __future__ import annotations

import codecs
import io
import os
import select
import time
from collections.abc import Generator
from typing import Any

from streamkde.files.limits import MAX_BLANK_LINES, MAX_LINE

READ = 1 << 16
# Seconds for which a line of a live source waits for others to share its block.
LINGER = 0.05


class Lines:
    """A stream's text, in blocks of whole lines or line by line, with any line ends made \\n.

    From a `live` stream, a block holds the lines that have come, however few.
    """

    def __init__(self, stream: Any, encoding: str | None, live: bool = False) -> None:
        try:
            # Undecodable bytes are kept as surrogates, so that the message can name their line.
            decoder = codecs.getincrementaldecoder(encoding or "utf-8-sig")("surrogateescape")
        except LookupError:
            raise ValueError(f"--encoding {encoding!r} is not the name of an encoding") from None
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._stream = stream
        self._encoding = encoding or "UTF-8"
        self._live = live
        self._ahead = ""  # Read, and not yet handed out.
        self._ended = False
        self._blank = 0
        self.count = 0  # Lines handed out so far.

    def block(self, size: int) -> str:
        """About `size` characters of whole lines. Empty at the end."""
        self._read_ahead(size, lines=1)
        end = self._ahead.find("\n", size) + 1 or self._ahead.rfind("\n") + 1
        return self._hand_out(end)

    def piece(self, size: int) -> str:
        """Up to `size` characters, which may end inside a line."""
        self._read_ahead(size, lines=0)
        return self._hand_out(size)

    def peek(self, size: int, lines: int = 0) -> str:
        """About `size` characters, and at least `lines` lines, which stay to be read."""
        self._read_ahead(size, lines)
        return self._checked(self._ahead[: self._ahead.rfind("\n") + 1] if lines else self._ahead)

    def skip(self, lines: int) -> None:
        """Pass over lines that `peek` has shown."""
        self._ahead = self._ahead.split("\n", lines)[-1]
        self.count += lines

    def count_blank(self) -> None:
        """Count a line that held nothing, and refuse a file that is little else."""
        self._blank += 1
        if self._blank > MAX_BLANK_LINES + 10 * (self.count - self._blank):
            raise ValueError(f"there are more blank lines than the limit of {MAX_BLANK_LINES:,}")

    def one_by_one(self) -> Generator[str, None, None]:
        """The lines that follow. When it is closed, it gives back those it has read ahead."""
        while block := self.block(READ):
            unread = split_lines(block)[::-1]
            self.count -= len(unread)
            try:
                while unread:
                    self.count += 1
                    yield unread.pop()
            finally:
                self._ahead = "".join(reversed(unread)) + self._ahead

    def _hand_out(self, end: int) -> str:
        text, self._ahead = self._checked(self._ahead[:end]), self._ahead[end:]
        self.count += text.count("\n")
        return text

    def _read_ahead(self, size: int, lines: int) -> None:
        parts, length, ends = [self._ahead], len(self._ahead), self._ahead.count("\n")
        deadline = time.monotonic() + LINGER
        while not self._ended:
            if length and ends >= lines and (length >= size or not self._more_by(deadline)):
                break
            if ends < lines and length > MAX_LINE:
                line = self.count + ends + 1
                raise ValueError(f"line {line} is longer than the limit of {MAX_LINE:,} characters")
            data = self._stream.read1(READ) if self._live else self._stream.read(READ)
            self._ended = not data
            parts.append(self._decoder.decode(data, final=self._ended))
            length, ends = length + len(parts[-1]), ends + parts[-1].count("\n")
        self._ahead = "".join(parts)
        if self._ended and self._ahead and not self._ahead.endswith("\n"):
            self._ahead += "\n"

    def _more_by(self, deadline: float) -> bool:
        if not self._live:
            return True
        wait = deadline - time.monotonic()
        can_ask = os.name == "posix"  # Windows cannot, of a pipe.
        return can_ask and wait > 0 and bool(select.select([self._stream], [], [], wait)[0])

    def _checked(self, text: str) -> str:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line = self.count + text.count("\n", 0, error.start) + 1
            raise ValueError(
                f"line {line} is not {self._encoding} text; "
                "name its encoding, such as --encoding cp1252 or --encoding utf-16"
            ) from None
        return text


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, this leaves form feeds and the like inside their lines."""
    return io.StringIO(text).readlines()
