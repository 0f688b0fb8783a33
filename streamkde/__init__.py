"""Classify a stream while learning from it, with recursive density estimates and the Bayes rule."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamkde import densities
    from streamkde.classifier import DensityClassifier, load, merge

__all__ = ["DensityClassifier", "densities", "load", "merge"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `streamkde --help` does not wait for numba and river."""
    if name == "densities":
        return importlib.import_module("streamkde.densities")
    homes = dict.fromkeys(("DensityClassifier", "load", "merge"), "streamkde.classifier")
    if name not in homes:
        raise AttributeError(f"module 'streamkde' has no attribute {name!r}")
    return getattr(importlib.import_module(homes[name]), name)
