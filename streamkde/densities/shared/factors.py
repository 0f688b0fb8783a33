"""Shrunk covariances, factored so that one matrix product whitens a row for every class."""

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
    flat,
    helper,
    scratch,
)
from streamkde.compiled.maths import fill, log
from streamkde.densities.shared.moments import Moments
from streamkde.space import Space

ALL = -1
LIGHT_SHRINKAGE = 0.01  # rows' worth of the target, so that a covariance is never singular
DIAGONAL_SHRINKAGE = 6  # the same in a pool, for variances alone; a full one takes a row a feature
SMALLEST_VARIANCE = 1e-3  # of a feature's squared scale, in a pool's target
SMALLEST_PIVOT = 1e-10  # of the variance: what rounding may leave of a feature that others explain


@helper
def whiten(matrix: Array, size: int) -> float:
    """Factor a covariance in place, and return the log of the factor's determinant.

    The lower triangle comes in holding the covariance, and leaves holding the inverse W of its
    Cholesky factor, so that |W d|^2 is the squared Mahalanobis length of d.
    """
    log_determinant = 0.0
    for line in range(size):
        # Solve for this line of the Cholesky factor with the inverse built so far...
        variance = rest = matrix[line, line]
        for column in range(line - 1, -1, -1):
            total = 0.0
            for inner in range(column + 1):
                total += matrix[column, inner] * matrix[line, inner]
            matrix[line, column] = total
            rest -= total * total
        pivot = 1 / math.sqrt(max(rest, SMALLEST_PIVOT * variance))
        log_determinant += log(pivot)
        # ...and extend the inverse by one line.
        for column in range(line):
            factor = -pivot * matrix[line, column]
            matrix[line, column] = 0.0
            for inner in range(column + 1):
                matrix[line, inner] += factor * matrix[column, inner]
        matrix[line, line] = pivot
    return log_determinant


