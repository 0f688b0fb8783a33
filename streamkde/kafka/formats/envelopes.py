"""Take a row out of the envelopes of Kafka Connect and Debezium."""

import base64
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

Fields = dict[str, Any]

INSERTS = ("c", "r")  # created, or read in a snapshot
UPDATE = "u"
WITHOUT_ROW = ("d", "t", "m")  # a delete, a truncation, a message of the database's log
ENVELOPE = {"op", "before", "after", "source", "transaction", "ts_ms", "ts_us", "ts_ns"}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CONNECT = "org.apache.kafka.connect.data."
# The types that count from 1970, with their units in microseconds.
TIME_UNITS = {
    f"{CONNECT}Date": 86_400e6,
    f"{CONNECT}Timestamp": 1e3,
    "io.debezium.time.Date": 86_400e6,
    "io.debezium.time.Timestamp": 1e3,
    "io.debezium.time.MicroTimestamp": 1.0,
    "io.debezium.time.NanoTimestamp": 1e-3,
}
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"


class Update(Fields):
    """A row that has been seen before, and how it stood then, if the database tells."""

    def __init__(self, after: Fields, before: Fields | None = None) -> None:
        super().__init__(after)
        self.before = before


def unwrap(fields: Fields) -> Fields | None:
    """A new row, an `Update`, or None for a change that leaves no row."""
    if "payload" in fields:
        fields = unwrap_connect(fields)
        if fields is None:
            return None
        if not isinstance(fields, dict):
            raise ValueError("the payload in the record's Connect envelope is not an object")
    if "op" in fields and _is_change(fields):
        return _unwrap_change(fields)
    if "__op" in fields or "__deleted" in fields:
        return _unwrap_flattened(fields)
    return fields


def unwrap_connect(content: Any) -> Any:
    """What Connect's JSON converter wrapped, with its times and decimals spelled out."""
    if not isinstance(content, dict) or content.keys() != {"schema", "payload"}:
        return content
    schema = content["schema"]
    if schema is not None and not (isinstance(schema, dict) and "type" in schema):
        return content
    try:
        return spell_out(content["payload"], schema or {})
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"the payload does not fit its Connect schema ({error})") from None


def spell_out(value: Any, schema: Mapping[str, Any]) -> Any:
    """Connect writes a time as a count, and a decimal as bytes. Make them ISO 8601 and a number."""
    name = schema.get("name")
    if name in TIME_UNITS and type(value) is int:
        try:
            return (EPOCH + timedelta(microseconds=value * TIME_UNITS[name])).isoformat()
        except OverflowError:  # how databases write "never"
            return None
    if name == f"{CONNECT}Decimal" and isinstance(value, str):
        return as_decimal(base64.b64decode(value), int(schema["parameters"]["scale"]))
    if isinstance(value, dict) and name == VARIABLE_DECIMAL:
        return as_decimal(base64.b64decode(value["value"]), value["scale"])
    if isinstance(value, dict) and "fields" in schema:
        inner = {field["field"]: field for field in schema["fields"]}
        return {key: spell_out(item, inner.get(key, {})) for key, item in value.items()}
    if isinstance(value, list) and "items" in schema:
        return [spell_out(item, schema["items"]) for item in value]
    return value


def as_decimal(unscaled: bytes, scale: int) -> int | float:
    """A whole number stays whole, since it may be a long id."""
    digits = int.from_bytes(unscaled, signed=True)
    return float(Decimal(digits).scaleb(-scale)) if scale else digits


def _is_change(fields: Fields) -> bool:
    """Debezium names its connector. Without that, a record must have only an envelope's fields."""
    source = fields.get("source")
    if isinstance(source, dict) and "connector" in source:
        return True
    has_row = isinstance(fields.get("before"), dict) or isinstance(fields.get("after"), dict)
    return has_row and fields.keys() <= ENVELOPE


def _unwrap_change(fields: Fields) -> Fields | None:
    operation, before, after = fields["op"], fields.get("before"), fields.get("after")
    if not _leaves_row(operation):
        return None
    if isinstance(after, str):
        raise ValueError("the row is JSON within JSON: flatten it with ExtractNewDocumentState")
    if not isinstance(after, dict):
        raise ValueError("the insert or update has no row as its 'after'")
    if operation == UPDATE:
        return Update(after, before if isinstance(before, dict) else None)
    return after


def _unwrap_flattened(fields: Fields) -> Fields | None:
    """Debezium's ExtractNewRecordState adds fields such as __op to the row itself."""
    operation = fields.get("__op", INSERTS[0])
    if fields.get("__deleted") in ("true", True) or not _leaves_row(operation):
        return None
    row = {name: value for name, value in fields.items() if not name.startswith("__")}
    return Update(row) if operation == UPDATE else row


def _leaves_row(operation: object) -> bool:
    if operation not in (*INSERTS, UPDATE, *WITHOUT_ROW):
        raise ValueError(f"the change's operation {operation!r} is none of Debezium's")
    return operation not in WITHOUT_ROW
