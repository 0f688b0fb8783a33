"""Turn a record into features, a label and a weight.

Files and Kafka share these rules. A file applies them to whole columns, and a topic to one record
at a time.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

# How spreadsheets, R, pandas and databases write "no value", in lower case. "none" is not here,
# since it is a fair name for a category.
MISSING = frozenset({"", "n/a", "#n/a", "na", "<na>", "nan", "null", "\\n", "?"})
BOOLEANS = {"true": True, "false": False}
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
# No leading zeros: "007" is a name, and not the number 7.
WHOLE_NUMBER = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2})?")


class Role(enum.Enum):
    """What a field is for."""

    FEATURE = "feature"
    CATEGORY = "category"
    NUMBER = "number"
    TEXT = "text"
    LABEL = "label"
    WEIGHT = "weight"
    IGNORED = "ignored"


class Example(NamedTuple):
    """The arguments of `learn_one`. `y` is None for a record without a label."""

    x: dict[str, Any]
    y: Hashable | None
    w: float


@dataclass(frozen=True)
class Roles:
    """Which fields are the label, the weight, of a declared kind, or of no interest.

    A name matches in any letter case, unless a field has exactly that name. If `features` are
    given, a field that has no other role must be among them. In `ignore` and `features`, the name
    of a nested object covers all its fields.

    >>> roles = Roles(target="label", ignore=("id",), categorical=("shop.zip",))
    >>> roles.select({"id": 7, "amount": 12.5, "shop": {"zip": 75001}, "Label": "ok"})
    Example(x={'amount': 12.5, 'shop.zip': 75001}, y='ok', w=1.0)
    """

    target: str | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    weight: str | None = None
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    features: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for names in ("ignore", "categorical", "numeric", "text", "features"):
            object.__setattr__(self, names, tuple(getattr(self, names)))
        if self.target is not None and self.target == self.weight:
            raise ValueError(f"{self.target!r} cannot be both the target and the weight")

    def named(self) -> list[tuple[str, Role]]:
        """Every name that was given, with its role. A later role overrides an earlier one."""
        return [
            *((name, Role.FEATURE) for name in self.features),
            *((name, Role.CATEGORY) for name in self.categorical),
            *((name, Role.NUMBER) for name in self.numeric),
            *((name, Role.TEXT) for name in self.text),
            *((name, Role.IGNORED) for name in self.ignore),
            *([(self.weight, Role.WEIGHT)] if self.weight else []),
            *([(self.target, Role.LABEL)] if self.target else []),
        ]

    def assign(self, fields: tuple[str, ...]) -> Mapping[str, Role]:
        """The role of each of `fields`, in their order."""
        assigned = dict.fromkeys(fields, Role.IGNORED if self.features else Role.FEATURE)
        for name, role in self.named():
            assigned.update(dict.fromkeys(matching(name, role, fields), role))
        return assigned

    def select(self, record: Mapping[str, Any]) -> Example:
        """Part a record's label and weight from its features, which stay as they are.

        A label or a weight that cannot be one raises ValueError.
        """
        x, y, w = dict(flatten(record)), None, 1.0
        for name, role in _exceptions(self, tuple(x)):
            if role is Role.LABEL:
                y = as_label(x.pop(name))
            elif role is Role.WEIGHT:
                w = as_weight(x.pop(name))
            elif role is Role.IGNORED:
                del x[name]
        return Example(x, y, w)

    def split(self, record: Mapping[str, Any]) -> Example:
        """The same for a classifier that has no schema: times become seconds, categories text."""
        x, y, w = self.select(record)
        categories = {name for name, role in _exceptions(self, tuple(x)) if role is Role.CATEGORY}
        for name, value in x.items():
            if name in categories:
                x[name] = as_category(value)
            elif type(value) is str:
                x[name] = as_feature(value)
        return Example(x, y, w)


@functools.lru_cache(maxsize=256)  # A stream has few sets of keys, and many records with each.
def _exceptions(roles: Roles, fields: tuple[str, ...]) -> list[tuple[str, Role]]:
    """The fields that are not plain features."""
    return [pair for pair in roles.assign(fields).items() if pair[1] is not Role.FEATURE]


def matching(name: str, role: Role, fields: tuple[str, ...]) -> list[str]:
    """The fields that a user means by `name`."""
    found = [name] if name in fields else [field for field in fields if fold(field) == fold(name)]
    if len(found) > 1:
        raise ValueError(f"{name!r} could mean {found[0]!r} or {found[1]!r}: give the exact name")
    if role in (Role.IGNORED, Role.FEATURE):
        found += [field for field in fields if fold(field).startswith(fold(name) + ".")]
    return found


def fold(name: str) -> str:
    """`name` without the differences that people overlook."""
    return name.strip().casefold()


def printable(value: object) -> str:
    """`value` with control characters spelled out, so that data cannot drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def flatten(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give the fields of nested objects dotted names."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat.update({f"{name}.{inner}": leaf for inner, leaf in flatten(value).items()})
        else:
            flat[name] = value
    return flat


def as_text(text: str) -> str | None:
    """`text` without padding, or None if it says that there is no value."""
    text = text.strip()
    return None if text.lower() in MISSING else text


def as_seconds(moment: datetime) -> float:
    """Unix time. A time without a zone counts as UTC, so that all machines agree."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def as_feature(text: str) -> str | float | None:
    """A category, or Unix time for an ISO 8601 date."""
    value = as_text(text)
    if value is None or not ISO_TIME.fullmatch(value):
        return value
    try:
        return as_seconds(datetime.fromisoformat(value))
    except ValueError:
        return value


def as_category(value: Any) -> Any:
    """A number as the text that a CSV file would hold, so that both name one category."""
    if isinstance(value, str):
        return as_text(value)
    if not isinstance(value, int | float):
        return value
    return as_text(str(value).removesuffix(".0"))


def as_label(value: Any) -> Hashable | None:
    """The class that a typed value names, or None if it is missing."""
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, float):
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    if value is None or isinstance(value, int):
        return value
    raise ValueError(f"the label {value!r} is not text, a number or a boolean")


def label_from_text(text: str) -> Hashable | None:
    """The class that a CSV cell or a command line names, in its natural type.

    >>> [label_from_text(text) for text in ("1", "1.0", "TRUE", "007", " spam ", "n/a")]
    [1, 1, True, '007', 'spam', None]
    """
    value = as_text(text)
    if value is None:
        return None
    whole = WHOLE_NUMBER.fullmatch(value)
    return int(whole[1]) if whole else BOOLEANS.get(value.lower(), value)


def as_weight(value: Any) -> float:
    """A sample weight. A missing one is 1."""
    if value is None or (isinstance(value, str) and as_text(value) is None):
        return 1.0
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if 0 <= (weight := float(value)) < math.inf:
            return weight
    raise ValueError(f"the weight {value!r} is not a finite number of zero or more")
