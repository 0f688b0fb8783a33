"""A weighted geometric mean of estimates, with weights learned online.

    q_i(x) ~ (N_i / n)^w_0 prod_e q_ei(x)^w_e        f_i(x) = q_i(x) f(x) / (N_i / n)

q_e is the posterior of view e, and the overall density f(x) is the first member's. forecaster.py
says how the weights are learned.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.densities.adaptive_parzen import AdaptiveParzen
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.counts import Counts
from streamkde.densities.gaussian import Gaussian
from streamkde.densities.histograms import Histograms
from streamkde.densities.naive import Naive
from streamkde.densities.pool.estimate import PoolEstimate
from streamkde.densities.recent_means import RecentMeans
from streamkde.densities.tilt import Tilt


class Pool(Density):
    """Several estimators at once, each trusted as far as it has been predicting well.

    Parameters
    ----------
    members
        The estimators. With none, the default set: adaptive kernels, naive Bayes, Gaussians, recent
        means, a linear tilt, histograms and counts of tokens.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Pool(Gaussian(), Naive()))
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    is_self_tuning = True

    def __init__(self, *members: Density) -> None:
        for member in members:
            if not isinstance(member, Density):
                raise TypeError(f"a pool's members must be Density objects, not {member!r}")
        self.members = members
        if sum(member.reads_tokens for member in self.flattened()) > 1:
            raise ValueError("a pool takes one Counts() at most, and Pool() has one already")

    @property
    def sample_rows(self) -> int:  # type: ignore[override]
        return max(member.sample_rows for member in self.flattened())

    @property
    def upkeep_every(self) -> int:  # type: ignore[override]
        return int(np.gcd.reduce([member.upkeep_every for member in self.flattened()]))

    @property
    def reads_tokens(self) -> bool:  # type: ignore[override]
        return any(member.reads_tokens for member in self.flattened())

    def flattened(self) -> list[Density]:
        """Its members, with those of any pool among them."""
        members = self.members or (
            AdaptiveParzen(),
            Naive(),
            Gaussian(),
            Gaussian("diagonal"),
            RecentMeans(),
            Tilt(),
            Histograms(),
            Counts(),
        )
        nested = (m.flattened() if isinstance(m, Pool) else [m] for m in members)
        return [member for group in nested for member in group]

    def views(self) -> Mapping[str, View]:
        views = {"Class shares": View(0.0)}
        for index, member in enumerate(self.flattened(), start=1):
            for name, view in member.views().items():
                views[f"{name} ({index})" if name in views else name] = view
        return views

    def build(self, is_pooled: bool) -> Estimate:
        members = {f"member{index}": member for index, member in enumerate(self.flattened())}
        return PoolEstimate(members, self.views())
