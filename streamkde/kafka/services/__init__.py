"""The two loops: a `Learner` predicts and learns, and a `Server` only predicts."""

from streamkde.kafka.services.learner import Learner
from streamkde.kafka.services.server import Server
from streamkde.kafka.services.service import Service

__all__ = ["Learner", "Server", "Service"]
