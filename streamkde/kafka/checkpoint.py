"""A saved model, with all that a learner needs to carry on from it.

It is an ordinary model file with more in it, so `streamkde.load` and the file commands open it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
import numpy as np

from streamkde import archive, storage
from streamkde.kafka.handler import Rules
from streamkde.kafka.journal import Place
from streamkde.kafka.waiting import WaitingRoom

HEADER = "kafka"
ROOM = "kafka.waiting_room"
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
    room: WaitingRoom = field(default_factory=WaitingRoom)


@dataclass(frozen=True)
class Codec:
    """Packs and unpacks checkpoints. `densities` are a user's estimators, as for `load`."""

    serializer: Serializer | None = None
    densities: Sequence[type] = ()

    def pack(self, checkpoint: Checkpoint) -> bytes:
        header: dict[str, Any]
        if self.serializer is None:
            header, arrays = storage.to_parts(checkpoint.model)
        else:
            header, arrays = {}, {FOREIGN_MODEL: _array(self.serializer.dumps(checkpoint.model))}
        ours = msgspec.to_builtins({"place": checkpoint.place, "rules": checkpoint.rules})
        room = _array(checkpoint.room.to_bytes())
        return archive.pack({**header, HEADER: ours}, {**arrays, ROOM: room})

    def unpack(self, data: bytes) -> Checkpoint:
        header, arrays = archive.unpack(data)
        if FOREIGN_MODEL not in arrays:
            model = storage.from_parts(header, arrays, self.densities)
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
            WaitingRoom.from_bytes(arrays[ROOM].tobytes()),
        )


def _array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
