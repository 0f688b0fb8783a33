"""How far each feature moves the probabilities.

Numbers, times and categories are shuffled among recent rows. A model keeps no words or ids to
shuffle, so their part is worked out from the spread of their evidence, and its weight.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable

import numpy as np

from streamkde.compiled import Array
from streamkde.engine.model import Model
from streamkde.schema import cells, nesting
from streamkde.schema.lines import ACTION, CELLS, INSPECT, Lines
from streamkde.space import aspects

BUDGET = 20_000  # predictions, over all fields
CELL_BUDGET = 2_000_000  # the same, times their cells
FEWEST_ROWS, MOST_ROWS = 8, 256


def feature_importances(model: Model) -> dict[Hashable, float]:
    names, sample = model.fields.names, model.space.sample
    if not names:
        return {}
    count = min(sample.size, int(np.clip(BUDGET // len(names), FEWEST_ROWS, MOST_ROWS)))
    rows = _cells(model, np.random.default_rng(0).choice(sample.size, count, replace=False))
    shifts = np.zeros(len(names))
    with model.steady():
        before = _probabilities(model, rows)
        for field in _promising(model)[: max(CELL_BUDGET // (count * len(names)), 1)]:
            shuffled = rows.copy()
            shuffled[:, field] = np.roll(rows[:, field], 1)
            shifts[field] = np.abs(_probabilities(model, shuffled) - before).sum() / count
    slope = max(float(1 - (before**2).sum(axis=1).mean()), 0.05)
    shifts += np.tanh(slope * _spread_of_tokens(model))
    shares = shifts / shifts.sum() if shifts.any() else np.full(len(names), 1 / len(names))
    totals: dict[Hashable, float] = collections.defaultdict(float)
    for name, share in zip(names, shares.tolist(), strict=True):
        totals[nesting.column_of(name)] += share
    return dict(totals)


def _cells(model: Model, slots: Array) -> Array:
    """Rows of the sample, as cells that would give the same features."""
    raw, is_time = model.space.sample.raw[slots], model.record.are_times()
    rows = np.full((len(slots), len(model.fields.names)), cells.ABSENT_CELL)
    seconds: dict[int, dict[int, Array]] = collections.defaultdict(dict)
    for feature, (field, aspect) in enumerate(model.space.columns()):
        column = raw[:, feature]
        is_present, filled = ~np.isnan(column), np.nan_to_num(column)
        if aspect == aspects.CODE:
            rows[is_present, field] = cells.cells_of(cells.CATEGORY, filled)[is_present]
        elif is_time[field]:
            seconds[field][aspect] = column
        elif aspect == aspects.AMOUNT:
            rows[is_present, field] = column[is_present]
    for field, parts in seconds.items():
        days = parts.get(aspects.WEEKDAY, np.zeros(len(slots))) - aspects.THURSDAY
        moment = parts.get(aspects.AMOUNT, days * aspects.DAY + parts.get(aspects.HOUR, 0) * 3600)
        is_present = ~np.isnan(moment)
        rows[is_present, field] = cells.time_cells((1000 * moment[is_present]).astype(np.int64))
    return rows


def _promising(model: Model) -> list[int]:
    """The fields that have features: categories first, then by how far class means differ."""
    space, sample = model.space, model.space.sample
    values = np.nan_to_num(sample.warped[: space.features, : sample.size])
    values -= values.mean(axis=1, keepdims=True)
    member = sample.label[: sample.size, None] == np.arange(space.classes)
    between = ((values @ member) ** 2 / member.sum(axis=0).clip(1)).sum(axis=1)
    between[space.scaling.is_category[: space.features]] = np.inf
    return list(dict.fromkeys(space.source[np.argsort(-between, kind="stable")].tolist()))


def _probabilities(model: Model, values: Array) -> Array:
    rows = np.zeros((len(values), CELLS + values.shape[1]))
    rows[:, ACTION], rows[:, CELLS:] = INSPECT, values
    lines = Lines.of(rows, np.zeros(0, np.uint32), np.zeros((len(rows), len(model.labels.live))))
    model.driver.run(lines, 0, len(rows))
    return lines.proba


def _spread_of_tokens(model: Model) -> Array:
    """By field that is not a number, about how many nats its tokens move the log-odds."""
    spread = np.zeros(len(model.fields.names))
    if model.pool is None or model.pool.counts is None:
        return spread
    weights = np.array(list(model.pool.exponents(model.fields.names).values()))
    for fields, nats in model.pool.counts.families.spreads(weights[model.pool.panel.fixed :]):
        spread[fields] += nats / max(len(fields), 1)
    seen = model.record.seen[:, : len(spread)]
    return np.abs(spread) * (2 * seen[cells.NUMBER] < model.record.present())
