"""A learner's saves. Kafka holds each, so that no disk is needed; a model file is a copy of it."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from streamkde.kafka.client import Cluster, Message, Topics
from streamkde.kafka.job import Job
from streamkde.kafka.state.checkpoint import Checkpoint, Codec
from streamkde.kafka.state.stores import ModelFile, ModelTopic


class Found(NamedTuple):
    saved: Checkpoint | None  # what to carry on from
    offered: Checkpoint | None = None  # another model, which a user has put in the file's place


class Saves:
    """Those of the shard whose topics start with `prefix`. Opening checks the right to save."""

    def __init__(
        self, job: Job, prefix: str, codec: Codec, first: bytes, cluster: Cluster, topics: Topics
    ) -> None:
        self._codec, self._first = codec, first
        self._file = None if job.model_topic else ModelFile(Path(job.model))
        self._topic = ModelTopic(job.model_topic or f"{prefix}.model", cluster, topics)
        if self._file:
            self._file.prepare()
        self._topic.prepare()

    def first(self) -> Checkpoint:
        """Where to start if there is no save. One that cannot be loaded fails now, not later."""
        return self._codec.unpack(self._first, "that was given")

    def load(self, force: bool) -> Found:
        """With `force`, the file that gave the model its start counts as offered again."""
        in_kafka = self._topic.read()
        in_file = self._file.read() if self._file else None
        saved = self._codec.unpack(in_kafka, self._topic) if in_kafka else None
        if in_file is None or in_file == in_kafka:
            return Found(saved)
        other = self._codec.unpack(in_file, self._file)
        digest = hashlib.sha256(in_file).hexdigest()
        if saved is None:
            return Found(other if other.place else replace(other, origin=digest))
        is_own = saved.place and other.place and saved.place.lineage == other.place.lineage
        if is_own or (digest == saved.origin and not force):
            return Found(saved)
        return Found(saved, replace(other, origin=digest))

    def save(self, checkpoint: Checkpoint, commit: Callable[[list[Message]], None]) -> None:
        """`commit` fails once another learner has taken over, and the file then stays as it is."""
        data = self._codec.pack(checkpoint)
        commit(self._topic.messages(data))
        if self._file:
            self._file.write(data)

    def is_intact(self) -> bool:
        return self._file is None or self._file.holds_last_write()
