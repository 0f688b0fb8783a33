"""Which of a job's learners works, and when a standby may take its place.

The owner writes a heartbeat to the state topic. The lease only keeps learners from displacing one
another without need: it is the broker's fencing that keeps the promise.
"""

import contextlib
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from streamkde.kafka.client import PERMANENT, Cluster, KafkaError, Reader, Sender, Topics
from streamkde.kafka.state.journal import ALIVE, RELEASED, History, Journal

CLOSING_SECONDS = 2


class Lease:
    """It runs out after `session_timeout_ms` without a heartbeat, as a group's membership does."""

    def __init__(self, cluster: Cluster, journal: Journal) -> None:
        self.token = uuid.uuid4().hex.encode()
        self._cluster, self._journal = cluster, journal
        # Standbys that all moved at the same moment would fence one another.
        self._seconds = cluster.settings["session_timeout_ms"] / 1000 * random.uniform(1, 1.2)
        self._interval = cluster.settings["heartbeat_interval_ms"] / 1000

    def is_free(self, history: History) -> bool:
        return history.is_released or history.owner == self.token or self._is_old(history)

    def await_turn(self, history: History, topics: Topics, meanwhile: Callable[[], None]) -> None:
        """Return once the owner has left or fallen silent."""
        partition = self._journal.partition
        settings = {"isolation_level": "read_uncommitted", "auto_offset_reset": "earliest"}
        # From here on go by this machine's clock alone, and only by what has been read to its end.
        heard = time.monotonic() - max(self._age(history), 0)
        with Reader(self._cluster, {partition: history.next_offset}, **settings) as reader:
            while True:
                meanwhile()
                looked, end = time.monotonic(), topics.ends([partition])[partition]
                while history.add(reader.poll().get(partition, ())):
                    heard = time.monotonic()
                    if reader.positions[partition] >= end:
                        break
                is_current = reader.positions.get(partition, 0) >= end
                if history.is_released or (is_current and looked - heard > self._seconds):
                    return
                time.sleep(self._interval / 4)

    @contextlib.contextmanager
    def held(self, is_alive: Callable[[], bool]) -> Iterator[None]:
        """Send heartbeats while `is_alive()`, from a thread, since a restore can take long.

        Leaving releases the lease, unless the cause is an error after which the owner starts over.
        """
        sender = Sender(self._cluster, self._journal.topic, 0)
        done, is_leaving = threading.Event(), True

        def beat() -> None:
            with contextlib.suppress(KafkaError), sender:
                while not done.wait(self._interval):
                    if is_alive():
                        sender.send(self._journal.key(ALIVE), self.token)
                if is_leaving:
                    sender.send(self._journal.key(RELEASED), self.token)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        except KafkaError as error:
            is_leaving = isinstance(error, PERMANENT)
            raise
        finally:
            done.set()
            thread.join(CLOSING_SECONDS)
            sender.close()

    def _is_old(self, history: History) -> bool:
        return self._age(history) > self._seconds

    @staticmethod
    def _age(history: History) -> float:
        return time.time() - history.last_write / 1000
