"""Read again the records that the journal lists, step by step."""

import contextlib
from collections.abc import Callable, Iterator

from streamkde.kafka.client import Cluster, Partition, Record, fetch_share, read_range
from streamkde.kafka.state.journal import Span, Step


def reread(
    steps: list[Step], cluster: Cluster, on_loss: Callable[[Span, int], None]
) -> Iterator[tuple[Step, list[list[Record]]]]:
    """Each step with the records of its spans. `on_loss` is told how many of a span's are gone."""
    spans: dict[Partition, list[Span]] = {}
    for span in (span for step in steps for span in step.spans):
        spans.setdefault(Partition(span.topic, span.partition), []).append(span)
    with contextlib.ExitStack() as readers:
        streams = {}
        for partition, own in spans.items():
            share = fetch_share(cluster, len(spans))
            records = read_range(cluster, partition, own[0].start, own[-1].end, **share)
            readers.callback(records.close)
            streams[partition] = _by_span(own, records)
        for step in steps:
            runs = [next(streams[Partition(span.topic, span.partition)]) for span in step.spans]
            for span, run in zip(step.spans, runs, strict=True):
                if len(run) < span.count:
                    on_loss(span, span.count - len(run))
            yield step, runs


def _by_span(spans: list[Span], records: Iterator[Record]) -> Iterator[list[Record]]:
    """Deal one partition's records out to its spans."""
    record = next(records, None)
    for span in spans:
        taken = []
        while record is not None and record.offset < span.end:
            if record.offset >= span.start:
                taken.append(record)
            record = next(records, None)
        yield taken
