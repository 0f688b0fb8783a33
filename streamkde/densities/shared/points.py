"""Stored rows in standard units, grouped by class so that a class is one run of slots."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from streamkde.compiled import (
    CLASSES,
    FEATURES,
    Array,
    Sizes,
    array,
    compiled,
    helper,
    part,
    scratch,
)
from streamkde.compiled.maths import log
from streamkde.densities.shared.search import FAR, Search
from streamkde.space import Row, RowStore, Space

GROW_EVERY = 256  # rows between chances for an unbounded store to grow
EVEN_SHARE = 0.15  # of the slots is split evenly among classes, and the rest by their rows


@helper
def log_ball(dimensions: int) -> float:
    """The log of the volume of the unit ball."""
    return dimensions / 2 * math.log(math.pi) - math.lgamma(dimensions / 2 + 1)


@helper
def bits(value: float) -> np.int32:
    """Floats that are not negative sort as their bits do, and loops over integers vectorise."""
    return np.float32(value).view(np.int32)


class Points(RowStore):
    """A subclass defines `shed`, which frees one slot. One slot is kept free for the next row."""

    limit: int = 0  # 0 for none; raised if need be, so that every class has a point
    search: Search = part()
    point: Array = scratch(array(np.float32, FEATURES))
    sharpness: Array = scratch(array(np.float32, FEATURES))

    def __init__(self, max_points: int | None) -> None:
        slots = max_points or 2 * GROW_EVERY
        super().__init__(
            limit=max_points or 0, slots=slots, is_linear=True, search=Search(slots=slots)
        )

    def fit(self, sizes: Sizes) -> Sizes:
        if self.limit:
            self.slots = max(self.limit, sizes[CLASSES], self.size) + 1
        self.search.slots = self.slots
        return sizes

    def make_room(self) -> None:
        """Let an unbounded store take `GROW_EVERY` more rows."""
        if not self.limit and self.slots <= self.size + GROW_EVERY:
            self.slots = self.size * 3 // 2 + 2 * GROW_EVERY
            self.allocate()

    @compiled
    def first(self, label: int) -> int:
        """The slot at which a class's run starts."""
        first = 0
        for earlier in range(label):
            first += self.held[earlier]
        return first

    @compiled
    def measure(self, space: Space) -> None:
        """Put each slot's squared distance from `point`, by `sharpness`, in `search.distance`."""
        distance = self.search.distance
        for slot in range(self.size):
            distance[slot] = 0
        self.search.measure(self, space, self.point, self.sharpness)
        for slot in range(self.size):
            distance[slot] = distance[slot] if distance[slot] < FAR else FAR

    @compiled
    def measure_row(self, row: Row, sharpness: Array) -> tuple[int, float]:
        """Measure from a row, with a sharpness by number. A recalled row's own point is left out.

        Returns how many features count, and what turns a log-density into one in standard units.
        """
        space, dimensions, log_unit = row.space, 0, 0.0
        for number in range(space.numbers):
            feature = space.number[number]
            own = sharpness[number] if row.active[feature] else 0.0
            self.point[feature], self.sharpness[feature] = row.standard[feature], own
            dimensions += 1 if own > 0 else 0
            log_unit += log(own) / 2 if own > 0 else 0.0
        self.measure(space)
        if row.is_recalled:
            for slot in range(self.size):
                if self.serial[slot] == row.serial:
                    self.search.distance[slot] = FAR
        return dimensions, log_unit

    @compiled
    def add(self, row: Row) -> int:
        """Store the row last measured at the end of its class's run, and return its slot."""
        slot = self.size
        for later in range(row.space.classes - 1, row.label, -1):
            self.move(slot - self.held[later], slot)
            slot -= self.held[later]
        self.size += 1
        self.held[row.label] += 1
        self.label[slot] = row.label
        self.put(slot, row)
        self._fill_gaps(slot, row)
        return slot

    @compiled
    def _fill_gaps(self, slot: int, row: Row) -> None:
        """Give a new point the values of the nearest of its class, where its row had none."""
        space, distance, donor = row.space, self.search.distance, -1
        for feature in space.number[: space.numbers]:
            if math.isnan(row.value[feature]) and self.held[row.label] > 1:
                for other in range(self.first(row.label), slot if donor < 0 else 0):
                    donor = other if donor < 0 or distance[other] <= distance[donor] else donor
                self.impute(slot, feature, donor)

    @compiled
    def remove(self, slot: int, classes: int) -> None:
        label = self.label[slot]
        last = self.first(label) - 1
        for later in range(label, classes):
            last += self.held[later]
            self.move(last, slot)
            slot = last
        self.size -= 1
        self.held[label] -= 1

    @compiled
    def move(self, source: int, target: int) -> None:
        for feature in range(self.raw.shape[1]):
            self.raw[target, feature] = self.raw[source, feature]
            self.warped[feature, target] = self.warped[feature, source]
        self.label[target], self.serial[target] = self.label[source], self.serial[source]
        self.weight[target] = self.weight[source]

    @compiled
    def most_crowded(self, space: Space) -> int:
        """The class that is farthest above its share of the slots, and has one to spare."""
        chosen, most = 0, 0.0
        for label in range(space.classes):
            by_rows = space.class_rows[label] / space.rows
            crowding = self.held[label] / ((1 - EVEN_SHARE) * by_rows + EVEN_SHARE / space.classes)
            if self.held[label] > 1 and crowding > most:
                chosen, most = label, crowding
        return chosen

    def shed(self, space: Space) -> None:
        raise NotImplementedError

    def join(self, other: Self) -> Array:
        """Take in all of another store's points. Returns the order that both now stand in."""
        labels = np.concatenate([self.label[: self.size], other.label[: other.size]])
        order = np.argsort(labels, kind="stable")
        self.pool_with(other, order)
        return order

    def shed_excess(self, space: Space) -> None:
        """Come back within the limit after a `join`."""
        while self.limit and self.size > max(self.limit, self.size_of(CLASSES)):
            self.shed(space)
        self.allocate()
        self.make_room()
