"""When the rows of a stream happened, kept for a bounded number of them."""

from __future__ import annotations

import numpy as np

from streamkde.files.clock import IN_ORDER, orderliness

MOST_POINTS = 2048
# Numbers below this, a few years after 1970, count from the start of a recording and are no dates.
EARLIEST_DATE = 1e8


class Timeline:
    """The times of evenly spaced rows."""

    def __init__(self) -> None:
        self._numbers, self._times = np.empty(0, int), np.empty(0)
        self._spacing = 1

    def add(self, numbers: np.ndarray, times: np.ndarray) -> None:
        """Note the next rows. A time is in Unix seconds, or NaN."""
        numbers, times = np.r_[self._numbers, numbers], np.r_[self._times, times]
        while numbers.max(initial=0) > self._spacing * MOST_POINTS:
            self._spacing *= 2
        kept = ((numbers - 1) % self._spacing == 0) & ~np.isnan(times)
        self._numbers, self._times = numbers[kept], times[kept]

    @property
    def is_axis(self) -> bool:
        """Whether the times are dates that rise with the rows, so that a chart can run on them."""
        times = self._times
        varied = len(np.unique(times)) > 2
        return varied and abs(times).max() > EARLIEST_DATE and orderliness(times) >= IN_ORDER

    def dates(self, numbers: np.ndarray) -> np.ndarray:
        """About when the rows with these numbers happened."""
        seconds = np.interp(numbers, self._numbers, np.sort(self._times))
        return (seconds * 1000).astype("datetime64[ms]")
