"""Look up topics, and create those that streamkde writes."""

import logging
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec

from streamkde.kafka.errors import ServiceError

log = logging.getLogger(__name__)

BROKER_DEFAULT = -1
# By default the markers of spent transactions stay for a day, and a start would read a million.
COMPACTED = {"cleanup.policy": "compact", "delete.retention.ms": "300000"}


class Topic(NamedTuple):
    id: str  # changes when a topic is deleted and created again
    partitions: int


class Topics:
    """The topics of a cluster, through an admin client."""

    def __init__(self, admin: KafkaAdminClient) -> None:
        self._admin = admin

    def find(self, name: str) -> Topic | None:
        (found,) = self._admin.describe_topics([name])
        error = errors.for_code(found["error_code"])
        if error is errors.UnknownTopicOrPartitionError:
            return None
        if error is not errors.NoError:
            raise error(f"topic {name!r}")
        return Topic(str(found["topic_id"]), len(found["partitions"]))

    def require(self, name: str) -> Topic:
        if topic := self.find(name):
            return topic
        raise ServiceError(f"the topic {name!r} does not exist; check its name, or create it")

    def ensure(
        self, name: str, partitions: int = BROKER_DEFAULT, configs: Mapping[str, str] | None = None
    ) -> None:
        """Create a topic, unless it exists."""
        if self.find(name):
            return
        wanted = {name: {"num_partitions": partitions, "configs": configs or {}}}
        (result,) = self._admin.create_topics(wanted, raise_errors=False)["topics"]
        error = errors.for_code(result["error_code"])
        if error is errors.NoError:
            log.info("created the topic %s", name)
        elif issubclass(error, errors.RetriableError):
            raise error(name)
        elif error is not errors.TopicAlreadyExistsError:
            raise ServiceError(f"cannot create the topic {name!r}: {result['error_message']}")
        self._admin.wait_for_topics([name])

    def ensure_compacted(self, name: str, segment_bytes: int) -> None:
        """Create a topic that keeps the last value of each key, or check that it is one."""
        self.ensure(name, 1, {**COMPACTED, "segment.bytes": str(segment_bytes)})
        asked = [ConfigResource("TOPIC", name, ["cleanup.policy"])]
        configs = self._admin.describe_configs(asked, config_filter="all")["topic"][name]
        if configs.get("cleanup.policy", {}).get("value", "compact") != "compact":
            raise ServiceError(f"the topic {name!r} is to hold state: set cleanup.policy=compact")

    def starts(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, "read_uncommitted")

    def ends(
        self, partitions: Iterable[TopicPartition], isolation: str = "read_uncommitted"
    ) -> dict[TopicPartition, int]:
        """Where each partition ends; or, if "read_committed", its first open transaction starts."""
        return self._offsets(partitions, OffsetSpec.LATEST, isolation)

    def _offsets(
        self, partitions: Iterable[TopicPartition], which: OffsetSpec, isolation: str
    ) -> dict[TopicPartition, int]:
        found = self._admin.list_partition_offsets(dict.fromkeys(partitions, which), isolation)
        return {partition: answer.offset for partition, answer in found.items()}
