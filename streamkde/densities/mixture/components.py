"""The components of every class's mixture: their moments, and normal densities made from them.

    covariance = (S + k T) / (N + k)

S and N are a component's own. The target T is the covariance within all components, and k is
d^2 / 2 rows, about as many as a covariance has entries. So components with few rows share a
covariance, as in mixture discriminant analysis (Hastie and Tibshirani, 1996), until each has earned
its own.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, NUMBERS, Array, Sizes, State, array, compiled, part, scratch
from streamkde.compiled.maths import LOG_TWO_PI, log
from streamkde.densities.shared.factors import whiten
from streamkde.densities.shared.moments import Moments
from streamkde.space import Space

FULL_WIDTH = 32  # with more numeric features, covariances are diagonal
DIAGONAL_PULL = 4.0  # k, for diagonal covariances
SMALLEST_VARIANCE = 1e-6  # of the target, in standard units


class ByComponent(State):
    """Its class axis has `each` entries for a class."""

    each = 1

    def fit(self, sizes: Sizes) -> Sizes:
        return {**sizes, CLASSES: sizes[CLASSES] * self.each}

    def reorder(self, axis: str, order: Array) -> None:
        if axis == CLASSES:
            order = (order[:, None] * self.each + np.arange(self.each)).ravel()
        super().reorder(axis, order)


class ComponentMoments(Moments, ByComponent):
    mass: Array = array(np.float64, CLASSES)  # N

    def __init__(self, each: int) -> None:
        self.each = each
        super().__init__(wants_products=True)

    def full_at(self, numbers: int) -> int:
        return int(numbers <= FULL_WIDTH)

    @compiled
    def scale(self, component: int, factor: float) -> None:
        self.fade(component, factor)
        self.mass[component] *= factor

    @compiled
    def split(self, source: int, target: int, values: Array, numbers: int, step: float) -> None:
        """Halve a component, and move the halves toward and away from `values` by a share."""
        self.scale(source, 0.5)
        self.mass[target] = self.mass[source]
        for line in range(numbers):
            shift = step * (values[line] - self.mean[source, line])
            shift = 0.0 if math.isnan(shift) else shift
            self.mean[target, line] = self.mean[source, line] + shift
            self.mean[source, line] -= shift
            self.weight[target, line] = self.weight[source, line]
            self.squares[target, line] = self.squares[source, line]
            if self.products.size:
                for column in range(numbers):
                    self.products[0, target, line, column] = self.products[0, source, line, column]

    def combine(self, other: ComponentMoments, span: slice, members: Array) -> None:
        """Make component i of a span from those of both spans that `members[i]` marks."""
        weight, mean, squares, mass = (
            np.concatenate([getattr(side, name)[span] for side in (self, other)])
            for name in ("weight", "mean", "squares", "mass")
        )
        self.mass[span], self.weight[span] = members @ mass, members @ weight
        self.mean[span] = members @ (weight * mean) / np.maximum(self.weight[span], 1e-300)
        deviation = np.sqrt(weight) * (mean - members.T @ self.mean[span])
        self.squares[span] = members @ (squares + deviation**2)
        if self.full:
            products = np.concatenate([side.products[0, span] for side in (self, other)])
            products += deviation[:, :, None] * deviation[:, None, :]
            self.products[0, span] = np.tensordot(members, products, 1)


class Components(State):
    each: int = 0
    moments: ComponentMoments = part()
    target: Array = array(np.float64, "full", NUMBERS, NUMBERS)  # in the units of the data
    target_variance: Array = array(np.float64, NUMBERS)
    pull: float = 1.0

    # In standard units, over the features that are `used`. Components come last, to vectorise.
    used: Array = scratch(array(np.bool_, NUMBERS))
    is_fresh: Array = scratch(array(np.bool_, "room"))
    center: Array = scratch(array(np.float32, NUMBERS, "room"))
    factor: Array = scratch(array(np.float32, NUMBERS, "inputs", "room"))
    log_peak: Array = scratch(array(np.float64, "room"))
    distance: Array = scratch(array(np.float64, "room"))  # squared, of the row last measured
    whitened: Array = scratch(array(np.float32, "room"))
    matrix: Array = scratch(array(np.float64, "inputs", "inputs"))
    unit: Array = scratch(array(np.float64, NUMBERS))

    def __init__(self, each: int) -> None:
        super().__init__(each=each, moments=ComponentMoments(each))

    @property
    def full(self) -> int:
        return self.moments.full_at(self.size_of(NUMBERS))

    @property
    def inputs(self) -> int:
        return self.size_of(NUMBERS) if self.full else 1

    @property
    def room(self) -> int:
        return self.size_of(CLASSES) * self.each

    def fit(self, sizes: Sizes) -> Sizes:
        self.is_fresh[:] = False
        return sizes

    @compiled
    def aim(self, space: Space) -> None:
        """Renew the target. It leans on the features' scales, and then on its own diagonal."""
        moments, numbers, count = self.moments, space.numbers, space.classes * self.each
        row_weight = space.mean_weight()
        self.pull = row_weight * (max(numbers**2 / 2, 1) if self.target.size else DIAGONAL_PULL)
        for line in range(numbers):
            squares, weight = 0.0, row_weight
            for component in range(count):
                squares += moments.squares[component, line]
                weight += moments.weight[component, line]
            unit = space.scaling.scale[space.number[line]] ** 2
            variance = (squares + row_weight * unit) / weight
            self.target_variance[line] = max(variance, SMALLEST_VARIANCE * unit)
            self.unit[line] = 1 / math.sqrt(weight + numbers * row_weight)
        if self.target.size:
            for line in range(numbers):
                for column in range(line):
                    total = 0.0
                    for component in range(count):
                        total += moments.products[0, component, line, column]
                    self.target[0, line, column] = total * self.unit[line] * self.unit[column]
        self.is_fresh[:] = False

    @compiled
    def measure(self, values: Array, space: Space) -> None:
        """Fill `distance`, from standard values with NaN for those to integrate out."""
        numbers, count = space.numbers, space.classes * self.each
        changed = False
        for number in range(numbers):
            changed |= self.used[number] == math.isnan(values[number])
            self.used[number] = not math.isnan(values[number])
        for component in range(count):
            if self.moments.mass[component] > 0 and (changed or not self.is_fresh[component]):
                self._factor(component, space)
            self.distance[component] = 0
        is_full, whitened = self.target.size > 0, self.whitened
        for line in range(numbers):
            if not self.used[line]:
                continue
            for component in range(count):
                whitened[component] = 0
            for column in range(0 if is_full else line, line + 1):
                factor, center = self.factor[line, column if is_full else 0], self.center[column]
                value = np.float32(values[column])
                if self.used[column]:
                    for component in range(count):
                        whitened[component] += factor[component] * (value - center[component])
            for component in range(count):
                self.distance[component] += np.float64(whitened[component]) ** 2

    @compiled
    def _factor(self, component: int, space: Space) -> None:
        moments, numbers, unit, pull = self.moments, space.numbers, self.unit, self.pull
        is_full, log_peak = self.target.size > 0, 0.0
        for line in range(numbers):
            feature, weight = space.number[line], moments.weight[component, line]
            scale, used = space.scaling.scale[feature], self.used[line]
            center = space.scaling.standardize(feature, moments.mean[component, line])
            self.center[line, component] = center if weight > 0 else 0.0
            unit[line] = 1 / (scale * math.sqrt(weight + pull)) if used else 0.0
            squares = moments.squares[component, line] + pull * self.target_variance[line]
            variance = squares * unit[line] ** 2 if used and weight > 0 else 1.0
            log_peak -= LOG_TWO_PI / 2 * used
            if is_full:
                unit[line] *= weight > 0
                self.matrix[line, line] = variance
                for column in range(line):
                    own = moments.products[0, component, line, column]
                    blend = own + pull * self.target[0, line, column]
                    self.matrix[line, column] = blend * unit[line] * unit[column]
            else:
                self.factor[line, 0, component] = 1 / math.sqrt(variance)
                log_peak -= log(variance) / 2
        if is_full:
            log_peak += whiten(self.matrix, numbers)
            for line in range(numbers):
                for column in range(line + 1):
                    self.factor[line, column, component] = self.matrix[line, column]
        self.log_peak[component], self.is_fresh[component] = log_peak, True

    def merge(self, other: Components, space: Space) -> None:
        """Pool each class's components, and join the closest until they fit."""
        scale = space.scaling.scale[space.number[: space.numbers]]
        unit = np.zeros(self.size_of(NUMBERS))
        unit[: space.numbers] = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
        for label in range(space.classes):
            span = slice(label * self.each, (label + 1) * self.each)
            mass = np.concatenate([side.moments.mass[span] for side in (self, other)])
            mean = np.concatenate([side.moments.mean[span] for side in (self, other)])
            self.moments.combine(other.moments, span, join_closest(mass, mean * unit, self.each))
        self.aim(space)


def join_closest(mass: Array, mean: Array, wanted: int) -> Array:
    """Ward's clustering of weighted points. Row i of the result marks the members of cluster i."""
    members = np.eye(len(mass))[mass > 0]
    while len(members) > wanted:
        total = members @ mass
        center = members * mass @ mean / total[:, None]
        distance = np.square(center[:, None] - center).sum(axis=2)
        cost = distance / np.add.outer(1 / total, 1 / total)
        np.fill_diagonal(cost, np.inf)
        keeper, joiner = np.unravel_index(cost.argmin(), cost.shape)
        members[keeper] += members[joiner]
        members = np.delete(members, joiner, axis=0)
    return np.pad(members, ((0, wanted - len(members)), (0, 0)))
