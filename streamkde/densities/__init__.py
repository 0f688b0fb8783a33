"""Density estimators. Each is one module or folder, and works alone or in a `Pool`."""

from streamkde.densities.adaptive_parzen import AdaptiveParzen
from streamkde.densities.base import Density
from streamkde.densities.counts import Counts
from streamkde.densities.gaussian import Gaussian
from streamkde.densities.histograms import Histograms
from streamkde.densities.mixture import Mixture
from streamkde.densities.naive import Naive
from streamkde.densities.nearest_neighbors import NearestNeighbors
from streamkde.densities.parzen import Parzen
from streamkde.densities.pool import Pool
from streamkde.densities.series import Series

__all__ = [
    "AdaptiveParzen",
    "Counts",
    "Density",
    "Gaussian",
    "Histograms",
    "Mixture",
    "Naive",
    "NearestNeighbors",
    "Parzen",
    "Pool",
    "Series",
    "catalog",
]


def catalog() -> dict[str, type[Density]]:
    """Every estimator that this package defines, by its name in lower case."""
    return {
        kind.__name__.lower(): kind
        for kind in Density.__subclasses__()
        if kind.__module__.startswith(__name__) and kind.__name__ in __all__
    }
