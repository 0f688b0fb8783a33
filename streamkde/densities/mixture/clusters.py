"""k-means on one class's rows in the space's sample, to give a mixture a sound start."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import NUMBERS, Array, State, array, compiled, scratch
from streamkde.compiled.maths import chance
from streamkde.space import Space
from streamkde.space.warp import asinh

TRIES = 4  # rows tried for each seed, as in greedy k-means++
ROUNDS = 12


class Clusters(State):
    size: int = scratch(0)
    slot: Array = scratch(array(np.int64, "rows"))  # of the sample
    cluster: Array = scratch(array(np.int32, "rows"))
    point: Array = scratch(array(np.float32, NUMBERS, "rows"))  # with tails warped, not skew
    nearest: Array = scratch(array(np.float32, "rows"))  # the squared distance to its centre
    distance: Array = scratch(array(np.float32, "rows"))
    center: Array = scratch(array(np.float32, "most", NUMBERS))
    members: Array = scratch(array(np.int64, "most"))

    def __init__(self, rows: int, most: int) -> None:
        self.rows, self.most = rows, most
        super().__init__()

    @compiled
    def find(self, space: Space, label: int, wanted: int) -> None:
        """Fill `slot` and `cluster` for `size` rows."""
        self._gather(space, label)
        if not self.size:
            return
        self._seed(space, wanted)
        for _ in range(ROUNDS):
            self._move_centers(space, wanted)
            self.nearest[:] = math.inf
            for cluster in range(wanted):
                if self.members[cluster]:
                    self._claim(space, cluster)

    @compiled
    def _gather(self, space: Space, label: int) -> None:
        sample, size = space.sample, 0
        for slot in range(sample.size):
            if sample.label[slot] == label and size < self.slot.size:
                self.slot[size] = slot
                for number in range(space.numbers):
                    feature = space.number[number]
                    value = space.scaling.fill(feature, sample.raw[slot, feature])
                    warped = 2 * asinh(space.scaling.standardize(feature, value) / 2)
                    is_wild = space.scaling.is_wild(feature, sample.raw[slot, feature])
                    self.point[number, size] = 0 if is_wild or math.isnan(value) else warped
                size += 1
        self.size = size

    @compiled
    def _seed(self, space: Space, wanted: int) -> None:
        self.nearest[:] = math.inf
        self._place(space, 0, 0)
        self._claim(space, 0)
        for cluster in range(1, wanted):
            best, least = 0, math.inf
            for attempt in range(TRIES):
                index = self._draw(chance(space.rows, cluster * TRIES + attempt))
                self._place(space, cluster, index)
                self._measure(space, cluster)
                left = 0.0
                for other in range(self.size):
                    left += min(self.distance[other], self.nearest[other])
                if left < least:
                    best, least = index, left
            self._place(space, cluster, best)
            self._claim(space, cluster)

    @compiled
    def _draw(self, luck: float) -> int:
        """A row, with a chance in proportion to its squared distance from the seeds."""
        total = 0.0
        for index in range(self.size):
            total += self.nearest[index]
        left, index = luck * total - self.nearest[0], 0
        while left > 0 and index < self.size - 1:
            index += 1
            left -= self.nearest[index]
        return index

    @compiled
    def _place(self, space: Space, cluster: int, index: int) -> None:
        for number in range(space.numbers):
            self.center[cluster, number] = self.point[number, index]

    @compiled
    def _measure(self, space: Space, cluster: int) -> None:
        size, distance = self.size, self.distance
        for index in range(size):
            distance[index] = 0
        for number in range(space.numbers):
            point, center = self.point[number], self.center[cluster, number]
            for index in range(size):
                distance[index] += (point[index] - center) ** 2

    @compiled
    def _claim(self, space: Space, cluster: int) -> None:
        """Give a cluster the rows that are nearer to it than to their own."""
        self._measure(space, cluster)
        for index in range(self.size):
            if self.distance[index] < self.nearest[index]:
                self.nearest[index], self.cluster[index] = self.distance[index], cluster

    @compiled
    def _move_centers(self, space: Space, wanted: int) -> None:
        self.members[:] = 0
        self.center[:wanted] = 0
        for index in range(self.size):
            cluster = self.cluster[index]
            self.members[cluster] += 1
            share = 1 / self.members[cluster]
            for number in range(space.numbers):
                gap = self.point[number, index] - self.center[cluster, number]
                self.center[cluster, number] += share * gap
