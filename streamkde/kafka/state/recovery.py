"""Work out how a learner carries on, and notice whatever would break the promise."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from streamkde.kafka.client import Offsets, Partition, Topic, Topics
from streamkde.kafka.errors import ServiceError
from streamkde.kafka.job import Job, Rules
from streamkde.kafka.state.journal import History, Place, Step
from streamkde.kafka.state.saves import Found


@dataclass(frozen=True)
class Recovery:
    """`refuse(problem, remedy)` raises, or with `force` warns and returns."""

    job: Job
    inputs: Mapping[str, Topic]
    force: bool
    refuse: Callable[[str, str], None]

    def partitions(self) -> list[Partition]:
        """Those of the job's shard, the events' first."""
        counts = {name: topic.partitions for name, topic in self.inputs.items()}
        shard, count = sorted(set(self.job.partitions or ())), counts[self.job.topic]
        if not set(shard) <= set(range(count)):
            raise ServiceError(f"--partitions: {self.job.topic} has only 0 to {count - 1}")
        if shard and len(set(counts.values())) > 1:
            raise ServiceError("--partitions needs as many partitions of labels as of events")
        return [Partition(name, n) for name in counts for n in shard or range(counts[name])]

    def rivals(self, history: History) -> list[str]:
        """The shards that would have to give way to this one."""
        if history.rivals:
            others = " and ".join(history.rivals)
            self.refuse(f"this learner overlaps the one of partitions {others}", "replace it")
        return history.rivals

    def steps(self, history: History, found: Found, rules: Rules) -> list[Step] | None:
        """The steps that the saved model lacks, or None if a new history has to begin."""
        saved, end, model = found.saved, history.end, self.job.model
        place = saved.place if saved else None
        steps = history.since(place) if place else None
        has_worked = end is not None and end.step > 0
        if saved and saved.rules and saved.rules.uses_registry and not rules.uses_registry:
            self.refuse("this job has been run with --schema-registry", "go on without one")
        if steps is not None:
            if found.offered and has_worked:
                self.refuse(f"the model {model} is not the one this learner saved", "go on with it")
            return [step for step in steps if self._is_current(step.place)]
        if end is None and place is not None:
            self.refuse(
                f"the model {model} is another learner's, or the state topic has been emptied",
                "start from it",
            )
        elif has_worked:
            self.refuse(
                f"the model {model} is missing, out of date, or not the one this learner saved",
                "go on without the rows that it lacks",
            )
        return None

    def offsets(self, history: History, saved: Place | None, topics: Topics) -> Offsets:
        """Where to read on: after the last record that any shard has answered, or at --start."""
        partitions = self.partitions()
        starts, ends = topics.starts(partitions), topics.ends(partitions)
        known = {
            Partition(topic, partition): (offset, place.topic_ids[topic])
            for place in ([saved] if saved else []) + history.places
            for topic, partition, offset in place.offsets
        }
        # A partition that is added to a running job is read whole.
        is_new = history.end is None and known.keys().isdisjoint(partitions)
        offsets = topics.at(partitions, self.job.start) if is_new else dict(starts)
        for each in known.keys() & partitions:
            (offset, topic_id), name = known[each], f"{each.topic}/{each.partition}"
            if self.inputs[each.topic].is_recreated(topic_id):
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

    def _is_current(self, place: Place) -> bool:
        """False if a topic has been recreated since, so that its offsets mean other records."""
        ids = place.topic_ids
        return not any(topic.is_recreated(ids.get(name)) for name, topic in self.inputs.items())
