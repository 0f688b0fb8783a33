"""A saved model, with all that a learner needs to carry on from it.

It is an ordinary model file with more in it, so `streamkde.load` and the file commands open it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
import numpy as np

from streamkde import archive, classifier
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import Rules
from streamkde.kafka.state.journal import Place

HEADER = "kafka"
WAITING_ROOM = "kafka.waiting_room"
FOREIGN_MODEL = "kafka.model"


class Serializer(Protocol):
    """Turns a model that has no `save` into bytes and back. The `pickle` module is one."""

    def dumps(self, model: Any, /) -> bytes: ...

    def loads(self, data: bytes, /) -> Any: ...


@dataclass
class Checkpoint:
    model: Any
    place: Place | None = None  # None, like `rules`, for a model that no learner has saved
    rules: Rules | None = None
    origin: str | None = None  # the SHA-256 of the file that gave the model its start
    waiting_room: bytes | None = None  # release 0.1 saved its join with the model


@dataclass(frozen=True)
class Codec:
    """Packs and unpacks checkpoints. `densities` are a user's estimators, as for `load`."""

    serializer: Serializer | None = None
    densities: Sequence[type] = ()

    def pack(self, checkpoint: Checkpoint) -> bytes:
        header: dict[str, Any]
        if self.serializer is None:
            header, arrays = classifier.to_parts(checkpoint.model)
        else:
            data = self.serializer.dumps(checkpoint.model)
            header, arrays = {}, {FOREIGN_MODEL: np.frombuffer(data, np.uint8)}
        ours = {"place": checkpoint.place, "rules": checkpoint.rules, "origin": checkpoint.origin}
        return archive.pack({**header, HEADER: msgspec.to_builtins(ours)}, arrays)

    def unpack(self, data: bytes, source: object) -> Checkpoint:
        """Raises ServiceError, which names `source`, for whatever keeps a model from loading."""
        try:
            return self._unpack(data)
        except Exception as error:  # a user's serializer or estimator can raise anything
            raise ServiceError(f"cannot load the model {source}: {error}") from None

    def _unpack(self, data: bytes) -> Checkpoint:
        header, arrays = archive.unpack(data)
        if FOREIGN_MODEL not in arrays:
            model = classifier.from_parts(header, arrays, self.densities)
        elif self.serializer is not None:
            model = self.serializer.loads(arrays[FOREIGN_MODEL].tobytes())
        else:
            raise archive.ModelFileError("it was saved with a serializer, and needs it to load")
        if HEADER not in header:
            return Checkpoint(model)
        return Checkpoint(
            model,
            msgspec.convert(header[HEADER]["place"], Place | None),
            msgspec.convert(header[HEADER]["rules"], Rules | None),
            header[HEADER].get("origin"),
            arrays[WAITING_ROOM].tobytes() if WAITING_ROOM in arrays else None,
        )
