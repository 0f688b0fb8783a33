"""Read a source into batches of features, labels and weights."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamkde.files.batch import Batch
from streamkde.files.cells import BadCell, Cells, Spelling
from streamkde.files.columns import Column, Recogniser
from streamkde.files.kinds import Categories
from streamkde.files.labels import UNLABELLED, Labels
from streamkde.files.objects import RIVER_TARGET
from streamkde.files.source import RIVER, read_cells
from streamkde.records import Role, Roles, fold, matching

# Rows of JSON after which a field that was named, and has not come, is taken for a mistake.
PATIENCE = 100_000
SHOWN_NAMES = 12
SHOWN_CHARACTERS = 60


class Reader:
    """Reads a source once, in constant memory. Any fault raises a ValueError that names its line.

    `source` is a path, `-` for standard input, or `river:Name`. `features` and `classes` are a
    trained model's, and hold for the file too. With `only_features`, other columns are ignored.

    >>> reader = Reader("river:Bananas", limit=1)
    >>> list(reader.records())
    [{'1': 1.617466, '2': -0.919233, 'label': False}]
    >>> {name: column.describe() for name, column in reader.columns.items()}
    {'1': 'number', '2': 'number', 'label': 'label'}
    """

    def __init__(
        self,
        source: str,
        roles: Roles | None = None,
        spelling: Spelling | None = None,
        *,
        limit: int | None = None,
        features: Mapping[str, str] | None = None,
        classes: Sequence[Hashable] = (),
        only_features: bool = False,
    ) -> None:
        self.source = str(source)
        self.name = "standard input" if source == "-" else self.source
        self.roles = roles or Roles()
        if self.source.startswith(RIVER) and self.roles.target is None:
            self.roles = dataclasses.replace(self.roles, target=RIVER_TARGET)
        self.columns: dict[str, Column] = {}
        self.labels = Labels(classes)
        self.rows = 0
        self.header_line = 1
        spelling = spelling or Spelling()
        self._recogniser = Recogniser(spelling)
        self._limit = limit
        self._known = dict(features or {})
        self._only_features = only_features
        expected = [self.roles.target] if self.roles.target else list(self._known)
        self._unread = read_cells(self.source, expected, spelling.encoding)

    def __iter__(self) -> Iterator[Batch]:
        try:
            yield from map(self._batch, self._cells())
            if not self.rows:
                raise ValueError("there are no rows")
            self._check_names()
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None

    def records(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict of plain values under the source's names, without its empty cells."""
        for batch in self:
            more = {}
            for name, column in self.columns.items():
                if column.role is Role.LABEL:
                    more[name] = self.labels.lookup(batch.classes).tolist()
                elif column.role is Role.WEIGHT:
                    more[name] = batch.weights.tolist()
            yield from batch.dicts(more)

    def _cells(self) -> Iterator[Cells]:
        for cells in self._unread:
            if self._limit is not None and self.rows + len(cells.places) >= self._limit:
                yield cells.head(self._limit - self.rows)
                return
            yield cells

    def _batch(self, cells: Cells) -> Batch:
        cells = self._with_known_names(cells)
        rows = len(cells.places)
        self.rows += rows
        self.header_line = cells.header_line
        self._meet_columns(cells)
        features = {}
        classes, weights = np.full(rows, UNLABELLED), np.ones(rows)
        for name, raw in cells.columns.items():
            column = self.columns[name]
            try:
                if column.role is Role.LABEL:
                    classes = self._read_labels(name, raw, from_text=bool(cells.separator))
                elif column.role is Role.WEIGHT:
                    weights = self._read_weights(column, raw)
                elif column.role is not Role.IGNORED and self._settle(name, raw):
                    features[name] = self._read_values(column, raw)
            except BadCell as bad:
                value = repr(raw[bad.row].as_py())[:SHOWN_CHARACTERS]
                place = f"{cells.unit} {cells.places[bad.row]}, column {name!r}"
                raise ValueError(f"{place}: {value} {bad}") from None
        return Batch(features, classes, weights)

    def _with_known_names(self, cells: Cells) -> Cells:
        """Spell the names of the model's features as the model does."""
        absent = {fold(name): name for name in self._known if name not in cells.columns}
        columns = {
            name if name in self._known else absent.pop(fold(name), name): raw
            for name, raw in cells.columns.items()
        }
        return cells._replace(columns=columns)

    def _meet_columns(self, cells: Cells) -> None:
        for name, role in self.roles.assign(tuple(cells.columns)).items():
            unwanted = self._only_features and name not in self._known and role is not Role.LABEL
            self.columns.setdefault(name, Column(Role.IGNORED if unwanted else role))
        if cells.all_columns or self.rows > PATIENCE:
            self._check_names()
        unsettled = [
            raw
            for name, raw in cells.columns.items()
            if self.columns[name].role in (Role.FEATURE, Role.WEIGHT)
            and self.columns[name].kind is None
        ]
        self._recogniser.study(cells, unsettled)

    def _settle(self, name: str, raw: pa.Array) -> bool:
        """Give a feature its kind, if it has none. False while it has shown no value."""
        column = self.columns[name]
        if column.kind is None and column.role is Role.CATEGORY:
            column.kind = Categories()
        column.kind = column.kind or self._recogniser.recognise(raw, self._known.get(name))
        return column.kind is not None and raw.null_count < len(raw)

    def _read_values(self, column: Column, raw: pa.Array) -> pa.Array:
        assert column.kind is not None
        values = column.kind.read(raw)
        column.values += len(values) - values.null_count
        return values

    def _read_weights(self, column: Column, raw: pa.Array) -> np.ndarray:
        if raw.null_count == len(raw):
            return np.ones(len(raw))
        column.kind = column.kind or self._recogniser.numbers()
        weights = self._read_values(column, raw).fill_null(1).to_numpy().astype(float)
        if (weights < 0).any():
            raise BadCell(int(np.argmax(weights < 0)), "is negative, and a weight cannot be")
        return weights

    def _read_labels(self, name: str, raw: pa.Array, from_text: bool) -> np.ndarray:
        classes = self.labels.read(raw, from_text)
        self.columns[name].values += int(np.count_nonzero(classes != UNLABELLED))
        if fold(name) not in map(fold, self.roles.categorical) and self.labels.look_continuous():
            raise ValueError(
                f"the target {name!r} looks continuous, with {len(self.labels.numbers):,} "
                f"different numbers in {self.rows:,} rows, and streamkde predicts classes; cut it "
                "into a few ranges, or name it in --categorical if each number is a class"
            )
        return classes

    def _check_names(self) -> None:
        """Refuse a name that no column has, as a typing error would let the label in."""
        names = tuple(self.columns)
        for name, role in self.roles.named():
            if not matching(name, role, names):
                raise ValueError(f"no column is named {name!r}; {_suggest(name, names)}")
        if self._known and self._known.keys().isdisjoint(names):
            name = next(iter(self._known))
            raise ValueError(
                f"no column is a feature of the model, such as {name!r}; {_suggest(name, names)}"
            )


def _suggest(name: str, names: tuple[str, ...]) -> str:
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    shown = ", ".join(repr(name[:SHOWN_CHARACTERS]) for name in names[:SHOWN_NAMES])
    return f"the columns are {shown}{', ...' if len(names) > SHOWN_NAMES else ''}"
