"""Read a topic as one member of a consumer group."""

from collections.abc import Callable

from kafka.errors import CommitFailedError, NoOffsetForPartitionError, OffsetOutOfRangeError
from kafka.structs import ConsumerGroupMetadata, MemberState

from streamkde.kafka.client.cluster import Cluster
from streamkde.kafka.client.reader import Fetched, Offsets, Reader

JOIN_MS = 2000


class Member(Reader):
    """A reader whose partitions and offsets are its group's.

    Where the group has no offset, it starts at `starts`, or else at the beginning. If retention has
    passed an offset, `on_loss` is told which, and reading goes on unless it raises.
    """

    def __init__(
        self,
        cluster: Cluster,
        group: str,
        topic: str,
        starts: Offsets,
        on_loss: Callable[[str], None],
    ) -> None:
        super().__init__(cluster, {}, group_id=group)
        self.has_joined = False
        self._starts, self._on_loss = starts, on_loss
        self._consumer.subscribe([topic])
        self._previous = self._current = self._consumer.group_metadata()

    def poll(self, wait: bool = True, limit: int | None = None) -> Fetched:
        self.has_joined = self._join()
        self.positions = {}
        fetched = self._poll_from_a_valid_offset(wait, limit) if self.has_joined else {}
        self._previous, self._current = self._current, self._consumer.group_metadata()
        return fetched

    @property
    def is_settled(self) -> bool:
        """Whether no rebalance touched the last poll, whose positions may else be out of date."""
        return self._is_stable() and self._previous == self._current

    def identity(self) -> ConsumerGroupMetadata:
        """What to commit offsets with. The broker cannot fence offsets that name no generation."""
        if not self._is_stable():
            raise CommitFailedError
        return self._current

    def _is_stable(self) -> bool:
        return self._current.state is MemberState.STABLE and self._current.generation_id > 0

    def _poll_from_a_valid_offset(self, wait: bool, limit: int | None) -> Fetched:
        try:
            return super().poll(wait, limit)
        except NoOffsetForPartitionError as error:
            for partition in error.args[0]:
                if partition in self._starts:
                    self._consumer.seek(partition, self._starts[partition])
                else:
                    self._consumer.seek_to_beginning(partition)
        except OffsetOutOfRangeError as error:
            ((partition, offset),) = error.args[0].items()
            self._on_loss(f"offset {offset} of {partition.topic}/{partition.partition}")
            self._consumer.seek_to_beginning(partition)
        return {}

    def _join(self) -> bool:
        """See a rebalance through.

        The client drops the result of a join that outlasts one poll. It can then stay without
        partitions and heartbeats for ever, or go on with those that it has lost.
        """
        coordinator = self._consumer._coordinator
        if self._consumer.group_metadata().state is not MemberState.STABLE:
            coordinator.request_rejoin()
        return not coordinator.need_rejoin() or coordinator.ensure_active_group(JOIN_MS)
