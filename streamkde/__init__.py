"""Classify a stream while learning from it, with recursive density estimates and the Bayes rule."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamkde import densities
    from streamkde.classifier import DensityClassifier, load, merge
    from streamkde.novelty import NoveltyDetector

__all__ = ["DensityClassifier", "NoveltyDetector", "densities", "load", "merge"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `streamkde --help` does not wait for numba and river."""
    if name == "densities":
        return importlib.import_module("streamkde.densities")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("streamkde")
    homes = dict.fromkeys(("DensityClassifier", "load", "merge"), "streamkde.classifier")
    homes["NoveltyDetector"] = "streamkde.novelty"
    if name not in homes:
        raise AttributeError(f"module 'streamkde' has no attribute {name!r}")
    return getattr(importlib.import_module(homes[name]), name)
