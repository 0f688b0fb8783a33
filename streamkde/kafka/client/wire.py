"""Read and write the records within a batch, at under half the cost of the client's own code.

A record is its length, a byte of attributes, its timestamp and its offset as differences from the
batch's, its key, its value and its headers. Each number is a zigzag varint, and a length of -1 is
null. The batch's own header, its checksum and its compression are left to the client.
"""

import functools
from collections.abc import Sequence
from typing import Any

import msgspec
from kafka.errors import CorruptRecordError
from kafka.record.util import decode_varint, encode_varint

Headers = Sequence[tuple[str, bytes | None]]
Message = tuple[str, int, bytes | None, bytes | None, Headers]  # topic, partition, key, value

NULL = b"\x01"
NO_HEADERS = b"\x00"
AT_THE_BATCHS_TIME = b"\x00\x00"  # no attributes, and no difference in time
LONGEST_LENGTH = 5  # bytes


class FetchedRecord(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    leader_epoch: int  # for the client's iterator


def read_batch(batch: Any, topic: str, partition: int) -> list[FetchedRecord]:
    """The records of a batch in the format of Kafka 0.11 and later."""
    batch._maybe_uncompress()
    data, at, records = bytes(batch._buffer), batch._pos, []
    first_offset, first_time, epoch = batch.base_offset, batch.first_timestamp, batch.leader_epoch
    appended = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    try:
        for _ in range(batch.records_count):
            length, start = decode_varint(data, at)
            later, at = decode_varint(data, start + 1)
            further, at = decode_varint(data, at)
            key, at = (None, at + 1) if data[at] == NULL[0] else _read_bytes(data, at)
            value, at = _read_bytes(data, at)
            headers, at = _read_headers(data, at) if data[at] else ((), at + 1)
            if at != start + length:
                raise ValueError("a record is not of its stated length")
            offset, time = first_offset + further, appended or first_time + later
            records.append(
                FetchedRecord(topic, partition, offset, time, key, value, headers, epoch)
            )
        if at != len(data):
            raise ValueError("a batch is not of its stated length")
    except (ValueError, IndexError) as error:
        where = f"{topic}/{partition} is damaged at {first_offset}"
        raise CorruptRecordError(f"{where}: {error}") from None
    return records


def _read_bytes(data: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = decode_varint(data, at)
    return (None, at) if length < 0 else (data[at : at + length], at + length)


def _read_headers(data: bytes, at: int) -> tuple[Headers, int]:
    count, at = decode_varint(data, at)
    headers = []
    for _ in range(count):
        name, at = _read_bytes(data, at)
        content, at = _read_bytes(data, at)
        headers.append(((name or b"").decode(errors="replace"), content))
    return headers, at


def fill_batch(batch: Any, messages: Sequence[Message], start: int) -> int:
    """Add the messages from `start` on to a batch that is being built, for as long as they fit.

    They take the time of the batch's first record. Returns where it stopped.
    """
    if batch.is_full():  # or closed
        return start
    builder, first = batch._builder, batch.next_offset()
    buffer, limit, offset = builder._buffer, builder._batch_size - LONGEST_LENGTH, first
    for index in range(start, len(messages)):
        _, _, key, value, headers = messages[index]
        record = b"".join(
            (
                AT_THE_BATCHS_TIME,
                _varint(offset),
                NULL if key is None else _varint(len(key)) + key,
                NULL if value is None else _varint(len(value)) + value,
                _write_headers(headers) if headers else NO_HEADERS,
            )
        )
        if len(buffer) + len(record) > limit:
            break
        buffer += _varint(len(record)) + record
        offset += 1
    batch.skip(offset - first)
    builder._num_records, builder._last_offset = offset, offset - 1
    return start + offset - first


def _write_headers(headers: Headers) -> bytes:
    """A null value becomes empty, as it must for the client, which fails on one."""
    parts = (part for name, content in headers for part in (name.encode(), content or b""))
    return _varint(len(headers)) + b"".join(_varint(len(part)) + part for part in parts)


@functools.lru_cache(maxsize=1 << 14)  # more than the records of a batch
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)
