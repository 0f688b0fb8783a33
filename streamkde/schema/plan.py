"""Checks and encodes a whole batch before any of it is learned."""

from __future__ import annotations

import collections
import contextlib
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamkde.compiled import Array
from streamkde.engine.driver import ACTION, LABEL, LEARN, PREDICT, VALUES, WEIGHT
from streamkde.schema import values
from streamkde.schema.columns import Column, Columns, canonical, plain_name
from streamkde.schema.frames import Cells, Table, as_list
from streamkde.schema.labels import Labels
from streamkde.schema.values import Kind

PLAIN_NUMBERS = {float, int, bool, type(None)}  # NumPy converts these as `values.encode` does


@dataclass
class Arrival:
    """What a row brings that the model has no place for yet."""

    columns: list[Column] = field(default_factory=list)
    labels: list[Hashable] = field(default_factory=list)


class Plan:
    """A batch as the driver's `rows`, with the `arrivals` at which the model must grow."""

    def __init__(
        self, columns: Columns, labels: Labels, table: Table, y: Any, w: Any, actions: Array
    ) -> None:
        self.arrivals: dict[int, Arrival] = collections.defaultdict(Arrival)
        learned = np.flatnonzero(actions & LEARN)
        weights = _weights(w, table.rows, learned)
        codes = self._code_labels(labels, y, table.rows, learned, weights)
        actions = np.where(weights > 0, actions, actions & PREDICT)
        encoded = self._encode_features(columns, table, actions >= LEARN)

        new = [column for _, arrival in sorted(self.arrivals.items()) for column in arrival.columns]
        columns.check_room(new)
        names = columns.names + [name for name, _ in new]
        self.rows = np.empty((table.rows, VALUES + len(names)))
        self.rows[:, ACTION], self.rows[:, LABEL], self.rows[:, WEIGHT] = actions, codes, weights
        for position, name in enumerate(names, start=VALUES):
            self.rows[:, position] = encoded.get(name, math.nan)
        self.classes = len(labels.names) + sum(len(a.labels) for a in self.arrivals.values())

    def _code_labels(
        self, labels: Labels, y: Any, rows: int, learned: Array, weights: Array
    ) -> Array:
        codes = np.zeros(rows)
        if not learned.size:
            return codes
        given, index, new = as_list("y", y, rows), dict(labels.index), list[Hashable]()
        with contextlib.suppress(KeyError, TypeError):  # the usual case: no new or bad label
            return np.fromiter(map(index.__getitem__, given), float, rows)
        for row in learned.tolist():
            try:
                codes[row] = index[given[row]]
            except (KeyError, TypeError):
                label = values.natural_label(given[row])
                if weights[row] > 0 and label not in index:
                    new.append(label)
                    labels.check_room(new)
                    index[label] = len(index)
                    self.arrivals[row].labels.append(label)
                codes[row] = index.get(label, 0)
        return codes

    def _encode_features(
        self, columns: Columns, table: Table, is_learned: Array
    ) -> dict[Hashable, Array]:
        if table.is_array and columns.names and columns.index.keys().isdisjoint(table.names):
            raise ValueError(
                f"X is an array, whose columns are named 0, 1..., but the model knows features "
                f"such as {columns.names[0]!r}: give a data frame with those names"
            )
        encoded = {}
        for name in table.names:
            kind = columns.kinds[columns.index[name]] if name in columns.index else None
            cells = table.cells(name, exact=kind is Kind.CATEGORY or name in columns.categorical)
            if kind is None and (first := _first_learned(cells, is_learned)) is not None:
                kind = columns.kind_for(name, cells[first])
                self.arrivals[first].columns.append((plain_name(name), kind))
            encoded[name] = _encode(name, cells, kind or Kind.CATEGORY)
        for arrival in self.arrivals.values():
            arrival.columns.sort(key=canonical)
        return encoded


def _weights(w: Any, rows: int, learned: Array) -> Array:
    """One weight per row: 0 where it is not to be learned."""
    weights = np.zeros(rows)
    if np.ndim(w) == 0:
        weights[learned] = values.checked_weight(w)
    elif learned.size:
        given = np.array(as_list("w", w, rows), dtype=object)[learned].tolist()
        checked = {weight: values.checked_weight(weight) for weight in dict.fromkeys(given)}
        weights[learned] = list(map(checked.__getitem__, given))
    return weights


def _first_learned(cells: Cells, is_learned: Array) -> int | None:
    if isinstance(cells, np.ndarray):
        rows = np.flatnonzero(is_learned & ~np.isnan(cells))
        return int(rows[0]) if rows.size else None
    learned = np.flatnonzero(is_learned).tolist()
    return next((row for row in learned if not values.is_missing(cells[row])), None)


def _encode(name: Hashable, cells: Cells, kind: Kind) -> Array:
    if kind is Kind.NUMBER and isinstance(cells, list) and set(map(type, cells)) <= PLAIN_NUMBERS:
        with contextlib.suppress(OverflowError):  # an int too large for a float
            cells = np.array(cells, dtype=float)
    if isinstance(cells, np.ndarray):
        if np.count_nonzero(is_infinite := np.isinf(cells)):
            values.kind_of(name, cells[is_infinite][0])
        return cells
    if kind is Kind.CATEGORY:
        with contextlib.suppress(TypeError, ValueError):  # raised again below, with the name
            return np.fromiter(map(values.code_of, cells), float, len(cells))
    return np.array([values.encode(name, value, kind) for value in cells], dtype=float)
