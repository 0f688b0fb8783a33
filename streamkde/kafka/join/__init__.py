"""Events that wait for their labels, and labels for their events.

join.py       what waits and what expires; the changes since the last save are in memory
store.py      all that has been saved, in SQLite on the local disk
changelog.py  the same in a topic, from which any learner can rebuild the store
"""

from streamkde.kafka.join.changelog import Changelog
from streamkde.kafka.join.entries import Entry, Kind
from streamkde.kafka.join.join import Join
from streamkde.kafka.join.migration import import_waiting_room
from streamkde.kafka.join.store import Store, is_damage

__all__ = ["Changelog", "Entry", "Join", "Kind", "Store", "import_waiting_room", "is_damage"]
