import gc
import weakref

from streamkde.kafka.client import Partition, Reader


class Batch:
    """Stands for what the caller of a poll has in its local variables."""


def test_a_poll_that_times_out_leaves_nothing_for_the_garbage_collector(lab):
    def poll():
        batch = Batch()
        assert reader.poll(wait=False) == {}
        return weakref.ref(batch)

    lab.create(lab.events)
    gc.disable()
    lab.callback(gc.enable)
    with Reader(lab.cluster, {Partition(lab.events, 0): 0}) as reader:
        batches = [poll() for _ in range(100)]
    assert [batch for batch in batches if batch() is not None] == []
