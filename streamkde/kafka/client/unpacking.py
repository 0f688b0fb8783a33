"""Turn fetched batches into records, in place of the client's own loop.

That one fails on a transaction marker which the log cleaner has emptied (KAFKA-7467). It also
spends much of its time on sizes, checksums and deserializers that nothing here uses.
"""

from collections.abc import Iterator
from typing import Any

from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.protocol.consumer import IsolationLevel

from streamkde.kafka.client.wire import FetchedRecord, read_batch


class PartitionRecords(Fetcher.PartitionRecords):
    def _unpack_records(
        self, tp: TopicPartition, batches: Any, *deserializers: None
    ) -> Iterator[FetchedRecord]:
        topic, partition = tp
        for batch in iter(batches.next_batch, None):
            if self.check_crcs and not batch.validate_crc():
                raise CorruptRecordError(f"{topic}/{partition} is damaged at {batch.base_offset}")
            self.bytes_read += batch.size_in_bytes
            is_modern = batch.magic >= 2  # older batches know nothing of transactions
            if not (is_modern and self._is_hidden(batch)):
                read = read_batch if is_modern else _read_old_batch
                for record in read(batch, topic, partition):
                    self.next_fetch_offset = record.offset + 1
                    yield record
            if is_modern:  # compaction may have removed its last records
                self.next_fetch_offset = batch.next_offset
        self.drain()

    def _is_hidden(self, batch: Any) -> bool:
        """Whether a batch is a transaction's marker, or was aborted and is not to be read."""
        self.leader_epoch = batch.leader_epoch
        if self.isolation_level != IsolationLevel.READ_COMMITTED or not batch.has_producer_id():
            return batch.is_control_batch
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.is_control_batch and any(marker.abort for marker in batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return batch.is_control_batch or self._is_batch_aborted(batch)


def _read_old_batch(batch: Any, topic: str, partition: int) -> list[FetchedRecord]:
    return [
        FetchedRecord(topic, partition, old.offset, old.timestamp or 0, old.key, old.value, (), -1)
        for old in batch
    ]
