"""The JSON of a prediction and of a dead letter."""

import heapq
from collections.abc import Hashable
from operator import itemgetter
from typing import Any

import msgspec

from streamkde.kafka.client import Headers, Record

MAX_PREDICTION_BYTES = 1_000_000  # about what a broker takes by default
# How much of a record a dead letter keeps. Escaped for JSON, a byte can take six.
KEPT_BYTES = 16 << 10
KEPT_REASON = 1000
HEADER_OVERHEAD = 2  # bytes, for two lengths

_encode = msgspec.json.Encoder(enc_hook=lambda numpy_scalar: numpy_scalar.item()).encode


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    prediction: Any
    proba: dict[Any, float]
    topic: str
    partition: int
    offset: int
    id: Any = None
    novelty: float | None = None


def label_text(label: Hashable | None) -> str:
    """A label as a key of JSON, where 1 and "1" are the same, and so are true and "true"."""
    return str(label).lower() if type(label) is bool else str(label)


def write_prediction(
    record: Record,
    prediction: Hashable | None,
    proba: dict[Any, float],
    identity: object,
    novelty: float | None,
    top: int | None,
) -> bytes:
    """With `top`, it lists only that many of the likeliest classes, the likeliest first."""
    if top:
        proba = dict(heapq.nlargest(top, proba.items(), itemgetter(1)))
    if True in proba or False in proba:  # the encoder takes numbers as keys, but not booleans
        proba = {label_text(y) if type(y) is bool else y: p for y, p in proba.items()}
    topic, partition, offset = record.topic, record.partition, record.offset
    value = _encode(Prediction(prediction, proba, topic, partition, offset, identity, novelty))
    if len(value) + size_beside_value(record) > MAX_PREDICTION_BYTES:
        raise ValueError("the prediction, with the record's key and id, is too large for Kafka")
    return value


def write_dead_letter(record: Record, reason: str) -> tuple[bytes | None, bytes, Headers]:
    """The key, the value and the headers of a dead letter, each cut to fit."""
    key, value = record.key, record.value
    fits = size_beside_value(record) <= KEPT_BYTES
    fields = {
        "reason": reason[:KEPT_REASON].encode(errors="backslashreplace").decode(),
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "value": None if value is None else value[:KEPT_BYTES].decode(errors="backslashreplace"),
        "truncated": not fits or len(value or b"") > KEPT_BYTES,
    }
    return key and key[:KEPT_BYTES], _encode(fields), record.headers if fits else ()


def size_beside_value(record: Record) -> int:
    """The bytes of the key and the headers, which a result repeats."""
    size = len(record.key or b"")
    for name, content in record.headers:
        size += len(name.encode()) + len(content or b"") + HEADER_OVERHEAD
    return size
