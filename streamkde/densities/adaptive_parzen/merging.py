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
    both = {
        name: np.concatenate([getattr(store, name)[: store.size] for store in (mine, theirs)])
        for name in ("age", "utility", "correction")
    }
    chosen = mine.choose_by_class(theirs, -both["age"] if estimate.is_window else -turn)
    mine.pool_with(theirs, chosen)
    for name, values in both.items():
        getattr(mine, name)[: mine.size] = values[chosen]


def _turns(kernels: Kernels, rng: np.random.Generator) -> Array:
    """The order in which to keep kernels: the most useful that is left, then two at random.

    The most useful alone would all lie on the boundary, and a random draw would blur it.
    """
    by_utility = np.argsort(np.argsort(-kernels.utility[: kernels.size], kind="stable"))
    return np.argsort(np.argsort(np.minimum(rng.permutation(kernels.size), 2 * by_utility)))
