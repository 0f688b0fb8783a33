"""One versioned, checksummed file of JSON and arrays. Reading it runs no code.

magic | version | SHA-256 of the rest | zlib(header length | header | arrays' bytes)
"""

from __future__ import annotations

import hashlib
import json
import math
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAGIC = b"\x89streamkde\r\n"
VERSION = 2
PREAMBLE = struct.Struct(f"<{len(MAGIC)}sI32s")
LENGTH = struct.Struct("<Q")
PLAIN_KINDS = "biufc"  # arrays of anything else could hold pointers


class ModelFileError(ValueError):
    """A file that is not a whole model which this release can read."""


def pack(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    for name, array in arrays.items():
        if array.dtype.kind not in PLAIN_KINDS:
            raise TypeError(f"{name} cannot be saved: it is an array of {array.dtype}, not numbers")
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    text = json.dumps({"header": header, "arrays": layout}).encode()
    pieces = [LENGTH.pack(len(text)), text, *(array.tobytes() for array in arrays.values())]
    body = zlib.compress(b"".join(pieces), level=1)
    return PREAMBLE.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays, which are read-only."""
    if not data.startswith(MAGIC[: len(data)]):
        raise ModelFileError("this is not a streamkde model")
    if len(data) < PREAMBLE.size:
        raise ModelFileError("the model file is empty or truncated")
    _, version, checksum = PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise ModelFileError(
            f"the model has the newer format version {version}, and this release reads up to "
            f"version {VERSION}: upgrade streamkde"
        )
    body = memoryview(data)[PREAMBLE.size :]
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise ModelFileError("the model file is truncated or damaged: its checksum does not match")

    content = zlib.decompress(body)
    offset = LENGTH.size + LENGTH.unpack_from(content)[0]
    index, arrays = json.loads(content[LENGTH.size : offset]), {}
    for name, dtype, shape in index["arrays"]:
        arrays[name] = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return index["header"], arrays
