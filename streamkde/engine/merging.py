"""Merges two models: give both the same features, classes and scales, then add them up."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, NUMBERS, Array
from streamkde.engine.lineage import Lineage
from streamkde.engine.model import Model
from streamkde.schema.values import Kind
from streamkde.space import RowStore, Space


def merge(first: Model, second: Model) -> Model:
    mine, theirs = first.copy(), second.copy()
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

    space = mine.copy().space
    space.merge(theirs.space)
    for model in (mine, theirs):
        model.space.adopt_scaling(space)
        model.driver.follow_scale()
    mine.space.restore(space.arrays())
    mine.estimate.merge(theirs.estimate, mine.space)
    mine.driver.priors.weight += theirs.driver.priors.weight
    mine.driver.support.merge(theirs.driver.support)
    mine.lineage = Lineage(mine.lineage.streams + theirs.lineage.streams)
    return mine


def _check(mine: Model, theirs: Model) -> None:
    ours, others = (" ".join(repr(model.density).split()) for model in (mine, theirs))
    if ours != others or mine.prior_half_life != theirs.prior_half_life:
        what = f"{ours} and {others}" if ours != others else "two values of prior_half_life"
        raise ValueError(f"models with different settings cannot be merged: {what}")
    for name, kind in zip(mine.columns.names, mine.columns.kinds, strict=True):
        other = (
            theirs.columns.kinds[theirs.columns.index[name]]
            if name in theirs.columns.index
            else kind
        )
        if (kind is Kind.CATEGORY) != (other is Kind.CATEGORY):
            raise ValueError(
                f"feature {name!r} is a {kind} in one model and a {other} in the other"
            )
    if mine.lineage.overlaps(theirs.lineage):
        raise ValueError(
            "both models have learned the same rows, which a merge would count twice: "
            "one is a copy of the other, or part of it, or they read the same stream"
        )


def _widen(model: Model, other: Model) -> None:
    known = zip(other.columns.names, other.columns.kinds, strict=True)
    columns = [(name, kind) for name, kind in known if name not in model.columns.index]
    labels = [label for label in other.labels.names if label not in model.labels.index]
    model.columns.check_room(columns)
    model.labels.check_room(labels)
    model.grow(columns, labels)


def _renumber(model: Model, like: Model) -> None:
    """Put a model's arrays in the order of another's features and classes."""

    def axes(of: Model) -> dict[str, Sequence[Hashable]]:
        space: Space = of.space
        numeric = [of.columns.names[feature] for feature in space.number[: space.numbers]]
        return {FEATURES: of.columns.names, NUMBERS: numeric, CLASSES: of.labels.names}

    wanted = axes(like)
    for axis, names in axes(model).items():
        position = {name: index for index, name in enumerate(wanted[axis])}
        new_index: Array = np.arange(model.space.size_of(axis))
        new_index[: len(names)] = [position[name] for name in names]
        model.driver.reorder(axis, new_index)
