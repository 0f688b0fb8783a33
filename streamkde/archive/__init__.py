"""The model file: its bytes, and how they are written."""

from streamkde.archive.file import ModelFileError, pack, unpack
from streamkde.archive.writing import write

__all__ = ["ModelFileError", "pack", "unpack", "write"]
