"""Pickles of format version 1 name `streamkde.model.Model`. Nothing else uses this module."""

from streamkde.archive.version1 import Pickled as Model

__all__ = ["Model"]
