"""Look up topics, and create those that streamkde writes."""

import contextlib
import logging
import uuid
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec, OffsetTimestamp

from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import Start
from streamkde.records import as_seconds

log = logging.getLogger(__name__)

BROKER_DEFAULT = -1
COMPACT = {"cleanup.policy": "compact"}
# By default the markers of spent transactions stay for a day, and a start would read a million.
BRIEF_MARKERS = {"delete.retention.ms": "300000"}
HOSTED_SEGMENT_BYTES = 50 << 20  # the least that Confluent Cloud allows
HOURLY_COMPACTION = {"max.compaction.lag.ms": "3600000"}  # where segments cannot be sized at all
NO_ID = str(uuid.UUID(int=0))


class Topic(NamedTuple):
    id: str | None  # changes when a topic is created again; brokers before Kafka 2.8 give none
    partitions: int

    def is_recreated(self, earlier_id: str | None) -> bool:
        return bool(self.id and earlier_id) and self.id != earlier_id


class SettingRefusedError(ServiceError):
    """The broker does not allow one of the settings of a new topic."""


class Topics:
    """The topics of a cluster, through an admin client."""

    def __init__(self, admin: KafkaAdminClient) -> None:
        self._admin = admin

    def find(self, name: str) -> Topic | None:
        (found,) = self._admin.describe_topics([name])
        error = errors.for_code(found["error_code"])
        if error is errors.UnknownTopicOrPartitionError:
            return None
        if error is errors.InvalidTopicError:
            raise ServiceError(
                f"{name!r} cannot name a topic: use up to 249 letters, digits, '.', '_' and '-'. "
                "A learner's own topics are named after --group"
            )
        if error is not errors.NoError:
            raise error(f"topic {name!r}")
        topic_id = str(found.get("topic_id") or NO_ID)
        return Topic(None if topic_id == NO_ID else topic_id, len(found["partitions"]))

    def require(self, name: str) -> Topic:
        if topic := self.find(name):
            return topic
        raise ServiceError(f"the topic {name!r} does not exist; check its name, or create it")

    def ensure(
        self, name: str, partitions: int | None = None, configs: Mapping[str, str] | None = None
    ) -> None:
        """Create a topic, unless it exists."""
        if self.find(name):
            return
        wanted = {name: {"num_partitions": partitions or BROKER_DEFAULT, "configs": configs or {}}}
        (result,) = self._admin.create_topics(wanted, raise_errors=False)["topics"]
        error = errors.for_code(result["error_code"])
        if error is errors.NoError:
            log.info("created the topic %s", name)
        elif issubclass(error, errors.RetriableError):
            raise error(name)
        elif error is not errors.TopicAlreadyExistsError:
            is_setting = error in (errors.InvalidConfigurationError, errors.PolicyViolationError)
            failure = SettingRefusedError if is_setting else ServiceError
            raise failure(f"cannot create the topic {name!r}: {result['error_message']}")
        self._admin.wait_for_topics([name])

    def ensure_compacted(self, name: str, segment_bytes: int) -> None:
        """Create a topic that keeps the last value of each key, or check that it is one.

        Only closed segments are compacted, and their default size is 1 GB. Hosted brokers limit
        what can be done about that, so ask for less each time that one refuses.
        """
        sizes = (segment_bytes, HOSTED_SEGMENT_BYTES)
        for tuning in [*({"segment.bytes": str(size)} for size in sizes), HOURLY_COMPACTION]:
            with contextlib.suppress(SettingRefusedError):
                self.ensure(name, 1, {**COMPACT, **BRIEF_MARKERS, **tuning})
                break
        self.ensure(name, 1, COMPACT)
        asked = [ConfigResource("TOPIC", name, ["cleanup.policy"])]
        configs = self._admin.describe_configs(asked, config_filter="all")["topic"][name]
        if "cleanup.policy" not in configs:  # the client drops the broker's refusal
            raise ServiceError(f"cannot check that {name!r} is compacted: allow DescribeConfigs")
        if configs["cleanup.policy"]["value"] != "compact":
            raise ServiceError(f"the topic {name!r} is to hold state: set cleanup.policy=compact")

    def starts(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, "read_uncommitted")

    def ends(
        self, partitions: Iterable[TopicPartition], isolation: str = "read_uncommitted"
    ) -> dict[TopicPartition, int]:
        """Where each partition ends; or, if "read_committed", its first open transaction starts."""
        return self._offsets(partitions, OffsetSpec.LATEST, isolation)

    def at(self, partitions: Iterable[TopicPartition], start: Start) -> dict[TopicPartition, int]:
        """The offsets of "earliest", of "latest", or of the first records since a time."""
        if start == "earliest":
            return self.starts(partitions)
        ends = self.ends(partitions, "read_committed")
        if start == "latest":
            return ends
        moment = OffsetTimestamp(max(1000 * as_seconds(start), 0))
        found = self._offsets(ends, moment, "read_committed")
        return {each: offset if offset >= 0 else ends[each] for each, offset in found.items()}

    def offset_metadata(self, group: str) -> dict[TopicPartition, str]:
        """What was committed with each of a group's offsets."""
        offsets = self._admin.list_group_offsets(group)[group]
        return {partition: offset.metadata for partition, offset in offsets.items()}

    def _offsets(
        self, partitions: Iterable[TopicPartition], which: int, isolation: str
    ) -> dict[TopicPartition, int]:
        found = self._admin.list_partition_offsets(dict.fromkeys(partitions, which), isolation)
        return {partition: answer.offset for partition, answer in found.items()}
