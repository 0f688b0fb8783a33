"""Read a source into rows of features, labels and weights."""

from __future__ import annotations

import dataclasses
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamkde.files.cells import BadCell, Cells, Records, Spelling
from streamkde.files.clock import own_time, to_seconds
from streamkde.files.dates import Times
from streamkde.files.fields import ID, LABEL_TIME, TIME, Fields
from streamkde.files.formats import river
from streamkde.files.json_records import RecordDecoder
from streamkde.files.labels import Labels
from streamkde.files.paths import expand
from streamkde.files.rows import Rows, objects
from streamkde.files.source import read_blocks
from streamkde.files.tables import TableDecoder
from streamkde.records import Roles, fold

# Rows of JSON after which a field that was named, and has not come, is taken for a mistake.
PATIENCE = 100_000

Source = str | os.PathLike[str]
Decoded = tuple[Cells | Records, TableDecoder | RecordDecoder]


class Reader:
    """Reads a source once, in constant memory. Any fault raises a ValueError that names its line.

    Parameters
    ----------
    source
        A file, a folder or a pattern, or a list of them; `-` for standard input; or `river:Name`.
    roles
        Which columns are the label and the weight, and which are left out.
    spelling
        The encoding, decimal mark and date format, where the file leaves doubt.
    limit
        The most rows to read.
    features, classes
        A trained model's, which hold for the file too.
    only_features
        Whether to leave out a table's columns that are not among `features`.
    id, time, label_time
        The columns that name each row, and say when it happened and when its label came. Only the
        time is a feature. By default it is a column of times that the rows are in order of.

    Examples
    --------
    >>> reader = Reader("river:Bananas", limit=1)
    >>> list(reader.records())
    [{'1': 1.617466, '2': -0.919233, 'label': False}]
    >>> {name: column.describe() for name, column in reader.columns.items()}
    {'1': 'number', '2': 'number', 'label': 'label'}
    """

    def __init__(
        self,
        source: Source | Sequence[Source],
        roles: Roles | None = None,
        spelling: Spelling | None = None,
        *,
        limit: int | None = None,
        features: Mapping[str, str] | None = None,
        classes: Sequence[Hashable] = (),
        only_features: bool = False,
        id: str | None = None,
        time: str | None = None,
        label_time: str | None = None,
    ) -> None:
        sources = [str(source)] if isinstance(source, str | os.PathLike) else list(map(str, source))
        self.files = expand(sources)
        self.name = self._file = _shown(sources[0]) + f" to {sources[-1]}" * (len(sources) > 1)
        self.roles = roles or Roles()
        if sources[0].startswith(river.PREFIX) and self.roles.target is None:
            self.roles = dataclasses.replace(self.roles, target=river.TARGET)
        given = {ID: id, TIME: time, LABEL_TIME: label_time}
        self.purposes = {purpose: name for purpose, name in given.items() if name}
        self._fields = Fields(self.roles, self.purposes, features or {}, only_features)
        self.columns = self._fields.columns
        self.labels = Labels(classes)
        self.rows = 0
        self.header_line = 1
        self.passed_over: Counter[str] = Counter()  # Rows that were no data, by what they were.
        self.time = time  # Given, or found in the first rows.
        self._spelling = spelling or Spelling()
        self._limit = limit
        self._expected = [self.roles.target] if self.roles.target else [*map(str, features or ())]
        self._unit = "line"

    def __iter__(self) -> Iterator[Rows]:
        for block, decoder in self._decode(live=False):
            size, id = len(block.places), self._fields.find(ID, decoder.names)
            if self.time is None and self.rows == size:
                kinds = {name: column.describe() for name, column in self.columns.items()}
                times = (name for name in decoder.names if kinds.get(name) == Times.name)
                self.time = own_time({name: decoder.column(name) for name in times})
            time = self._fields.find(TIME, decoder.names) or self.time
            yield Rows(
                decoder.features,
                decoder.classes,
                decoder.weights,
                np.arange(self.rows - size, self.rows) + 1,
                block.places,
                objects(decoder.written(id)) if id else np.full(size, None),
                self._seconds(time, block, decoder),
                self._seconds(self._fields.find(LABEL_TIME, decoder.names), block, decoder),
            )

    def records(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict under the source's names. From a pipe, rows are given as they come.

        An empty cell is None, and a time is ISO 8601. A JSON record keeps its own keys and values.
        """
        for _, decoder in self._decode(live=True):
            yield from decoder.records()

    def fault(self, place: int, problem: object) -> ValueError:
        """An error that names the file being read, and the line or row at `place`."""
        return ValueError(f"{self._file}: {self._unit} {place}: {problem}")

    def _decode(self, live: bool) -> Iterator[Decoded]:
        tables = TableDecoder(self._fields, self.labels, self._spelling)
        records = RecordDecoder(self._fields, self.labels, self._spelling)
        try:
            for block in self._blocks(live):
                if isinstance(block, Cells):
                    self.header_line = block.header_line
                    self.passed_over.update(block.passed_over)
                    tables.read(block)
                else:
                    records.read(block)
                    if self.rows - len(block.places) <= PATIENCE < self.rows:
                        self._fields.check(tuple(self.columns))
                self._check_labels()
                yield block, tables if isinstance(block, Cells) else records
            self._file = self.name
            if not self.rows:
                raise ValueError("there are no rows")
            self._fields.check(tuple(self.columns))
        except ValueError as error:
            raise ValueError(f"{self._file}: {error}") from None

    def _blocks(self, live: bool) -> Iterator[Cells | Records]:
        for file in self.files:
            self._file = _shown(file)
            for block in read_blocks(file, self._expected, self._spelling.encoding, live):
                if self._limit is not None:
                    block = block.head(self._limit - self.rows)
                self.rows += len(block.places)
                self._unit = block.unit
                yield block
                if self.rows == self._limit:
                    return

    def _seconds(self, name: str | None, block: Cells | Records, decoder: Any) -> np.ndarray:
        if name is None or name not in decoder.names:
            return np.full(len(block.places), np.nan)
        strict = self._fields.is_named(name)  # A column that was only found may hold anything.
        try:
            return to_seconds(decoder.column(name), self._spelling.date_format, strict)
        except BadCell as bad:
            error = bad.located(block, name, decoder.written(name)[bad.row])
            raise ValueError(f"{self._file}: {error}") from None

    def _check_labels(self) -> None:
        target = self.roles.target or ""
        if fold(target) not in map(fold, self.roles.categorical) and self.labels.look_continuous():
            raise ValueError(
                f"the target {target!r} looks continuous, with {len(self.labels.numbers):,} "
                f"different numbers in {self.rows:,} rows, and streamkde predicts classes; cut it "
                "into a few ranges, or name it in --categorical if each number is a class"
            )


def _shown(source: str) -> str:
    return "standard input" if source == "-" else source
