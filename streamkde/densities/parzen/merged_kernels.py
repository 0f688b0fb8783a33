"""Kernels that stay few by merging in pairs, keeping the pair's weight, mean and total variance.

A pair's cost is Ward's: w w' / (w + w') times the squared distance. Each merge is the cheaper of
two tries in the most crowded class: its latest kernel, and a light one, each with its best partner.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import Array, array, compiled, scratch
from streamkde.densities.shared.forgetting import LEAST_WEIGHT
from streamkde.densities.shared.points import Points, bits
from streamkde.space import Space

CANDIDATES = 16  # kernels looked at to find a light one


class MergedKernels(Points):
    narrowing: Array = array(np.float32, "room")  # of its class's variance; see `Bandwidths`
    spread: Array = array(np.float32, "room")  # the variance of the rows merged into it
    cursor: int = 0
    height: Array = scratch(array(np.float64, "room"))  # log K at the row last scored
    steepness: Array = scratch(array(np.float32, "room"))  # -2 dK / d(distance) there

    move_point = Points.move

    @compiled
    def move(self, source: int, target: int) -> None:
        self.move_point(source, target)
        self.narrowing[target], self.spread[target] = self.narrowing[source], self.spread[source]

    @compiled
    def fade(self, label: int, factor: float) -> None:
        weight = self.weight[self.first(label) :]
        if factor < 1:
            for index in range(self.held[label]):
                weight[index] = max(weight[index] * factor, LEAST_WEIGHT)

    @compiled
    def shed(self, space: Space) -> None:
        """Merge one pair, by distances in `sharpness`."""
        label = self.most_crowded(space)
        first, held = self.first(label), self.held[label]
        latest = light = first + held - 1
        self.cursor += CANDIDATES
        for step in range(CANDIDATES):
            slot = first + (self.cursor + step) % (held - 1)
            light = slot if step == 0 or self.weight[slot] < self.weight[light] else light
        partner, cost = self._partner(latest, first, space)
        other_partner, other_cost = self._partner(light, first, space)
        if other_cost < cost:
            self._absorb(other_partner, light, space)
        else:
            self._absorb(partner, latest, space)

    @compiled
    def _partner(self, slot: int, first: int, space: Space) -> tuple[int, float]:
        """The kernel of its class that a kernel is cheapest to merge with, and that cost."""
        for feature in range(space.features):
            self.point[feature] = self.warped[feature, slot]
        self.measure(space)
        cost, weight, own = self.search.distance[first:], self.weight[first:], self.weight[slot]
        held = self.held[self.label[slot]]
        for index in range(held):
            cost[index] *= weight[index] / (weight[index] + own)
        cost[slot - first] = math.inf
        best = 2**63 - 1
        for index in range(held):
            best = min(best, (int(bits(cost[index])) << 32) | index)
        index = best & (2**32 - 1)
        return first + index, own * cost[index]

    @compiled
    def _absorb(self, keeper: int, slot: int, space: Space) -> None:
        scaling = space.scaling
        self.weight[keeper] += self.weight[slot]
        share = self.weight[slot] / self.weight[keeper]
        distance, dimensions = 0.0, 0
        for feature in space.number[: space.numbers]:
            gap = np.float64(self.warped[feature, slot] - self.warped[feature, keeper])
            distance += self.sharpness[feature] * gap * gap
            dimensions += self.sharpness[feature] > 0
            mine = scaling.fill(feature, self.raw[keeper, feature])
            theirs = scaling.fill(feature, self.raw[slot, feature])
            if mine != theirs and not math.isnan(theirs):
                mean = theirs if math.isnan(mine) else mine + share * (theirs - mine)
                self.raw[keeper, feature] = mean
                self.warped[feature, keeper] = scaling.standardize(feature, mean)
        between = min((1 - share) * distance / max(dimensions, 1), 1e30)
        self.spread[keeper] += share * (self.spread[slot] - self.spread[keeper] + between)
        self.narrowing[keeper] += share * (self.narrowing[slot] - self.narrowing[keeper])
        self.remove(slot, space.classes)

    def merge(self, other: MergedKernels, space: Space) -> None:
        narrowing, spread = (
            np.concatenate([getattr(store, name)[: store.size] for store in (self, other)])
            for name in ("narrowing", "spread")
        )
        order = self.join(other)
        self.narrowing[: self.size], self.spread[: self.size] = narrowing[order], spread[order]
        self.shed_excess(space)
