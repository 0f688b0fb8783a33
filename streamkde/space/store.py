"""Stored rows, for the scaling's sample and for every estimator that keeps points."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, ROWS, Array, State, array, blank_lines, compiled
from streamkde.compiled.maths import fill

if TYPE_CHECKING:
    from streamkde.space import Row, Space

CACHE_LINE = 16  # warped values


def stride_for(slots: int) -> int:
    """With a power of two, the values of one row would all compete for one set of the cache."""
    return slots + CACHE_LINE * (slots >= 16 * CACHE_LINE)


class RowStore(State):
    """Rows in numbered slots. Raw values stay beside warped ones, to be projected again."""

    unused_in_scoring = ("raw",)

    slots: int = 0
    size: int = 0
    gap: float = 0.0  # the warped value of a missing one
    is_linear: bool = False  # `warped` holds standard values instead, and nothing of categories
    raw: Array = blank_lines(array(np.float64, "room", FEATURES, fill=math.nan))
    warped: Array = array(np.float32, FEATURES, "stride")  # feature-major, for distances
    label: Array = array(np.int32, "room", holds=CLASSES)
    weight: Array = array(np.float64, "room")
    serial: Array = array(np.int64, "room")  # how many rows were learned before this one
    held: Array = array(np.int64, CLASSES)  # slots by class

    @property
    def room(self) -> int:
        return min(self.slots, self.size_of(ROWS))

    @property
    def stride(self) -> int:
        return stride_for(self.room)

    @compiled
    def put(self, slot: int, row: Row) -> None:
        """Write the row to a slot in use, or to slot `size`."""
        if slot < self.size:
            self.held[self.label[slot]] -= 1
        else:
            self.size += 1
        self.held[row.label] += 1
        self.label[slot], self.weight[slot], self.serial[slot] = row.label, row.weight, row.serial
        gap, is_linear = self.gap, self.is_linear
        fill(self.raw[slot, row.space.features :], math.nan)  # for features that are yet to come
        for feature in range(row.space.features):
            self.raw[slot, feature] = row.raw[feature]
            warped = np.float32(row.standard[feature]) if is_linear else row.warped[feature]
            self.warped[feature, slot] = gap if math.isnan(warped) else warped

    @compiled
    def impute(self, slot: int, feature: int, donor: int) -> None:
        """Give a stored row the value that another has, for a feature that it lacked."""
        self.raw[slot, feature] = self.raw[donor, feature]
        self.warped[feature, slot] = self.warped[feature, donor]

    @compiled
    def rescale(self, space: Space) -> None:
        for feature in range(space.features):
            if space.scaling.moved[feature]:
                self._project(space, feature)

    @compiled
    def _project(self, space: Space, feature: int) -> None:
        """The values are gathered first, so that the arithmetic can be vectorised."""
        scaling, values, gap = space.scaling, space.column, np.float32(self.gap)
        for first in range(0, self.size, values.size):
            raw, warped = self.raw[first : self.size], self.warped[feature, first : self.size]
            count = min(values.size, warped.size)
            for index in range(count):
                values[index] = scaling.fill(feature, raw[index, feature])
            scaling.project_all(feature, values[:count], self.is_linear)
            for index in range(count):
                warped[index] = gap if math.isnan(values[index]) else np.float32(values[index])

    def reorder(self, axis: str, order: Array) -> None:
        if axis == CLASSES:  # the rows of a class that is dropped go with it
            kept = np.flatnonzero(np.isin(self.label[: self.size], order))
            if len(kept) < self.size:
                super().reorder("room", kept)
                super().reorder("stride", kept)
                self.size = len(kept)
        super().reorder(axis, order)

    def pool_with(self, other: RowStore, chosen: Array) -> None:
        """Keep the `chosen` ones of this store's rows followed by the other's."""
        mine, theirs, size = self.size, other.size, len(chosen)
        self.slots, self.size = max(self.slots, size), size
        self.allocate()
        for name in ("raw", "label", "weight", "serial"):
            both = np.concatenate([getattr(self, name)[:mine], getattr(other, name)[:theirs]])
            getattr(self, name)[:size] = both[chosen]
        both = np.hstack([self.warped[:, :mine], other.warped[:, :theirs]])
        self.warped[:, :size] = both[:, chosen]
        self.held[:] = np.bincount(self.label[:size], minlength=len(self.held))

    def choose_by_class(self, other: RowStore, merit: Array) -> Array:
        """Which rows of both stores fit in this one: each class's best, in proportion."""
        labels = np.concatenate([self.label[: self.size], other.label[: other.size]])
        order = np.lexsort((-merit, labels))
        held = np.bincount(labels)
        rank = np.arange(len(order)) - (np.cumsum(held) - held)[labels[order]]
        best = np.argsort(rank / held[labels[order]], kind="stable")[: self.slots]
        return np.sort(order[best])

    def keep_latest(self, other: RowStore) -> None:
        """Merge with another store, keeping the latest rows of each."""
        recency = [store.serial[: store.size] for store in (self, other)]
        merit = np.concatenate([serial - serial.max(initial=0) for serial in recency])
        self.pool_with(other, self.choose_by_class(other, merit))
