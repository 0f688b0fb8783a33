"""Spans of time as options take them."""

import re
from datetime import timedelta

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
PART = rf"(\d{{1,8}}(?:\.\d+)?) ?({'|'.join(SECONDS)})(?![a-z]) ?"


def read_duration(flag: str, text: str) -> timedelta:
    """The span that `text` spells. An error names `flag`.

    >>> read_duration("--delay", "1h30m").total_seconds()
    5400.0
    """
    if not re.fullmatch(f"({PART})+", text):
        raise ValueError(f"cannot read {flag} {text!r}; write a time like 90s, 15m, 2h, 7d or 4w")
    seconds = sum(float(n) * SECONDS[unit] for n, unit in re.findall(PART, text))
    if seconds >= timedelta.max.total_seconds():
        raise ValueError(f"{flag} {text!r} is too long a time")
    return timedelta(seconds=seconds)
