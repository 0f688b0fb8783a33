"""Where a model is kept: in a file, or in a compacted topic. Both hold the same bytes."""

import hashlib
import tempfile
from collections.abc import Hashable, Sequence
from pathlib import Path

import msgspec

from streamkde import DensityClassifier, archive
from streamkde.kafka.client import Cluster, KafkaError, Message, Partition, Topics, read_range
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import MODEL_TOPIC
from streamkde.kafka.state.checkpoint import Codec

CHUNK_BYTES = 500_000  # half of what a broker takes by default
SEGMENT_BYTES = 64 << 20
MANIFEST = b"manifest"


class ModelFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._written: Hashable = None

    def __str__(self) -> str:
        return str(self._path)

    def prepare(self) -> None:
        """Make sure that the file can be written."""
        folder = self._path.resolve().parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise ServiceError(f"cannot write the model in {folder}: {error.strerror}") from None

    def version(self) -> Hashable:
        """A cheap value that changes with every save."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def read(self) -> bytes | None:
        return self._path.read_bytes() if self._path.exists() else None

    def write(self, data: bytes) -> None:
        archive.write(self._path, data)
        self._written = self.version()

    def holds_last_write(self) -> bool:
        """A learner that froze between its commit and its write can wake and overwrite a file."""
        return self.version() == self._written


class Manifest(msgspec.Struct):
    generation: int
    chunks: int
    sha256: str

    def chunk_keys(self) -> list[bytes]:
        # Generations take turns at two sets of keys. So compaction bounds the topic, and yet
        # leaves the previous generation to whoever is reading it.
        return [f"{self.generation % 2}/{chunk}".encode() for chunk in range(self.chunks)]


class ModelTopic:
    """Each save is one transaction: the chunks, and then their manifest."""

    def __init__(self, name: str, cluster: Cluster, topics: Topics) -> None:
        self._partition = Partition(name, 0)
        self._cluster = cluster
        self._topics = topics
        self._generation = 0

    def __str__(self) -> str:
        return MODEL_TOPIC + self._partition.topic

    def prepare(self) -> None:
        self._topics.ensure_compacted(self._partition.topic, SEGMENT_BYTES)

    def version(self) -> int:
        if self._topics.find(self._partition.topic) is None:
            return 0
        return self._topics.ends([self._partition], "read_committed")[self._partition]

    def read(self) -> bytes | None:
        """The newest model. The topic may be long, so read ever more of it from its end."""
        values: dict[bytes | None, bytes | None] = {}
        end, length = self.version(), 4
        while end > 0 and (MANIFEST in values or not values):  # every save ends with its manifest
            start = max(end - length, 0)
            earlier = read_range(self._cluster, self._partition, start, end)
            values = {record.key: record.value for record in earlier} | values
            if data := self._assemble(values):
                return data
            end, length = start, 2 * length
        if values:
            raise ServiceError(f"the topic {self._partition.topic!r} holds no whole model")
        return None

    def messages(self, data: bytes) -> list[Message]:
        """What saves `data`. If their commit fails, `read` before the next save."""
        chunks = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
        manifest = Manifest(self._generation + 1, len(chunks), hashlib.sha256(data).hexdigest())
        values = dict(zip(manifest.chunk_keys(), chunks, strict=True))
        values[MANIFEST] = msgspec.json.encode(manifest)
        self._generation = manifest.generation
        return [(self._partition.topic, 0, key, value, ()) for key, value in values.items()]

    def _assemble(self, values: dict[bytes | None, bytes | None]) -> bytes | None:
        if not (encoded := values.get(MANIFEST)):
            return None
        manifest = msgspec.json.decode(encoded, type=Manifest)
        self._generation = manifest.generation
        data = b"".join(values.get(key) or b"" for key in manifest.chunk_keys())
        return data if hashlib.sha256(data).hexdigest() == manifest.sha256 else None


def load(cluster: Cluster, topic: str, densities: Sequence[type] = ()) -> DensityClassifier:
    """The newest model in a topic, as `streamkde.load` gives the one in a file."""
    try:
        with cluster.admin() as admin:
            topics = Topics(admin)
            topics.require(topic)
            store = ModelTopic(topic, cluster, topics)
            data = store.read()
    except KafkaError as error:
        raise ServiceError(f"cannot read the topic {topic!r}: {error}") from None
    if data is None:
        raise ServiceError(f"the topic {topic!r} holds no model yet")
    model = Codec(densities=densities).unpack(data, store).model
    model.pause()
    return model
