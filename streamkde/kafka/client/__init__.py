"""All that touches kafka-python. No other part of streamkde imports it."""

from kafka import TopicPartition as Partition
from kafka import errors
from kafka.errors import KafkaError

from streamkde.kafka.client.cluster import Cluster
from streamkde.kafka.client.config import read_config
from streamkde.kafka.client.member import Member
from streamkde.kafka.client.reader import Fetched, Offsets, Reader, Record, fetch_share, read_range
from streamkde.kafka.client.sender import Sender
from streamkde.kafka.client.topics import Topic, Topics
from streamkde.kafka.client.wire import Headers, Message
from streamkde.kafka.client.writer import Writer, partition_of

# Trying again cures none of these. After any other error of the client, a service starts over.
PERMANENT = (
    errors.AuthorizationError,
    errors.InvalidRecordError,
    errors.InvalidTopicError,
    errors.KafkaConfigurationError,
    errors.MessageSizeTooLargeError,
    errors.UnsupportedCodecError,
    errors.UnsupportedVersionError,
)

__all__ = [
    "PERMANENT",
    "Cluster",
    "Fetched",
    "Headers",
    "KafkaError",
    "Member",
    "Message",
    "Offsets",
    "Partition",
    "Reader",
    "Record",
    "Sender",
    "Topic",
    "Topics",
    "Writer",
    "fetch_share",
    "partition_of",
    "read_config",
    "read_range",
]
