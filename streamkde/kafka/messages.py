"""The JSON of a record, of a prediction and of a dead letter."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol

import msgspec

from streamkde.records import Role, flatten, matching

MAX_PREDICTION_BYTES = 1_000_000  # about what a broker takes by default
MAX_RECORD_BYTES = 512 << 10  # half of that, since a prediction repeats the key and the id
# How much of a record a dead letter keeps. Escaped for JSON, a byte can take six.
KEPT_BYTES = 16 << 10
KEPT_REASON = 1000

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=lambda numpy_scalar: numpy_scalar.item()).encode


class Record(Protocol):
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


def read_fields(record: Record) -> dict[str, Any]:
    """The JSON object in a record. Anything else raises ValueError."""
    if record.value is None:
        raise ValueError("the record has no value (a tombstone)")
    size = len(record.value) + len(record.key or b"")
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"the record is too large: {size} bytes, of {MAX_RECORD_BYTES} allowed")
    try:
        fields = _decode(record.value)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the record is not valid JSON ({error})") from None
    if not isinstance(fields, dict):
        raise ValueError("the record is not a JSON object")
    return fields


def look_up(fields: Mapping[str, Any], name: str) -> Any:
    """The value of the field that a user means by `name`, or None."""
    if name in fields:
        return fields[name]
    flat = flatten(fields)
    return next((flat[found] for found in matching(name, Role.FEATURE, tuple(flat))), None)


def write_prediction(
    record: Record, prediction: Hashable | None, proba: dict[Any, float], identity: object
) -> bytes:
    if True in proba or False in proba:  # the encoder takes numbers as keys, but not booleans
        proba = {_encode(y).decode() if type(y) is bool else y: p for y, p in proba.items()}
    fields = {
        "prediction": prediction,
        "proba": proba,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
    }
    value = _encode(fields if identity is None else {**fields, "id": identity})
    if len(value) + len(record.key or b"") > MAX_PREDICTION_BYTES:
        raise ValueError("the prediction, with the record's key and id, is too large for Kafka")
    return value


def write_dead_letter(record: Record, reason: str) -> tuple[bytes | None, bytes]:
    """The key and the value of a dead letter, each cut to fit."""
    key, value = record.key, record.value
    fields = {
        "reason": reason[:KEPT_REASON],
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "value": None if value is None else value[:KEPT_BYTES].decode(errors="backslashreplace"),
        "truncated": max(len(key or b""), len(value or b"")) > KEPT_BYTES,
    }
    return key and key[:KEPT_BYTES], _encode(fields)
