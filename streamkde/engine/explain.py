"""What a model can say about a row, and about itself, beyond a prediction."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamkde.engine.model import Model
from streamkde.schema import cells, nesting
from streamkde.schema.lines import INSPECT, MEASURE
from streamkde.schema.values import Read
from streamkde.space import aspects

KIND_NAMES = {
    "number": [cells.NUMBER],
    "category": [cells.CATEGORY, cells.PHRASE],
    "text": [cells.TEXT],
    "time": [cells.DATE, cells.TIME],
    "list": [cells.LIST],
}
UNKNOWN = Read(cells.UNKNOWN_CELL)
IDEOGRAPH = r"[\u3040-\uabff\uf900-\U0010ffff]"  # a word by itself
WORD = re.compile(
    rf"({IDEOGRAPH}|(?:(?!{IDEOGRAPH})[^\s!-/:-@\[-`{{-~\u2000-\u206f\u3000-\u303f])+)"
)
MOST_PARTS = 200  # words or items of one value that are looked at


class Evidence(NamedTuple):
    """How far a value, a word or an item moved the log-odds of a class, in nats."""

    feature: Hashable
    value: Any
    label: Hashable
    nats: float


def kinds(model: Model) -> dict[Hashable, str]:
    """Phrases are text if they seldom come again."""
    seen = model.record.seen[:, : model.record.fields]
    counts = np.array([seen[kinds].sum(axis=0) for kinds in KIND_NAMES.values()])
    coded = {field for field, aspect in model.space.columns() if aspect == aspects.CODE}
    if model.pool and model.pool.counts:
        coded -= model.pool.counts.families.varied_phrases()
    found = {}
    for field, name in enumerate(model.fields.names):
        kind = list(KIND_NAMES)[counts[:, field].argmax()]
        words = seen[cells.TEXT, field] + seen[cells.PHRASE, field] * (field not in coded)
        if kind == "category" and 4 * words > counts[:, field].sum():
            kind = "text"
        found[nesting.column_of(name)] = "list" if type(name) is nesting.Element else kind
    return found


def log_densities(model: Model, x: Mapping[Any, Any]) -> dict[Hashable, float]:
    if not model.labels.live:
        return {}
    model.score(x, MEASURE)
    row = model.driver.row
    return dict(zip(model.labels.live, (row.scores[0] - row.log_scale()).tolist(), strict=False))


def novelty(model: Model, x: Mapping[Any, Any]) -> float:
    if not model.labels.live:
        return 1.0
    model.score(x, MEASURE)
    return model.driver.support.novelty(model.driver.row)


def estimator_weights(model: Model) -> dict[str, float]:
    """The weights that the next prediction would get, if its row is new."""
    if model.pool is None:
        return {type(model.density).__name__: 1.0}
    return model.pool.exponents(model.fields.names)


def evidence(model: Model, x: Mapping[Any, Any]) -> list[Evidence]:
    """What the log-odds of the two likeliest classes lose when each part of a row is left out."""
    if len(model.labels.live) < 2:
        return []
    with model.steady():
        model.score(x, INSPECT)
        first, second = np.argsort(np.negative(model.proba), kind="stable")[:2].tolist()

        def lead(row: Mapping[Any, Any]) -> float:
            model.score(row, INSPECT)
            return float(model.driver.row.scores[0, first] - model.driver.row.scores[0, second])

        flat, found = dict(_flattened(x.items())), []
        whole, kind_of = lead(flat), kinds(model)
        for name, value in flat.items():
            for part, rest in _parts(model, kind_of.get(name), value):
                if nats := whole - lead({**flat, name: rest}):
                    label = model.labels.live[first if nats > 0 else second]
                    found.append(Evidence(name, part, label, abs(nats)))
    return sorted(found, key=lambda one: -one.nats)


def _flattened(items: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    for name, value in items:
        if isinstance(value, Mapping):
            yield from _flattened(nesting.members(name, value))
        else:
            yield name, value


def _parts(model: Model, kind: str | None, value: Any) -> Iterator[tuple[Any, Any]]:
    """Each word or item of a value with what is left without it, or else the value as a whole."""
    if kind == "text" and isinstance(value, str):
        pieces = WORD.split(value.casefold())  # what lies between words, and the words
        for word in list(dict.fromkeys(pieces[1::2]))[:MOST_PARTS]:
            yield word, "".join(" " if piece == word else piece for piece in pieces)
    elif isinstance(value, nesting.LIST_TYPES) and not nesting.is_vector(
        value, nesting.as_list(value)
    ):
        items = nesting.as_list(value)
        for index, item in enumerate(items[:MOST_PARTS]):
            yield item, items[:index] + items[index + 1 :]
    else:
        yield value, UNKNOWN
