"""Which classes have gone for good, so that a stream whose labels turn over stays cheap.

A table that is sorted by class, or by anything that goes with it, also falls silent on most
classes, and must lose none. So the bar is high, and a class that came in one run stays to the last.
"""

from __future__ import annotations

import numpy as np

from streamkde.compiled import Array
from streamkde.space import Space

# With more classes than the first number, one may retire after so many rows without it.
QUIET_ROWS = {64: 20_000, 512: 2048}
USUAL_GAPS = 50  # the silence must also be this many of the class's own gaps between rows
IN_ONE_RUN = 1.5  # a smaller mean gap


def quiet_classes(space: Space) -> Array:
    """By class, whether it could give up its place to a new one at the limit."""
    return space.rows - space.class_last[: space.classes] >= min(QUIET_ROWS.values())


def gone_classes(space: Space) -> Array:
    """By class, whether to retire it now."""
    count = space.classes
    least = min((rows for most, rows in QUIET_ROWS.items() if count > most), default=np.inf)
    first, last = space.class_first[:count], space.class_last[:count]
    gap = (last - first + 1) / space.class_rows[:count].clip(1)
    return (gap > IN_ONE_RUN) & (space.rows - last >= np.maximum(least, USUAL_GAPS * gap))
