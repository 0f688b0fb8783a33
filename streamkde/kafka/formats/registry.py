"""Fetch schemas from a registry, through Confluent's client. It needs the registry extra."""

import functools
import re
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from streamkde.kafka.errors import ServiceError
from streamkde.kafka.formats import avro, protobuf
from streamkde.kafka.formats.decoder import read_json

T = TypeVar("T")

DEFAULTS = {"timeout": 10, "max.retries": 0}  # an outage is waited out here, where it can be shown
NOT_FOUND = (40401, 40402, 40403)  # no such subject, version or schema; a proxy's 404 has no code
# With the wrong registry, every record names an unknown schema. It may yet be registered, though.
ASK_AGAIN_SECONDS = 1.0


class Registry:
    """Gives the reader of each schema id.

    Recovery decodes records again, and must get what the first time got. So during an outage this
    calls `wait` with the cause and tries again, however long it takes, and then `wait(None)`.
    """

    def __init__(self, settings: Mapping[str, Any], wait: Callable[[str | None], None]) -> None:
        try:
            self._client = SchemaRegistryClient({**DEFAULTS, **settings})
        except (ValueError, TypeError, OSError) as error:
            cause = re.sub(r"[^\s/]*@", "", str(error))  # a URL may hold a password
            raise ValueError(f"cannot use the settings of the schema registry: {cause}") from None
        self._wait = wait
        self._readers: dict[int, Callable[[bytes], Any]] = {}
        self._unknown: dict[int, str] = {}  # the reason, by schema id
        self._forget_at = 0.0
        self._key_schemas: dict[str, bool] = {}

    def reader(self, schema_id: int) -> Callable[[bytes], Any]:
        """What decodes the data written with a schema. Raises ValueError if there is none."""
        if known := self._readers.get(schema_id):
            return known
        if time.monotonic() > self._forget_at:
            self._unknown.clear()
        if schema_id not in self._unknown:
            try:
                return self._readers.setdefault(schema_id, self._build(schema_id))
            except ValueError as error:
                if not self._unknown:
                    self._forget_at = time.monotonic() + ASK_AGAIN_SECONDS
                self._unknown[schema_id] = str(error)
        raise ValueError(self._unknown[schema_id])

    def has_key_schema(self, topic: str) -> bool:
        if topic not in self._key_schemas:
            versions = self._ask(lambda: self._client.get_versions(f"{topic}-key"))
            self._key_schemas[topic] = bool(versions)
        return self._key_schemas[topic]

    def _build(self, schema_id: int) -> Callable[[bytes], Any]:
        schema = self._ask(lambda: self._client.get_schema(schema_id, fmt="serialized"))
        if schema is None:
            raise ValueError(f"the schema registry has no schema {schema_id}")
        if schema.schema_type == "JSON":
            return read_json
        build = protobuf.reader if schema.schema_type == "PROTOBUF" else avro.reader
        references = self._references(schema)
        try:
            return build(schema.schema_str or "", references)
        except OSError:  # the fault of this machine, and not of the record
            raise
        except Exception as error:  # each library has errors of its own
            return functools.partial(_refuse, f"cannot use schema {schema_id}: {error}")

    def _references(self, schema: Schema) -> dict[str, str]:
        """The texts of the schemas that `schema` rests on, by name, each after its own."""
        texts: dict[str, str] = {}
        for reference in schema.references or ():
            found = self._version(str(reference.subject), reference.version or 0)
            texts |= {**self._references(found), str(reference.name): found.schema_str or ""}
        return texts

    def _version(self, subject: str, version: int) -> Schema:
        found = self._ask(lambda: self._client.get_version(subject, version, True, "serialized"))
        if found is None:
            raise ValueError(f"the schema registry has no version {version} of {subject}")
        return found.schema

    def _ask(self, request: Callable[[], T]) -> T | None:
        """The answer, or None if the registry says that there is no such thing."""
        while True:
            try:
                answer: T | None = request()
                break
            except SchemaRegistryError as error:
                status = error.http_status_code
                if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise ServiceError(
                        f"the schema registry refused us ({status}); "
                        "check [schema_registry] in --config"
                    ) from None
                if error.error_code in NOT_FOUND:
                    answer = None
                    break
                self._wait(f"it answered {status}")
            except Exception as error:  # of the network, of TLS, or of whatever answered instead
                self._wait(str(error) or type(error).__name__)
        self._wait(None)
        return answer


def _refuse(reason: str, data: bytes) -> None:
    raise ValueError(reason)
