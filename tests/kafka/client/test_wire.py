"""The records of a batch, beside the client's own reading and writing of them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from streamkde.kafka.client import Partition
from streamkde.kafka.client.unpacking import PartitionRecords
from streamkde.kafka.client.wire import fill_batch

# Lengths on either side of where a varint gains a byte.
LONG = st.sampled_from([63, 64, 8191, 8192]).map(bytes)
BYTES = st.none() | st.binary(max_size=5) | LONG
HEADERS = st.lists(st.tuples(st.text(max_size=3), BYTES), max_size=2)
TIMES = st.integers(1, 2**42)


def closed(builder):
    builder.close()
    return bytes(builder.buffer())


def unpack(log, **options):
    return PartitionRecords(0, Partition("t", 0), MemoryRecords(log), **options).take()


def contents(records):
    return [(r.offset, r.timestamp, r.key, r.value, list(r.headers)) for r in records]


@pytest.mark.parametrize(("magic", "codec"), [(2, 0), (2, 1), (1, 0)])
@settings(derandomize=True, deadline=None, max_examples=50)
@given(records=st.lists(st.tuples(TIMES, BYTES, BYTES, HEADERS), min_size=1, max_size=5))
def test_what_the_client_wrote_is_read_as_it_reads_it(magic, codec, records):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 20)
    for time, key, value, headers in records * 20:
        builder.append(time, key, value, headers if magic == 2 else [])
    log = closed(builder)
    batches = iter(MemoryRecords(log).next_batch, None)
    assert contents(unpack(log)) == contents(record for batch in batches for record in batch)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(BYTES, BYTES, HEADERS), max_size=5), st.integers(100, 30_000))
def test_a_batch_is_filled_with_the_bytes_that_the_client_would_write(records, size):
    messages = [("t", 0, *record) for record in records * 20]
    ours, theirs = MemoryRecordsBuilder(2, 0, size), MemoryRecordsBuilder(2, 0, size)
    for builder in (ours, theirs):
        builder.append(7, None, b"first")
    stop = fill_batch(ours, messages, fill_batch(ours, messages[:3], 0))
    for _, _, key, value, headers in messages[:stop]:
        assert theirs.append(7, key, value, [(name, each or b"") for name, each in headers])
    assert (ours.next_offset(), closed(ours)) == (theirs.next_offset(), closed(theirs))
    assert fill_batch(ours, messages, 0) == 0  # once closed, it takes no more


def test_a_batch_takes_as_many_as_fit():
    builder = MemoryRecordsBuilder(2, 0, 1000)
    builder.append(7, None, b"first")
    assert fill_batch(builder, [("t", 0, None, bytes(40), ())] * 100, 0) == 19
    assert 950 < len(closed(builder)) <= 1000


@pytest.mark.parametrize("place", [60, 61, 66])  # the count, the record's length, the value's
def test_a_damaged_batch_is_an_error_even_without_checksums(place):
    builder = MemoryRecordsBuilder(2, 0, 1000)
    builder.append(7, None, b"value")
    log = bytearray(closed(builder))
    log[place] += 2
    with pytest.raises(CorruptRecordError, match="t/0 is damaged at 0"):
        unpack(bytes(log), check_crcs=False)
