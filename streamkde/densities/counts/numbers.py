"""What the sample shows of each field's numbers: whether they are few, measured, or ids."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamkde.space import Space, aspects

MANY_NUMBERS = 48  # fields; with more, nearly all are measurements
SETTLED_ROWS = 1024  # before that, any value may yet come again
FEW_VALUES, SOME_VALUES, MANY_VALUES = 12, 24, 256
CONTINUOUS = 0.8  # a larger share of distinct values, and a fraction seldom comes again
SCATTERED = 4  # the mean step between whole numbers that are not a count of anything


class Numbers(NamedTuple):
    size: int = 0
    distinct: int = 0
    are_whole: bool = True
    width: float = 0.0

    def need_bins(self) -> bool:
        return not self._are_at_most(FEW_VALUES)

    def may_repeat(self, counts_all: bool, is_wide: bool) -> bool:
        """Whether each value is worth counting as itself. Unless `counts_all`, only an id is."""
        if is_wide:
            return self.look_like_ids() and self.distinct > MANY_VALUES
        if not counts_all and self._are_at_most(SOME_VALUES):
            return False
        is_coarse, is_early = self.distinct <= CONTINUOUS * self.size, self.size < SETTLED_ROWS
        return self.are_whole or (is_coarse or is_early if counts_all else is_coarse and is_early)

    def look_like_ids(self) -> bool:
        is_scattered = self.distinct > FEW_VALUES and self.width > SCATTERED * self.distinct
        is_varied = is_scattered or self.distinct > MANY_VALUES
        return self.are_whole and self.size >= SETTLED_ROWS and is_varied

    def _are_at_most(self, values: int) -> bool:
        """A constant has yet to show what it is."""
        return 1 < self.distinct <= values < self.size / 2


def study_numbers(space: Space) -> dict[int, Numbers]:
    """By field, for those that have a feature of numbers."""
    features = np.flatnonzero(space.aspect[: space.features] == aspects.AMOUNT)
    rows, first = space.sample.size, space.sample.raw[: min(space.sample.size, 1), features]
    found = dict.fromkeys(space.source[features].tolist(), Numbers(are_whole=False))
    if len(features) > MANY_NUMBERS:  # only ids matter, and they are whole numbers of a wide range
        is_wide = space.highest[features] - space.lowest[features] > MANY_VALUES
        features = features[is_wide & ~(first > np.floor(first)).any(axis=0)]
        rows = min(rows, SETTLED_ROWS)
    columns = np.sort(space.sample.raw[:rows, features].T)  # gaps come last
    has_fraction = (columns > np.floor(columns)).any(axis=1)
    current = space.record.cell.view(np.float64)[space.source[features]]
    has_fraction |= (space.present[features] == 0) & (current > np.floor(current))  # a first value
    facts = (
        (columns == columns).sum(axis=1),
        (columns[:, 1:] > columns[:, :-1]).sum(axis=1) + 1,
        ~has_fraction,
        space.highest[features] - space.lowest[features],
    )
    numbers = map(Numbers, *(fact.tolist() for fact in facts))
    return found | dict(zip(space.source[features].tolist(), numbers, strict=True))
