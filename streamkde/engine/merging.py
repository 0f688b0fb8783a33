"""Merges models: give them the same features, classes and scales, then add them up."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import numpy as np

from streamkde.engine import explain
from streamkde.engine.lineage import Lineage
from streamkde.engine.model import Model
from streamkde.schema import limits
from streamkde.space import RowStore


def merge(first: Model, others: Iterable[Model]) -> Model:
    return functools.reduce(_merge_two, map(Model.copy, others), first.copy())


def _merge_two(mine: Model, theirs: Model) -> Model:
    """Both are used up."""
    _check(mine, theirs)
    if not theirs.space.rows or not mine.space.rows:
        return mine if mine.space.rows else theirs
    _widen(mine, theirs)
    _widen(theirs, mine)
    _renumber(theirs, like=mine)
    for model, other in ((mine, theirs), (theirs, mine)):
        for _, state in model.driver.walk():
            if isinstance(state, RowStore):  # both streams end at the same row
                state.serial += other.space.rows

    mine.record.merge(theirs.record)
    space = mine.copy().space
    space.merge(theirs.space)
    for model in (mine, theirs):
        model.space.adopt_scaling(space)
        model.driver.follow_scale()
    mine.space.restore(space.arrays())
    mine.estimate.merge(theirs.estimate, mine.space)
    mine.driver.priors.weight += theirs.driver.priors.weight
    mine.driver.support.merge(theirs.driver.support)
    mine.driver.sets.merge(theirs.driver.sets)
    mine.lineage = Lineage(mine.lineage.streams + theirs.lineage.streams)
    mine.follow_layout()
    mine.upkeep()
    return mine


def _check(mine: Model, theirs: Model) -> None:
    ours, others = (" ".join(repr(model.density).split()) for model in (mine, theirs))
    if ours != others or mine.prior_half_life != theirs.prior_half_life:
        what = f"{ours} and {others}" if ours != others else "two values of prior_half_life"
        raise ValueError(f"models with different settings cannot be merged: {what}")
    kinds = explain.kinds(theirs)
    for name, kind in explain.kinds(mine).items():
        if {kind, other := kinds.get(name, kind)} == {"number", "category"}:
            raise ValueError(
                f"feature {name!r} is a {kind} in one model and a {other} in the other"
            )
    if mine.lineage.overlaps(theirs.lineage):
        raise ValueError(
            "both models have learned the same rows, which a merge would count twice: "
            "one is a copy of the other, or part of it, or they read the same stream"
        )


def _columns(model: Model) -> list[tuple[object, int]]:
    return [(model.fields.names[field], aspect) for field, aspect in model.space.columns()]


def _widen(model: Model, other: Model) -> None:
    """Add the fields, features, classes and declarations that only the other model has."""
    names = [name for name in other.fields.names if name not in model.fields.index]
    labels = [label for label in other.labels.live if label not in model.labels.index]
    if len(model.fields.names) + len(names) > limits.MAX_FEATURES:
        raise ValueError(f"together the models pass the limit of {limits.MAX_FEATURES} features")
    model.labels.check_room(labels)
    declared, theirs = model.fields.declared, other.fields.declared
    declared.exact, declared.folded = theirs.exact | declared.exact, theirs.folded | declared.folded
    known, index = set(_columns(model)), {n: i for i, n in enumerate([*model.fields.names, *names])}
    columns = [
        (index[name], aspect) for name, aspect in _columns(other) if (name, aspect) not in known
    ]
    model.layout.add(names, columns, labels)


def _renumber(model: Model, like: Model) -> None:
    """Put a model's arrays in the order of another's fields, features and classes."""
    feature_of = {column: feature for feature, column in enumerate(_columns(model))}
    model.layout.select(
        np.array([model.fields.index[name] for name in like.fields.names], int),
        np.array([feature_of[column] for column in _columns(like)], int),
        np.array([model.labels.index[label] for label in like.labels.live], int),
    )
