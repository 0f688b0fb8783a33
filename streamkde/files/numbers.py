"""Numbers as people write them: 1,234.5 or 1.234,5 or (12) or $3 or 40%."""

from __future__ import annotations

import re
from collections.abc import Iterable

CURRENCY = "[$€£¥]"
# Spaces of three widths, and the Swiss apostrophe.
GROUPING = " \u00a0\u202f'\u2019"
MINUS = "-\u2212"


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    return re.compile(
        rf"""(?P<open>\()? (?P<sign>[{MINUS}+])? (?:{CURRENCY}\s?(?P<late_sign>-)?)?
        (?=[{mark}]?[0-9])
        (?P<whole>[0-9]* | [1-9][0-9]{{0,2}}(?:[{group}{GROUPING}][0-9]{{3}})+)
        (?:[{mark}](?P<fraction>[0-9]*))? (?P<exponent>[eE][-+]?[0-9]+)?
        (?:\s?(?:{CURRENCY}|(?P<percent>%)))? (?(open)\)|(?P<last_sign>-)?)""",
        re.VERBOSE,
    )


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_number(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a number.

    >>> [read_number(text) for text in ("1.234,5", "(1,234)", "twelve")]
    [{',': 1234.5}, {'.': -1234.0, ',': -1.234}, {}]
    """
    matches = {mark: pattern.fullmatch(text) for mark, pattern in PATTERNS.items()}
    return {mark: _value(match) for mark, match in matches.items() if match}


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that most of the telling cells use. 1,5 and 0.125 tell, and 1,234 does not."""
    votes = [mark for marks in map(read_number, texts) if len(marks) == 1 for mark in marks]
    return max(PATTERNS, key=votes.count) if votes else None


def _value(match: re.Match[str]) -> float:
    whole = re.sub(r"\D", "", match["whole"])
    value = float(f"{whole}.{match['fraction'] or 0}{match['exponent'] or ''}")
    negative = any(match.group("open", "late_sign", "last_sign")) or match["sign"] in tuple(MINUS)
    return (-value if negative else value) / (100 if match["percent"] else 1)
