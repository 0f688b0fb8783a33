"""A pool's members as blocks of a file, each tagged with its kind, revision and settings.

A saved member that is unchanged is copied in. Any other starts afresh, at no weight. So the default
pool can change one member at a time, and a saved model loses nothing else. A member that the
default no longer has stays in the models that were saved with it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamkde.compiled import Array
from streamkde.densities import AdaptiveParzen, Density, Pool
from streamkde.densities.shared.settings import arguments
from streamkde.engine.model import Model

Block = dict[str, Any]
NOW = "estimate.panel.members.member{}."
OF_POOL = ("estimate.snapshot.", "estimate.forecaster.", "estimate.order.")
LASTING = "estimate.forecaster.lasting.new."
FORMER_MEMBERS = {1: AdaptiveParzen(window=256)}  # of the default, by the place that each had


def block_of(member: Density) -> Block:
    return {
        "kind": type(member).__name__,
        "revision": member.revision,
        "settings": arguments(member)[1],
        "views": len(member.views()),
    }


def blocks_of(model: Model) -> list[Block]:
    members = model.estimator.flattened() if isinstance(model.estimator, Pool) else []
    return list(map(block_of, members))


def with_former_members(model: Model, saved: list[Block]) -> Model:
    """A fresh model, with room for the members that a saved default pool has."""
    if not isinstance(model.density, Pool) or model.density.members:
        return model
    members = model.density.flattened()
    for place, member in FORMER_MEMBERS.items():
        if _sources([block_of(member)], saved) != [None]:
            members.insert(place, member)
    is_same = len(members) == len(model.density.flattened())
    return model if is_same else Model(model.density, model.prior_half_life, Pool(*members))


def restore_changed(
    model: Model, saved: list[Block], description: dict[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Restore a pool whose members are not the saved ones, from its lasting weights."""
    assert model.pool is not None
    model.layout.resize(dict(description["sizes"]))
    sources = _sources(blocks_of(model), saved)
    fresh = model.driver.arrays()
    kept = {name: array for name, array in arrays.items() if not name.startswith(OF_POOL)}
    for member, source in enumerate(sources):
        prefix = NOW.format(member)
        for name in fresh:
            if name.startswith(prefix):
                is_copied = source is not None and name != f"{prefix}first_view"
                theirs = NOW.format(source) + name.removeprefix(prefix)
                kept[name] = arrays.get(theirs, fresh[name]) if is_copied else fresh[name]
    kept |= {name: array for name, array in fresh.items() if name.startswith(OF_POOL)}
    kept["estimate.views"] = fresh["estimate.views"]
    plain = len(model.plain_estimates()) // 2  # the snapshot's come last
    statistics = description["statistics"][:plain] + [[] for _ in range(plain)]
    model.restore(description | {"statistics": statistics, "snapshot_features": []}, kept)

    old_views = _old_views(blocks_of(model), saved, sources)
    if model.pool.counts and model.pool.counts.families.count:
        first = 1 + sum(block["views"] for block in saved)
        old_views += range(first, first + 2 * model.pool.counts.families.count)
    weight, covariance = (arrays[LASTING + name] for name in ("weight", "covariance"))
    model.pool.resume_from(np.array(old_views), weight, covariance)


def _sources(current: list[Block], saved: list[Block]) -> list[int | None]:
    """For each member, which of the saved ones it is."""
    sources: list[int | None] = []
    for block in current:
        equal = (i for i, other in enumerate(saved) if i not in sources and _same(block, other))
        sources.append(next(equal, None))
    return sources


def _same(block: Block, other: Block) -> bool:
    return repr(block) == repr(other)  # settings may be arrays


def are_same(current: list[Block], saved: list[Block]) -> bool:
    return len(current) == len(saved) and all(map(_same, current, saved))


def _old_views(current: list[Block], saved: list[Block], sources: list[int | None]) -> list[int]:
    """For each fixed view, which it was, or -1."""
    starts = np.cumsum([1] + [block["views"] for block in saved]).tolist()
    views = [0]
    for block, source in zip(current, sources, strict=True):
        views += (-1 if source is None else starts[source] + view for view in range(block["views"]))
    return views
