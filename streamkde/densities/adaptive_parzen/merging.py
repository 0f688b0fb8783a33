"""Which kernels of two estimates a merge keeps."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from streamkde.compiled import Array
from streamkde.densities.adaptive_parzen.kernels import Kernels
from streamkde.space import Space

if TYPE_CHECKING:
    from streamkde.densities.adaptive_parzen import AdaptiveEstimate


def merge_kernels(estimate: AdaptiveEstimate, other: AdaptiveEstimate, space: Space) -> None:
    """Draw from each store in proportion to its rows."""
    mine, theirs = estimate.kernels, other.kernels
    rng, share = np.random.default_rng(space.rows), space.other_share
    turn = np.r_[_turns(mine, rng) * share, _turns(theirs, rng) * (1 - share)]
    merit = -_joined(mine, theirs, "age") if estimate.is_window else -turn
    keep_kernels(mine, theirs, mine.choose_by_class(theirs, merit))


def _turns(kernels: Kernels, rng: np.random.Generator) -> Array:
    """The order in which to keep kernels: the most useful that is left, then two at random.

    The most useful alone would all lie on the boundary, and a random draw would blur it.
    """
    by_utility = np.argsort(np.argsort(-kernels.utility[: kernels.size], kind="stable"))
    return np.argsort(np.argsort(np.minimum(rng.permutation(kernels.size), 2 * by_utility)))


def keep_kernels(mine: Kernels, theirs: Kernels, chosen: Array) -> None:
    """Keep the `chosen` ones of one store's kernels followed by another's."""
    kept = {name: _joined(mine, theirs, name)[chosen] for name in ("age", "utility", "correction")}
    mine.pool_with(theirs, chosen)
    for name, values in kept.items():
        getattr(mine, name)[: mine.size] = values


def _joined(mine: Kernels, theirs: Kernels, name: str) -> Array:
    return np.concatenate([getattr(store, name)[: store.size] for store in (mine, theirs)])
