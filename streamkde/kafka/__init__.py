"""Classify Kafka topics, with each record learned and answered exactly once.

services/  a `Learner` predicts and learns, a `Server` only predicts; learner.py has the protocol
state/     the journal, the saved model, the lease, and recovery from them
join/      events that wait for their labels
formats/   the bytes of records and of results
client/    all that touches kafka-python
"""

from streamkde.kafka.client import Cluster, read_config
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import Job
from streamkde.kafka.producer import produce
from streamkde.kafka.services import Learner, Server
from streamkde.kafka.state.stores import load
from streamkde.records import Roles

__all__ = [
    "Cluster",
    "Job",
    "Learner",
    "Roles",
    "Server",
    "ServiceError",
    "load",
    "produce",
    "read_config",
]