class Factors(State):
    """In standard units. A shared covariance is one block; otherwise each class has its own."""

    is_pooled: bool = False
    is_shared: bool = False
    used: Array = array(np.bool_, NUMBERS)  # the features that are covered
    stale: Array = array(np.bool_, CLASSES, fill=True)
    factor: Array = array(np.float32, "full", NUMBERS, CLASSES, NUMBERS)  # input, block, output
    diagonal: Array = array(np.float32, CLASSES, NUMBERS)  # the factor's
    mean: Array = array(np.float32, CLASSES, NUMBERS)
    whitened_mean: Array = array(np.float32, CLASSES, NUMBERS)
    log_determinant: Array = array(np.float64, CLASSES)

    distance: Array = scratch(array(np.float64, CLASSES))  # squared, of the row last measured
    log_height: Array = scratch(array(np.float64, CLASSES))  # over the features that it had
    whitened: Array = scratch(array(np.float32, CLASSES, NUMBERS))
    target: Array = scratch(array(np.float64, "full", NUMBERS, NUMBERS))
    target_variance: Array = scratch(array(np.float64, NUMBERS))
    matrix: Array = scratch(array(np.float64, "full", NUMBERS, NUMBERS))
    variance: Array = scratch(array(np.float64, NUMBERS))
    unit: Array = scratch(array(np.float64, NUMBERS))
    per_scale: Array = scratch(array(np.float64, NUMBERS))
    everything: Array = scratch(array(np.float64, NUMBERS))  # a row with nothing missing

    def __init__(self, moments: Moments, is_pooled: bool, is_shared: bool) -> None:
        self.moments = moments
        super().__init__(is_pooled=is_pooled, is_shared=is_shared)

    @property
    def full(self) -> int:
        return self.moments.full

    @compiled
    def cover(self, values: Array, space: Space) -> None:
        """Make the next refresh cover the features that are present in `values`, and vary."""
        changed = False
        for number in range(space.numbers):
            used = not math.isnan(values[number]) and space.scaling.scale[space.number[number]] > 0
            changed |= used != self.used[number]
            self.used[number] = used
        if changed:
            fill(self.stale, True)

    @compiled
    def measure(self, values: Array, space: Space) -> None:
        """Fill `distance` and `log_height`. A covered feature that is missing takes the mean."""
        numbers, blocks = space.numbers, 1 if self.is_shared else space.classes
        if self.factor.size:
            self._whiten(values, numbers, blocks)
        for block in range(0 if self.factor.size else blocks):
            is_shared = self.is_shared
            for number in range(numbers):
                stand_in = np.float32(0) if is_shared else self.mean[block, number]
                value = stand_in if math.isnan(values[number]) else np.float32(values[number])
                self.whitened[block, number] = value * self.diagonal[block, number]
        for label in range(space.classes):
            whitened, total = self.whitened[min(label, blocks - 1)], 0.0
            for number in range(numbers):
                total += np.float64(whitened[number] - self.whitened_mean[label, number]) ** 2
            self.distance[label] = total
            self.log_height[label] = self.log_determinant[label]
        for number in range(numbers):
            if math.isnan(values[number]) and self.used[number]:
                for block in range(blocks):
                    self.log_height[block] -= log(self.diagonal[block, number]) * (blocks > 1)

    @compiled
    def _whiten(self, values: Array, numbers: int, blocks: int) -> None:
        whitened = flat(self.whitened[:blocks])
        fill(whitened, 0)
        for number in range(numbers):
            value = np.float32(values[number])
            if not math.isnan(value):
                factor = flat(self.factor[0, number])
                for index in range(whitened.size):
                    whitened[index] += value * factor[index]
            elif self.used[number] and not self.is_shared:
                for block in range(blocks):
                    factor, mean = self.factor[0, number, block], self.mean[block, number]
                    for output in range(numbers):
                        self.whitened[block, output] += mean * factor[output]

    @compiled
    def refresh(self, moments: Moments, space: Space, only: int) -> None:
        """Bring the stale classes up to date or, unless it is `ALL`, `only` one of them."""
        classes = space.classes
        any_stale = False
        for label in range(classes):
            any_stale |= self.stale[label]
        if not any_stale:
            return
        self._aim(moments, space)
        for label in range(classes):
            is_due = self.stale[label] or self.is_pooled if only == ALL else label == only
            if is_due or self.is_shared:
                block = 0 if self.is_shared else label
                if block == label:
                    self._blend(moments, space, label, classes if self.is_shared else label + 1)
                    self._factor(block, space.numbers)
                self._place(moments, space, label, block)
                self.stale[label] = False

    @compiled
    def _aim(self, moments: Moments, space: Space) -> None:
        """Set the target of shrinkage, in standard units."""
        numbers = space.numbers
        fill(self.target_variance, 1)
        if self.is_pooled:
            self._add_up(moments, numbers, 0, space.classes)
            for number in range(numbers):
                scale = space.scaling.scale[space.number[number]]
                variance = self.variance[number] / max(self.unit[number] * scale**2, 1e-300)
                self.target_variance[number] = SMALLEST_VARIANCE + variance
        if self.factor.size:
            for line in range(numbers):
                for column in range(line):
                    self.target[0, line, column] = 0.0
        if self.is_pooled and not self.is_shared:
            self._blend(moments, space, 0, space.classes)
            for line in range(numbers):
                self.target_variance[line] = self.variance[line]
                if self.factor.size:
                    for column in range(line):
                        self.target[0, line, column] = self.matrix[0, line, column]

    @compiled
    def _add_up(self, moments: Moments, numbers: int, first: int, stop: int) -> None:
        """Put the squares of a range of classes in `variance`, and their weights in `unit`."""
        fill(self.variance, 0)
        fill(self.unit, 0)
        for label in range(first, stop):
            for number in range(numbers):
                self.variance[number] += moments.squares[label, number]
                self.unit[number] += moments.weight[label, number]

    @compiled
    def _blend(self, moments: Moments, space: Space, first: int, stop: int) -> None:
        """Put the shrunk covariance of a range of classes in `variance` and `matrix`."""
        numbers, unit = space.numbers, self.unit
        held = 0.0
        self._add_up(moments, numbers, first, stop)
        for number in range(numbers):
            held = max(held, unit[number])
        one = min(1.0, space.mean_weight())  # a row's worth, whatever the weights' unit
        pull = one * self._pull(held / one, numbers, stop - first)
        for line in range(numbers):
            used, scale = self.used[line], space.scaling.scale[space.number[line]]
            weight = unit[line] + pull
            variance = (self.variance[line] / scale**2 + pull * self.target_variance[line]) / weight
            self.variance[line] = variance if used else 1.0
            unit[line] = 1 / math.sqrt(weight) if used else 0.0
            self.per_scale[line] = 1 / scale if used else 0.0
        if self.factor.size:
            for line in range(numbers):
                matrix = self.matrix[0, line]
                for column in range(line):
                    matrix[column] = moments.products[0, first, line, column]
                for label in range(first + 1, stop):
                    for column in range(line):
                        matrix[column] += moments.products[0, label, line, column]
                for column in range(line):
                    products = matrix[column] * self.per_scale[line] * self.per_scale[column]
                    blend = products + pull * self.target[0, line, column]
                    matrix[column] = blend * unit[line] * unit[column]
                matrix[line] = self.variance[line]

    @compiled
    def _pull(self, held: float, numbers: int, classes: int) -> float:
        """How many rows' worth of the target to blend in."""
        if self.is_pooled:
            own = numbers if self.factor.size else DIAGONAL_SHRINKAGE
            return numbers / 4 if classes > 1 else float(own)
        needed = 4.0 * (numbers if self.factor.size else 1) + 2 * classes
        return LIGHT_SHRINKAGE + max(0.0, needed - held) / 4

    @compiled
    def _factor(self, block: int, numbers: int) -> None:
        total = 0.0
        for number in range(numbers):
            self.diagonal[block, number] = self.used[number] / math.sqrt(self.variance[number])
            total -= log(self.variance[number]) / 2
        if self.factor.size:
            matrix = self.matrix[0]
            total = whiten(matrix, numbers)
            for number in range(numbers):
                factor, used = self.factor[0, number, block], self.used[number]
                self.diagonal[block, number] = matrix[number, number]
                for output in range(numbers):
                    factor[output] = matrix[output, number] if used & (output >= number) else 0.0
        self.log_determinant[block] = total

    @compiled
    def _place(self, moments: Moments, space: Space, label: int, block: int) -> None:
        """Whiten a class's mean."""
        numbers, whitened = space.numbers, self.whitened_mean[label]
        self.log_determinant[label] = self.log_determinant[block]
        for number in range(numbers):
            mean = space.scaling.standardize(space.number[number], moments.mean[label, number])
            self.mean[label, number] = mean if moments.weight[label, number] > 0 else 0.0
            diagonal = 0.0 if self.factor.size else self.diagonal[block, number]
            whitened[number] = diagonal * self.mean[label, number]
        if self.factor.size:
            for number in range(numbers):
                factor, mean = self.factor[0, number, block], self.mean[label, number]
                for output in range(numbers):
                    whitened[output] += mean * factor[output]
