"""Classify Kafka topics, with each record learned and answered exactly once.

A `Learner` predicts and learns, and a `Server` only predicts. `learner.py` explains the protocol.
"""

from streamkde.kafka.cluster import Cluster
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import Job
from streamkde.kafka.learner import Learner
from streamkde.kafka.producer import produce
from streamkde.kafka.server import Server
from streamkde.records import Roles

__all__ = ["Cluster", "Job", "Learner", "Roles", "Server", "ServiceError", "produce"]
