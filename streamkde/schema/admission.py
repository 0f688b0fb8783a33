"""Which names get a field, and when they lose it.

A field costs time in every row. So where tokens are counted, a name that is rare stays a token,
and a stream may bring any number of names.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from streamkde.compiled import Array
from streamkde.schema import limits, nesting
from streamkde.schema.fields import Fields, Strangers, plain_name
from streamkde.schema.record import Record

ON_SIGHT = 64  # names that are admitted when first seen, besides those of the first row
POLLED_ROWS = 64  # rows before each review in which other names are counted
COMMON, RARE = 0.25, 0.05  # shares of rows, to gain a field and to lose it
QUIET_ROWS = 2048  # without a value, after which a field is retired
FEW_FIELDS = 32  # so few cost little, and all stay


@dataclass
class Admission:
    on_sight: int = ON_SIGHT  # how many are left
    polled: Counter[Hashable] = field(default_factory=Counter)

    def choose(self, strangers: Strangers, fields: Fields, rows: int) -> list[Hashable]:
        """Which of a row's new names get a field at once. Too many raise ValueError."""
        names = list(strangers)
        if fields.keeps_tokens and len(names) > self.on_sight and (rows or _is_bag(strangers)):
            kind_of = fields.declared.kind_of
            names = [n for n in names if kind_of(nesting.column_of(n))] if fields.declared else []
        names = _in_order(names)
        if len(fields.names) + len(names) > limits.MAX_FEATURES:
            name = names[limits.MAX_FEATURES - len(fields.names)]
            raise ValueError(
                f"feature {name!r} would pass the limit of {limits.MAX_FEATURES} features: "
                "select fewer, or leave out the zeros and use the default estimator"
            )
        return names

    def note(self, strangers: Strangers, admitted: int, rows: int, next_review: int) -> None:
        """Count a row that is being learned."""
        if rows:
            self.on_sight = max(self.on_sight - admitted, 0)
        if rows >= next_review - POLLED_ROWS and admitted < len(strangers):
            self.polled.update(map(plain_name, strangers))

    def promoted(self, fields: Fields, rows: int) -> list[Hashable]:
        """The names that have proved common since the last review."""
        least = COMMON * min(rows, POLLED_ROWS)
        names = [n for n, count in self.polled.items() if count >= least and n not in fields.index]
        return _in_order(names)[: limits.MAX_FEATURES - len(fields.names)]

    def retired(self, record: Record, keeps_tokens: bool) -> Array:
        """By field, whether it has gone quiet, or is rare enough to be a token."""
        count, rows = record.fields, record.rows
        is_quiet = rows - record.last_seen[:count] >= QUIET_ROWS
        is_rare = record.present() < RARE * (rows - record.born[:count])
        is_crowded = count > FEW_FIELDS or self.on_sight < FEW_FIELDS
        return (is_quiet | (is_rare & keeps_tokens)) & is_crowded


def _is_bag(strangers: Strangers) -> bool:
    """Whether a row may be one that leaves out its zeros."""
    return all(cell > 0 for cell in strangers.values())


def _in_order(names: list[Hashable]) -> list[Hashable]:
    """The order of names that arrive together, whatever the order of a dict's keys."""
    return sorted(map(plain_name, names), key=repr)
