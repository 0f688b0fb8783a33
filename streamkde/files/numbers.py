"""Numbers as people write them: 1,234.5 or 1.234,5 or (12) or $3 or 40% or 12 kg."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

CURRENCY = "[$€£¥]"
# Spaces of three widths, and the Swiss apostrophe.
GROUPING = " \u00a0\u202f'\u2019"
MINUS = "-\u2212"
# The full-width digits and signs of Chinese and Japanese keyboards.
NARROW = {ord(character) + 0xFEE0: character for character in "0123456789.,+-%"}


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
# Letters before the digits make a name, such as user_12, unless they are a currency's.
AROUND_A_NUMBER = re.compile(
    r"([A-Z]{3} |[A-Z]{1,2}\$ ?|[^\w.,-]{0,3})(-?[0-9.,]+)(\D{0,12}|\D{1,12}\d)"
)
# With fewer different values, a column such as 3G, 4G, 5G does as well as a category.
LEAST_WITH_UNIT = 10


class Unit(NamedTuple):
    """What every number of a column carries."""

    before: str
    after: str

    def remove(self, text: str) -> str:
        return text.removeprefix(self.before).removesuffix(self.after)


NO_UNIT = Unit("", "")


def shared_unit(texts: Collection[str], least: int = LEAST_WITH_UNIT) -> Unit:
    """The unit or stray mark on most of `texts`, and at `least` so many, that hides their numbers.

    >>> shared_unit(["1.5 kg", "2 kg", "unknown"], least=2)
    Unit(before='', after=' kg')
    """
    matches = (AROUND_A_NUMBER.fullmatch(text) for text in texts if not read_number(text))
    units = Counter(Unit(m[1], m[3]) for m in matches if m and read_number(m[2]))
    unit, count = units.most_common(1)[0] if units else (NO_UNIT, 0)
    return unit if count >= max(least, len(texts) / 2) else NO_UNIT


def read_number(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a number.

    >>> [read_number(text) for text in ("1.234,5", "(1,234)", "twelve")]
    [{',': 1234.5}, {'.': -1234.0, ',': -1.234}, {}]
    """
    text = text if text.isascii() else text.translate(NARROW)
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
