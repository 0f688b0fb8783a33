"""An orthogonal series for each numeric feature and class: a source for `Marginals`.

    f(y) = sum over k < m of c_k b_k(y)        c_k = the running mean of b_k(y_j)

All coefficients are learned from the start, and m grows with the rows. A series can dip below zero,
so it is lifted smoothly by about its own noise.

Coefficients hold for one scale only, so each feature's is frozen. If the stream's scale moves far
from it, the series is projected onto a new one. Rows from before a feature varied would be a spike,
which a series can only ripple around, so they are kept aside as a narrow normal bump.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import (
    CLASSES,
    NUMBERS,
    Array,
    State,
    array,
    compiled,
    helper,
    part,
    scratch,
)
from streamkde.compiled.maths import LOG_TWO_PI, clip, exp, log
from streamkde.densities.shared.basis import Basis
from streamkde.space import Row, Space, warp
from streamkde.space.scaling import FARTHEST

MOST_TERMS = 32  # unless the user asks for a number
GROWTH = 1.3  # m = this times the cube root of the rows per class
BUMP_WIDTH = 0.2  # in standard units
SCALE_DRIFT, CENTER_DRIFT = 1.6, 1.0  # a ratio, and standard units: more, and a scale is renewed
NODES, NODE_STEP = 601, 0.04  # of the quadrature that projects a series, on the warped axis


@helper
def lifted(value: float, noise: float) -> float:
    """A smooth positive part, which is close to `value` where that exceeds the root of `noise`."""
    larger = (abs(value) + math.sqrt(value * value + noise)) / 2
    return larger if value >= 0 else noise / (4 * larger)


def share_of(weight: Array, rest: Array) -> Array:
    return np.divide(weight, weight + rest, out=np.zeros_like(weight), where=weight > 0)


class Coefficients(State):
    given_terms: int = 0  # 0 to let them grow
    memory: float = math.inf  # how many rows a half-life leaves, in effect
    basis: Basis = part()
    center: Array = array(np.float64, NUMBERS)
    scale: Array = array(np.float64, NUMBERS)
    weight: Array = array(np.float64, CLASSES, NUMBERS)
    mean: Array = array(np.float64, CLASSES, NUMBERS, "terms")
    bump_weight: Array = array(np.float64, CLASSES, NUMBERS)
    bump_value: Array = array(np.float64, CLASSES, NUMBERS)

    # Of the row last measured.
    standard: Array = scratch(array(np.float64, NUMBERS))  # on the frozen scale
    height: Array = scratch(array(np.float64, CLASSES, NUMBERS))  # weight per unit of y

    projection: Array = scratch(array(np.float64, "terms", "terms"))  # new term, old term
    spare: Array = scratch(array(np.float64, "terms"))

    def __init__(self, basis: str, terms: int | None, half_life: float | None) -> None:
        self.terms = terms or MOST_TERMS
        memory = 2 * half_life / math.log(2) if half_life else math.inf
        super().__init__(given_terms=terms or 0, memory=memory, basis=Basis(basis, self.terms))

    @compiled
    def rows_per_class(self, space: Space) -> float:
        return max(min(space.rows, self.memory) / space.classes, 1.0)

    @compiled
    def used_terms(self, space: Space) -> int:
        grown = math.ceil(GROWTH * exp(log(self.rows_per_class(space)) / 3))
        return self.given_terms or min(grown, MOST_TERMS)

    @compiled
    def evaluate(self, row: Row) -> None:
        """Evaluate the basis at a row."""
        space = row.space
        for number in range(space.numbers):
            feature = space.number[number]
            standard = (row.value[feature] - self.center[number]) / self.scale[number]
            self.standard[number] = (
                clip(standard, -FARTHEST, FARTHEST) if row.active[feature] else 0
            )
        self.basis.evaluate(self.standard, space.numbers)

    @compiled
    def measure(self, row: Row, mass: Array) -> None:
        self.evaluate(row)
        space, terms = row.space, self.used_terms(row.space)
        noise = space.mean_weight() / self.basis.span**2  # per unit of weight
        for number in range(space.numbers):
            feature = space.number[number]
            if not row.active[feature]:
                continue
            value, slope = self.basis.value[number], self.basis.slope[number]
            per_warped = slope / warp.slope(space.scaling.shape[feature], row.standard[feature])
            per_warped *= space.scaling.scale[feature] / self.scale[number]
            for label in range(space.classes):
                mean, weight, total = self.mean[label, number], self.weight[label, number], 0.0
                for term in range(terms):
                    total += mean[term] * value[term]
                height = lifted(weight * total, weight * noise)
                if self.bump_weight[label, number] > 0:
                    height += self._bump(label, number, row.value[feature]) / slope
                self.height[label, number], mass[label, feature] = height, height * per_warped

    @compiled
    def _bump(self, label: int, number: int, value: float) -> float:
        gap = (value - self.bump_value[label, number]) / (BUMP_WIDTH * self.scale[number])
        return self.bump_weight[label, number] * exp(-(gap * gap + LOG_TWO_PI) / 2) / BUMP_WIDTH

    @compiled
    def learn(self, row: Row) -> None:
        space, label = row.space, row.label
        if row.is_recalled:
            self.evaluate(row)
        for number in range(space.numbers):
            feature = space.number[number]
            if row.active[feature]:
                self.weight[label, number] += row.weight
                share = row.weight / self.weight[label, number]
                mean, value = self.mean[label, number], self.basis.value[number]
                for term in range(mean.size):
                    mean[term] += share * (value[term] - mean[term])
            elif row.value[feature] == space.scaling.center[feature]:
                self.bump_weight[label, number] += row.weight
                self.bump_value[label, number] = row.value[feature]

    @compiled
    def fade(self, label: int, factor: float) -> None:
        for number in range(self.weight.shape[1]):
            self.weight[label, number] *= factor
            self.bump_weight[label, number] *= factor

    @compiled
    def rescale(self, row: Row) -> None:
        for number in range(row.space.numbers):
            self.follow(row.space, number)

    @compiled
    def follow(self, space: Space, number: int) -> bool:
        """Renew a feature's scale if need be, and tell whether it did so, by `projection`."""
        feature, frozen = space.number[number], self.scale[number]
        center, scale = space.scaling.center[feature], space.scaling.scale[feature]
        if space.forgotten[feature]:
            self.weight[:, number] = self.bump_weight[:, number] = 0
            self.scale[number] = 0
        elif max(scale, frozen) <= SCALE_DRIFT * min(scale, frozen) and (
            abs(center - self.center[number]) <= CENTER_DRIFT * scale
        ):
            return False
        self.project(number, center, scale)
        return True

    @compiled
    def project(self, number: int, center: float, scale: float) -> None:
        """Carry a feature's series to another scale."""
        self._find_projection(number, center, scale)
        self.center[number], self.scale[number] = center, scale
        for label in range(self.mean.shape[0]):
            self.transform(self.mean[label, number])

    @compiled
    def transform(self, coefficients: Array) -> None:
        """Apply `projection` in place, to as many terms as are given."""
        for new in range(coefficients.size):
            self.spare[new] = 0
            for old in range(coefficients.size):
                self.spare[new] += self.projection[new, old] * coefficients[old]
        for new in range(coefficients.size):
            coefficients[new] = self.spare[new]

    @compiled
    def _find_projection(self, number: int, center: float, scale: float) -> None:
        """Integrate each new function against each old one."""
        basis, standard, terms = self.basis, self.standard, self.spare.size
        self.projection[:] = 0
        if scale > 0 and self.scale[number] > 0:
            for node in range(NODES):
                half = (node - NODES // 2) * NODE_STEP / 2
                standard[0] = 2 * math.sinh(half)
                shifted = self.center[number] - center + self.scale[number] * standard[0]
                standard[1] = clip(shifted / scale, -FARTHEST, FARTHEST)
                basis.evaluate(standard, 2)
                width = NODE_STEP * math.cosh(half) * basis.slope[0]
                for new in range(terms):
                    for old in range(terms):
                        self.projection[new, old] += (
                            width * basis.value[1, new] * basis.value[0, old]
                        )

    def differing(self, other: Coefficients) -> list[int]:
        """The features that another series holds on a different scale."""
        return np.flatnonzero((self.center != other.center) | (self.scale != other.scale)).tolist()

    def merge(self, other: Coefficients) -> None:
        for number in self.differing(other):
            other.project(number, self.center[number], self.scale[number])
        self.mean += share_of(other.weight, self.weight)[..., None] * (other.mean - self.mean)
        bump_share = share_of(other.bump_weight, self.bump_weight)
        self.bump_value += bump_share * (other.bump_value - self.bump_value)
        self.weight += other.weight
        self.bump_weight += other.bump_weight
