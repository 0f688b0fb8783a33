"""Work out how a learner carries on, and notice whatever would break the promise."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from streamkde.kafka.cluster import Cluster
from streamkde.kafka.job import Job
from streamkde.kafka.journal import Entry, History, Place, Span
from streamkde.kafka.topics import Topic, Topics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recovery:
    """`refuse(problem, remedy)` raises, or returns if the user has chosen to go on regardless."""

    job: Job
    inputs: Mapping[str, Topic]
    refuse: Callable[[str, str], None]

    def rivals(self, history: History) -> list[str]:
        """The shards that would have to give way to this one."""
        if history.rivals:
            others = " and ".join(history.rivals)
            self.refuse(f"this learner overlaps the one of partitions {others}", "replace it")
        return history.rivals

    def entries(self, history: History, saved: Place | None) -> list[Entry] | None:
        """The steps that the saved model lacks, or None if a new history has to begin."""
        entries = history.since(saved) if saved else None
        if entries is not None:
            return [entry for entry in entries if self._is_current(entry.place)]
        model = self.job.model
        if history.end is None and saved is not None:
            self.refuse(
                f"the model {model} is another learner's, or the state topic has been emptied",
                "start from it",
            )
        elif history.end is not None and history.end.step > 0:
            self.refuse(
                f"the model {model} is missing, out of date, or not the one this learner saved",
                "go on without the rows that it lacks",
            )
        return None

    def offsets(
        self,
        history: History,
        saved: Place | None,
        partitions: list[TopicPartition],
        topics: Topics,
    ) -> dict[TopicPartition, int]:
        """Where to read on: after the last record that any shard has answered."""
        starts, ends = topics.starts(partitions), topics.ends(partitions)
        known = {
            TopicPartition(topic, partition): (offset, place.topic_ids[topic])
            for place in ([saved] if saved else []) + history.places
            for topic, partition, offset in place.offsets
        }
        offsets = dict(starts)
        for each in known.keys() & partitions:
            (offset, topic_id), name = known[each], f"{each.topic}/{each.partition}"
            if topic_id != self.inputs[each.topic].id:
                self.refuse(f"the topic {each.topic} was recreated", "read it from its start")
            elif offset < starts[each]:
                lost = f"offsets {offset} to {starts[each] - 1} of {name}"
                self.refuse(f"retention has deleted {lost} before they were read", "skip them")
            elif offset > ends[each]:
                self.refuse(f"{name} has been cut short of offset {offset}", "go on from its end")
                offsets[each] = ends[each]
            else:
                offsets[each] = offset
        return offsets

    def reread(self, entries: list[Entry], cluster: Cluster) -> Iterator[list[ConsumerRecord]]:
        """The records of `entries`, span by span, in the order in which they were handled."""
        spans = [span for entry in entries for span in entry.spans]
        if spans:
            log.info("relearning %d records since the last save", sum(s.count for s in spans))
        with contextlib.ExitStack() as readers:
            streams = {
                partition: _by_span(own, readers.enter_context(_read(cluster, partition, own)))
                for partition, own in _by_partition(spans).items()
            }
            for span in spans:
                records = next(streams[TopicPartition(span.topic, span.partition)])
                if len(records) != span.count:
                    self.refuse(
                        f"retention or compaction has deleted records of {span.topic}/"
                        f"{span.partition} from offset {span.start}, which the saved model lacks",
                        "go on without them",
                    )
                yield records

    def _is_current(self, place: Place) -> bool:
        """False if a topic has been recreated since, so that its offsets mean other records."""
        return all(place.topic_ids.get(name, t.id) == t.id for name, t in self.inputs.items())


def _by_partition(spans: list[Span]) -> dict[TopicPartition, list[Span]]:
    grouped: dict[TopicPartition, list[Span]] = {}
    for span in spans:
        grouped.setdefault(TopicPartition(span.topic, span.partition), []).append(span)
    return grouped


def _read(cluster: Cluster, partition: TopicPartition, spans: list[Span]) -> contextlib.closing:
    return contextlib.closing(cluster.read(partition, spans[0].start, spans[-1].end))


def _by_span(
    spans: list[Span], records: Iterator[ConsumerRecord]
) -> Iterator[list[ConsumerRecord]]:
    """Deal one partition's records out to its spans."""
    record = next(records, None)
    for span in spans:
        taken = []
        while record is not None and record.offset < span.end:
            if record.offset >= span.start:
                taken.append(record)
            record = next(records, None)
        yield taken
