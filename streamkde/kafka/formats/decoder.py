"""Decode a record: JSON, or Avro, Protobuf or JSON Schema in the Confluent wire format.

That format is a zero byte, which starts no JSON text, then a schema's id in four bytes, then data.
"""

import json
from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from streamkde.kafka.client import Record
from streamkde.kafka.formats.envelopes import Fields, unwrap, unwrap_connect
from streamkde.kafka.formats.results import size_beside_value
from streamkde.records import as_category

MAX_RECORD_BYTES = 512 << 10  # half of what a broker takes: a prediction repeats parts of it
MAGIC = b"\x00"
PREFIX_BYTES = 5

_decode = msgspec.json.Decoder().decode


class NoRowError(ValueError):
    """A sound record that holds nothing to learn, such as a delete. It is no sign of bad input."""


class Schemas(Protocol):
    def reader(self, schema_id: int) -> Callable[[bytes], Any]: ...

    def has_key_schema(self, topic: str) -> bool: ...


class Decoder:
    """Without a registry's `schemas`, it reads only JSON. What it cannot read raises ValueError."""

    def __init__(self, schemas: Schemas | None = None) -> None:
        self._schemas = schemas

    def fields(self, record: Record) -> Fields:
        """The row that a record's value holds, out of any envelope."""
        value = record.value
        if value is None:
            raise NoRowError("the record has no value (a tombstone)")
        size = len(value) + size_beside_value(record)
        if size > MAX_RECORD_BYTES:
            raise ValueError(
                f"the record is too large: {size} bytes, of {MAX_RECORD_BYTES} allowed"
            )
        fields = self._read_framed(value) if value[:1] == MAGIC else read_json(value)
        if type(fields) is not dict:
            raise ValueError("the record is not a JSON object")
        row = unwrap(fields)
        if row is None:
            raise NoRowError("the record is a delete, or another change that leaves no row")
        return row

    def key(self, record: Record) -> bytes:
        """A record's key, such that the same key in another topic's encoding is equal to it."""
        key = record.key
        if not key:
            raise ValueError("the record has no key to join on; give --id to join on a field")
        # A plain integer starts with a zero byte too, so only the registry can tell.
        if key[:1] == MAGIC and self._schemas and self._schemas.has_key_schema(record.topic):
            content = self._read_framed(key)
        elif key[:1] in b'{"' and key[-1:] in b'}"':
            try:
                content = unwrap_connect(read_json(key))
            except ValueError:
                return key
        else:
            return key
        if isinstance(content, dict) and len(content) == 1:
            (content,) = content.values()
        return as_identity(content) or msgspec.json.encode(content, order="sorted")

    def _read_framed(self, data: bytes) -> Any:
        if len(data) < PREFIX_BYTES:
            raise ValueError("the record is not valid JSON, and too short to name a schema")
        if self._schemas is None:
            raise ValueError("the record is not JSON; for Avro or Protobuf give --schema-registry")
        return self._schemas.reader(int.from_bytes(data[1:PREFIX_BYTES]))(data[PREFIX_BYTES:])


def read_json(data: bytes) -> Any:
    try:
        try:
            return _decode(data)
        except msgspec.DecodeError:
            content = json.loads(data)  # slower, but it takes NaN and a byte-order mark
            msgspec.json.encode(content)  # refuses half of a surrogate pair, as `_decode` does
            return content
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the record is not valid JSON ({error})") from None


def as_identity(value: object) -> bytes | None:
    """An id as text, so that 17 and "17" are one; or None if it is no text or number."""
    text = as_category(value)
    return text.encode() if isinstance(text, str) else None
