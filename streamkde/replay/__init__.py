"""Run a recorded stream through a model: predict each row, then learn it."""

from streamkde.replay.result import Result
from streamkde.replay.run import replay

__all__ = ["Result", "replay"]
