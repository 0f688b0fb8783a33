import pytest

import streamkde
from streamkde.kafka import ServiceError
from tests.kafka.lab import PATIENCE, label_counts, make_rows, wait_until

ROWS = make_rows(900)


@pytest.fixture(autouse=True)
def topic(lab):
    lab.create(lab.events, partitions=3)
    lab.send(ROWS[:600])


def test_shards_merge_and_one_learner_carries_on(lab):
    paths = [lab.folder / "first.skde", lab.folder / "second.skde"]
    shards = [
        lab.start(lab.learner(model=path, partitions=partitions, stop_at_end=True))
        for path, partitions in zip(paths, [(0, 2), (1,)], strict=True)
    ]
    for shard in shards:
        shard.result(PATIENCE)
    lab.assert_one_result_each()
    first, second = map(streamkde.load, paths)
    assert second.rows == sum(partition == 1 for _, partition, _ in lab.sent)
    first.merge(second).save(lab.model)
    assert lab.saved().class_counts == label_counts(ROWS[:600])

    lab.send(ROWS[600:])
    assert lab.learn(force=True).model.class_counts == label_counts(ROWS)
    lab.assert_one_result_each()


def test_an_overlapping_shard_is_refused_unless_it_is_to_replace_the_other(lab):
    first = lab.learner(partitions=(0, 1))
    running = lab.start(first)
    wait_until(lambda: first.status.lag == 0)
    with pytest.raises(ServiceError, match=r"overlaps the one of partitions 0,1.*--force"):
        lab.learn(partitions=(1, 2), model=lab.folder / "other.skde")
    assert first.status.restarts == 0

    lab.learn(partitions=(1, 2), model=lab.folder / "other.skde", force=True)
    with pytest.raises(ServiceError, match="another learner has taken over"):
        running.result(PATIENCE)
    lab.assert_one_result_each()


def test_two_shards_cannot_share_a_model(lab):
    lab.learn(partitions=(0,))
    with pytest.raises(ServiceError, match="is another learner's"):
        lab.learn(partitions=(1,))


def test_a_partition_that_does_not_exist(lab):
    with pytest.raises(ServiceError, match="has only 0 to 2"):
        lab.learn(partitions=(2, 3))
