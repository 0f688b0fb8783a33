import pickle
import random

import pytest
from river import dummy

from streamkde.kafka import ServiceError, load
from streamkde.kafka.client import read_range
from tests.kafka.lab import make_rows, wait_until


def large_model():
    model = dummy.PriorClassifier()
    model.ballast = random.Random(0).randbytes(1_600_000)
    return model


def test_a_large_model_in_chunks_survives_compaction(lab):
    topic = f"{lab.name}-model"
    lab.create(lab.events)
    eager = {"segment_bytes": 1 << 20, "min_cleanable_dirty_ratio": 0}
    lab.create(topic, cleanup_policy="compact", **eager)
    for _ in range(3):
        lab.send(make_rows(10))
        lab.learn(large_model(), pickle, model=f"kafka:{topic}")

    # Six saves of four chunks shrink to two generations, their manifest, and the open segment.
    wait_until(lambda: len(lab.records(topic)) <= 2 * 4 + 1 + 3)
    assert max(len(record.value) for record in lab.records(topic)) < 512 << 10
    model = lab.learn(dummy.PriorClassifier(), pickle, model=f"kafka:{topic}").model
    assert (model.n, model.ballast) == (30, large_model().ballast)


def test_an_ordinary_topic_is_not_used_for_a_model(lab):
    lab.create(lab.events)
    lab.create(lab.labels)
    with pytest.raises(ServiceError, match=r"cleanup.policy=compact"):
        lab.learn(model=f"kafka:{lab.labels}")
    assert lab.records(lab.labels) == []


def test_a_topic_of_other_records_is_refused_at_its_last_ones(lab, monkeypatch):
    starts = []

    def note_start(cluster, partition, start, end):
        starts.append(start)
        return read_range(cluster, partition, start, end)

    monkeypatch.setattr("streamkde.kafka.state.stores.read_range", note_start)
    lab.create(lab.events)
    lab.send(make_rows(1000))
    with pytest.raises(ServiceError, match="holds no whole model"):
        load(lab.cluster, lab.events)
    assert min(starts) > 900


@pytest.mark.parametrize("group", ["my job", "x" * 245])
def test_a_group_that_cannot_name_its_topics(lab, group):
    lab.create(lab.events)
    with pytest.raises(ServiceError, match=r"cannot name a topic: .* named after --group"):
        lab.learn(group=group)
