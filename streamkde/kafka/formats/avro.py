"""Read Avro into the values that JSON would hold, each record by the schema that wrote it."""

import io
import json
from collections.abc import Callable, Mapping
from typing import Any

import fastavro
import msgspec

from streamkde.kafka.formats.envelopes import spell_out


def reader(text: str, references: Mapping[str, str]) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for reference in references.values():
        fastavro.parse_schema(json.loads(reference), named)
    schema = fastavro.parse_schema(json.loads(text), named)
    connect = _as_connect(schema, named, ()) if '"connect.name"' in text else None

    def read(data: bytes) -> Any:
        stream = io.BytesIO(data)
        try:
            value = msgspec.to_builtins(fastavro.schemaless_reader(stream, schema, None))
        except Exception as error:  # damaged data can lead the reader anywhere
            raise ValueError(f"the record does not fit its Avro schema ({error!r})") from None
        if stream.tell() < len(data):
            raise ValueError("the record is longer than its Avro schema allows")
        return spell_out(value, connect) if connect else value

    return read


def _as_connect(schema: Any, named: Mapping[str, Any], outer: tuple[str, ...]) -> dict[str, Any]:
    """The Connect schema behind an Avro one, for the types that Avro itself has no name for."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return _as_connect(branches[0], named, outer) if len(branches) == 1 else {}
    if isinstance(schema, str):
        is_new = schema in named and schema not in outer  # a type may contain itself
        return _as_connect(named[schema], named, outer) if is_new else {}
    if "logicalType" in schema:
        return {}
    connect = {"name": schema.get("connect.name"), "parameters": schema.get("connect.parameters")}
    if "items" in schema:
        connect["items"] = _as_connect(schema["items"], named, outer)
    if "fields" in schema:
        within = (*outer, schema["name"])
        connect["fields"] = [
            {**_as_connect(field["type"], named, within), "field": field["name"]}
            for field in schema["fields"]
        ]
    return connect
