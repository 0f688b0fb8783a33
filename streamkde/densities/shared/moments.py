"""Running means and sums of squares of the numeric features, by class (Welford's recursion).

Each feature has its own weight, so a missing value leaves its mean and variance exact.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, NUMBERS, Array, State, array, compiled, flat, scratch
from streamkde.space import Row, Space

FULL_WIDTH = 128  # with more numeric features, covariances are diagonal


class Moments(State):
    wants_products: bool = False
    weight: Array = array(np.float64, CLASSES, NUMBERS)
    mean: Array = array(np.float64, CLASSES, NUMBERS)
    squares: Array = array(np.float64, CLASSES, NUMBERS)
    products: Array = array(np.float64, "full", CLASSES, NUMBERS, NUMBERS)
    deviation: Array = scratch(array(np.float64, NUMBERS))

    @property
    def full(self) -> int:
        return self.full_at(self.size_of(NUMBERS))

    def full_at(self, numbers: int) -> int:
        """1 if products of so many features are kept, else 0: as an axis, it frees their memory."""
        return int(self.wants_products and numbers <= FULL_WIDTH)

    @compiled
    def add(self, label: int, values: Array, numbers: int, weight: float) -> None:
        """Add a row's numeric values, with NaN for those to skip."""
        deviation = self.deviation
        for number in range(numbers):
            present = not math.isnan(values[number])
            before = self.weight[label, number]
            share = weight / (before + weight) if present else 0.0
            offset = values[number] - self.mean[label, number] if present else 0.0
            self.weight[label, number] = before + weight if present else before
            self.mean[label, number] += share * offset
            deviation[number] = offset * math.sqrt(before * share)
            self.squares[label, number] += deviation[number] ** 2
        if self.products.size:
            for first in range(numbers):
                products, factor = self.products[0, label, first], deviation[first]
                for second in range(numbers):
                    products[second] += factor * deviation[second]

    @compiled
    def total_weight(self) -> float:
        """The weight held, judged by the first feature."""
        total = 0.0
        if self.weight.size:
            for label in range(self.weight.shape[0]):
                total += self.weight[label, 0]
        return total

    @compiled
    def fade(self, label: int, factor: float) -> None:
        if factor >= 1:
            return
        for number in range(self.weight.shape[1]):
            self.weight[label, number] *= factor
            self.squares[label, number] *= factor
        if self.products.size:
            products = flat(self.products[0, label])
            for index in range(products.size):
                products[index] *= factor

    @compiled
    def rescale(self, row: Row) -> None:
        self.forget(row.space, row.space.classes)

    @compiled
    def forget(self, space: Space, classes: int) -> None:
        """Clear the features that are forgotten."""
        for number in range(space.numbers):
            if space.forgotten[space.number[number]]:
                for label in range(classes):
                    self.weight[label, number] = self.squares[label, number] = 0
                    self.mean[label, number] = 0
                    if self.products.size:
                        for other in range(space.numbers):
                            self.products[0, label, number, other] = 0
                            self.products[0, label, other, number] = 0

    def merge(self, other: Moments) -> None:
        """Chan's formula for the moments of two samples together."""
        total = self.weight + other.weight
        share = np.divide(other.weight, total, out=np.zeros_like(total), where=total > 0)
        offset = other.mean - self.mean
        deviation = offset * np.sqrt(self.weight * share)
        self.weight = total
        self.mean += share * offset
        self.squares += other.squares + deviation**2
        if self.full:
            self.products += other.products + deviation[:, :, None] * deviation[:, None, :]
