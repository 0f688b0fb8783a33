"""Take the label and the weight out of JSON records, whose other values stay as they are."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamkde.files.cells import Records, Spelling
from streamkde.files.dates import Times
from streamkde.files.decoders import AsWritten, Booleans, Numbers
from streamkde.files.fields import Fields
from streamkde.files.labels import Labels
from streamkde.files.rows import objects
from streamkde.records import ISO_TIME, Role, as_category

# Keys may be new for ever. So many are accounted for, besides those that options name.
LISTED_KEYS = 1000
KINDS = {bool: Booleans.name, int: "number", float: "number", list: "list"}


class RecordDecoder:
    """Decodes one block after another. `features`, `classes` and `weights` are the latest one's."""

    def __init__(self, fields: Fields, labels: Labels, spelling: Spelling) -> None:
        self._fields = fields
        self._labels = labels
        self._spelling = spelling
        self._times = Times(spelling.date_format)

    def read(self, block: Records) -> None:
        """Decode the next block."""
        self._records = block.records
        if self._spelling.decimal or self._spelling.date_format:
            self._records = [{k: self._respell(v) for k, v in r.items()} for r in block.records]
        examples = []
        for place, record in zip(block.places, self._records, strict=True):
            try:
                examples.append(self._fields.roles.select(record))
            except ValueError as error:
                raise ValueError(f"{block.unit} {place}: {error}") from None
        features, labels, weights = zip(*examples, strict=True)
        self.features, self.weights = objects(features), np.array(weights)
        self.classes = self._labels.take(labels)
        self._count_keys()

    def written(self, name: str) -> list[Any]:
        """One key's values."""
        return [record.get(name) for record in self._records]

    def column(self, name: str) -> pa.Array:
        """The same, as text."""
        return pa.array([v if v is None else str(v) for v in self.written(name)], pa.string())

    def records(self) -> Iterator[dict[str, Any]]:
        """The records without the keys that are ignored."""
        assigned = self._fields.roles.assign
        for record, x in zip(self._records, self.features, strict=True):
            taken = assigned(tuple(name for name in record if name not in x))
            yield {k: v for k, v in record.items() if taken.get(k) is not Role.IGNORED}

    def _respell(self, value: Any) -> Any:
        """Only on the user's word, so that the model otherwise gets what Kafka would give it."""
        if not isinstance(value, str):
            return value
        if self._spelling.date_format and (iso := self._times.reformat(value)):
            return iso
        return Numbers(self._spelling.decimal).decode(value) if self._spelling.decimal else value

    def _count_keys(self) -> None:
        self.names = tuple(dict.fromkeys(itertools.chain.from_iterable(self._records)))
        fields = self._fields
        new = [name for name in self.names if name not in fields.columns]
        room = max(LISTED_KEYS - len(fields.columns), 0)
        listed = (*new[:room], *filter(fields.is_named, new[room:]))
        fields.meet((*fields.columns, *listed), index=None)
        filled = Counter(
            name
            for record in self._records
            for name, value in record.items()
            if value is not None and value == value  # NaN differs from itself.
        )
        for name in filled.keys() & fields.columns.keys():
            column = fields.columns[name]
            column.values += filled[name]
            if column.stored_as == "empty":
                column.stored_as = _kind_of(name, self._records)


def _kind_of(name: str, records: list[Mapping[str, Any]]) -> str:
    values = (record.get(name) for record in records)
    value = next((value for value in values if as_category(value) is not None), None)
    if isinstance(value, str):
        return Times.name if ISO_TIME.fullmatch(value) else AsWritten.name
    return KINDS.get(type(value), "empty")
