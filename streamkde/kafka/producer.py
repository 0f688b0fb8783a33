"""Send recorded rows to a topic, as JSON records."""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from streamkde.kafka.client import Cluster, KafkaError, Sender, Topics
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.formats import look_up
from streamkde.records import as_category

Row = Mapping[str, Any]

CATCH_UP_SECONDS = 0.1


def produce(
    rows: Iterable[Row],
    cluster: Cluster,
    topic: str,
    *,
    key: str | None = None,
    rate: float | None = None,
    partitions: int | None = None,
) -> int:
    """Send `rows` flat out, or at `rate` a second, and return how many there were.

    The field `key` gives each record its key. A missing topic is created, with `partitions`.
    """
    if rate is not None and not rate > 0:
        raise ValueError("--rate must be above zero")
    rows = iter(rows)
    first = list(itertools.islice(rows, 1))  # a source that cannot be read creates no topic
    rows, sender = itertools.chain(first, rows), None
    try:
        with cluster.admin() as admin:
            Topics(admin).ensure(topic, partitions)
        with Sender(cluster, topic) as sender:
            for number, row in enumerate(_paced(rows, rate) if rate else rows):
                sender.send(_key(row, key, number) if key else None, msgspec.json.encode(row))
        return sender.delivered
    except KafkaError as error:
        delivered = sender.delivered if sender else 0
        raise ServiceError(f"stopped after {delivered:,} delivered rows: {error}") from None


def _paced(rows: Iterable[Row], rate: float) -> Iterator[Row]:
    """After a stall, catch up by a little only: a burst is not what was asked for."""
    due = time.monotonic()
    for row in rows:
        time.sleep(max(due - time.monotonic(), 0))
        due = max(due, time.monotonic() - CATCH_UP_SECONDS) + 1 / rate
        yield row


def _key(row: Row, name: str, number: int) -> bytes:
    value = as_category(look_up(row, name))
    if value is None:
        raise ValueError(f"row {number + 1} has no {name!r} for its key")
    return str(value).encode()
