"""Checks of a whole batch, made before any of it is learned."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streamkde.compiled import Array
from streamkde.engine.model import Model
from streamkde.schema import limits, nesting
from streamkde.schema.cells import MISSING, kind_of_cell
from streamkde.schema.columns import Columns
from streamkde.schema.fields import Strangers
from streamkde.schema.labels import checked_weight, natural_label
from streamkde.schema.lines import LEARN
from streamkde.schema.tables import Table, as_list


def check_lessons(
    model: Model, y: Any, w: Any, actions: Array
) -> tuple[Array, list[Any], Array, Array]:
    """The actions, labels and weights by row, and room for the probabilities."""
    rows, learned = len(actions), np.flatnonzero(actions & LEARN)
    weights = _weights(w, rows, learned)
    given = as_list("y", y, rows) if learned.size else [None] * rows
    coming = _distinct_labels(given, learned, weights)
    model.check_room([label for label in coming if label not in model.labels.index], coming)
    classes = min(len({*model.labels.names, *coming}), limits.MAX_CLASSES)
    return (
        np.where(weights > 0, actions, actions & ~LEARN),
        given,
        weights,
        np.zeros((rows, classes)),
    )


def check_names(model: Model, table: Table, learns: bool) -> None:
    """Refuse a table that cannot be of the kind that the model has learned."""
    known = list(dict.fromkeys(map(nesting.column_of, model.fields.names)))
    if not known or table.is_records or not table.width:
        return
    numbered = [name for name in known if type(name) is int]
    if table.is_array and not numbered:
        raise ValueError(
            f"X is an array, whose columns are named 0, 1..., but the model knows features "
            f"such as {known[0]!r}: give a data frame with those names"
        )
    if table.is_array and table.width <= max(numbered):
        raise ValueError(
            f"X has {table.width} columns, but the model has learned from {max(numbered) + 1}: "
            "give them all, with NaN for what is missing"
        )
    if learns or table.is_array or not table.has_columns:
        return
    stems = {*known, *(name.split(".")[0] for name in known if isinstance(name, str))}
    if stems.isdisjoint(table.names):
        remedy = "give an array" if numbered == known else "check their names"
        raise ValueError(
            f"X has columns such as {table.names[0]!r}, and none of the model's features, such "
            f"as {known[0]!r}: {remedy}"
        )


def check_records(model: Model, records: Iterable[Mapping[Any, Any]], actions: Array) -> None:
    arrivals: list[Strangers] = []
    for x, action in zip(records, actions.tolist(), strict=True):
        if action:
            strangers = model.fields.write(x, 0, 0, 0.0)
            if action & LEARN and (not arrivals or not model.fields.keeps_tokens):
                arrivals.append(strangers)
    _check_room(model, arrivals)


def check_columns(model: Model, columns: Columns, actions: Array) -> None:
    learned, others = np.flatnonzero(actions & LEARN), columns.strangers(model.fields)
    if learned.size and others:
        rows = learned[:1] if model.fields.keeps_tokens else learned
        first_rows = rows[columns.are_present(rows, others).argmax(axis=0)]
        firsts = columns.cells[first_rows, others].tolist()
        named = zip(map(columns.names.__getitem__, others), firsts, strict=True)
        _check_room(model, [{name: cell for name, cell in named if kind_of_cell(cell) != MISSING}])


def _check_room(model: Model, arrivals: list[Strangers]) -> None:
    """Where tokens are counted, only a model's first row can bring too many names."""
    names = {name: cell for strangers in arrivals for name, cell in strangers.items()}
    model.admission.choose(names, model.fields, model.space.rows)


def _weights(w: Any, rows: int, learned: Array) -> Array:
    """One weight per row: 0 where it is not to be learned."""
    weights = np.zeros(rows)
    if np.ndim(w) == 0:
        weights[learned] = checked_weight(w)
    elif learned.size:
        given = np.array(as_list("w", w, rows), dtype=object)[learned].tolist()
        checked = {weight: checked_weight(weight) for weight in dict.fromkeys(given)}
        weights[learned] = list(map(checked.__getitem__, given))
    return weights


def _distinct_labels(given: list[Any], learned: Array, weights: Array) -> list[Hashable]:
    """Those that will be learned. A bad one raises, even if its weight is 0."""
    labels = list(map(given.__getitem__, learned.tolist()))
    try:
        natural = {label: natural_label(label) for label in dict.fromkeys(labels)}
    except TypeError:
        natural = {label: label for label in map(natural_label, labels)}  # raises, with its name
    counted = dict.fromkeys(itertools.compress(labels, (weights[learned] > 0).tolist()))
    return list(dict.fromkeys(map(natural.__getitem__, counted)))
