"""Tests in this folder take `make`, and so run on every estimator."""

import functools

import pytest

from streamkde import DensityClassifier, densities

VARIANTS = {
    "gaussian": [{"covariance": "shared"}, {"covariance": "diagonal", "half_life": 5000}],
    "naive": [{"marginal": "series"}],
    "parzen": [{"kernel": "epanechnikov", "recursive": False}],
    "series": [{"basis": "cosine"}],
}
ESTIMATORS = {
    "-".join([name, *map(str, settings.values())]): kind(**settings)
    for name, kind in densities.catalog().items()
    for settings in [{}, *VARIANTS.get(name, [])]
}


@pytest.fixture(params=ESTIMATORS)
def make(request):
    """Makes a fresh classifier."""
    return functools.partial(DensityClassifier, ESTIMATORS[request.param])
