"""The changes of concept that a model has noticed: one for each, however many alarms it sets off.

It takes the alarms of two members, or the one on the loss of the model as a whole. Alarms tell of
the same change if one's loss had begun to rise before the other rang.
"""

from __future__ import annotations

import numpy as np

from streamkde.compiled import Array, State, array, compiled, part, rows_up_to
from streamkde.compiled.maths import log
from streamkde.densities.shared.forgetting import ChangeAlarm
from streamkde.space import Row

KEPT = 256  # changes whose rows are remembered
QUORUM = 2  # alarms of members
ECHO = 200  # rows after an alarm in which a rise of the loss is still put down to its change
LEAST_PROBABILITY = 1e-3  # so that the loss of one row is bounded


class Changes(State):
    room = rows_up_to(KEPT)

    alarm: ChangeAlarm = part()
    count: int = 0
    rows: Array = array(np.int64, "room")  # a ring
    first_alarm: int = -ECHO  # the row of the first of the alarms that belong together
    alarms: int = 0  # how many they are

    def __init__(self) -> None:
        super().__init__(alarm=ChangeAlarm())

    @compiled
    def watch(self, row: Row) -> None:
        """Take the alarms that tuning on a row has set off."""
        if self.alarm.rings(row, -log(row.posterior[row.label] + LEAST_PROBABILITY)):
            row.alarms += QUORUM - 1
        if not row.alarms:
            return
        if row.rising_since >= self.first_alarm + ECHO:
            self.first_alarm, self.alarms = row.serial, 0
        if self.alarms < QUORUM <= self.alarms + row.alarms:
            self.rows[self.count % KEPT] = row.serial + 1
            self.count += 1
        self.alarms += row.alarms
        row.alarms = 0

    def latest(self) -> list[int]:
        return sorted(self.rows[: self.count].tolist())
