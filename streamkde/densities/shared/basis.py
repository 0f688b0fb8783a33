"""Orthonormal functions on the whole line, so that a series needs no known range.

The standard value z is squeezed to u = z / sqrt(9 + z^2), which is nearly linear among the data and
keeps the farthest row within the functions' reach. Both bases follow a three-term recurrence.

    Hermite   y = 4.5 u          b_k = H_k(y) exp(-y^2 / 2) / sqrt(2^k k! sqrt(pi))
    cosine    y = (1 + u) / 2    b_0 = 1,  b_k = sqrt(2) cos(k pi y)
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import NUMBERS, Array, State, array, compiled, scratch
from streamkde.compiled.maths import exp

KNEE = 3.0  # in standard units; the squeeze is gentle within it
REACH = 4.5  # about where the tenth Hermite function dies away


class Basis(State):
    is_cosine: bool = False
    span: float = 1.0  # of y
    rise: Array = array(np.float64, "terms")  # b_k = rise_k t b_(k-1) - fall_k b_(k-2)
    fall: Array = array(np.float64, "terms")
    value: Array = scratch(array(np.float64, NUMBERS, "terms"))
    slope: Array = scratch(array(np.float64, NUMBERS))  # dy / dz
    argument: Array = scratch(array(np.float64, NUMBERS))  # t

    def __init__(self, name: str, terms: int) -> None:
        self.terms = terms
        super().__init__(is_cosine=name == "cosine")
        k = np.arange(1, terms)
        if self.is_cosine:
            self.rise[1:] = np.where(k == 1, math.sqrt(2), 2)
            self.fall[2:] = np.where(k[1:] == 2, math.sqrt(2), 1)
        else:
            self.span = 2 * REACH
            self.rise[1:], self.fall[1:] = np.sqrt(2 / k), np.sqrt((k - 1) / k)

    @compiled
    def evaluate(self, standard: Array, count: int) -> None:
        """Fill `value` and `slope` at the first `count` standard values."""
        value, argument = self.value, self.argument
        for index in range(count):
            z = standard[index]
            root = math.sqrt(KNEE**2 + z * z)
            self.slope[index] = self.span / 2 * KNEE**2 / root**3
            if self.is_cosine:
                argument[index], value[index, 0] = math.cos(math.pi * (1 + z / root) / 2), 1.0
            else:
                y = argument[index] = REACH * z / root
                value[index, 0] = math.pi**-0.25 * exp(-y * y / 2)
        for term in range(1, value.shape[1]):
            rise, fall, before = self.rise[term], self.fall[term], max(term - 2, 0)
            for index in range(count):
                last = value[index, term - 1]
                value[index, term] = rise * argument[index] * last - fall * value[index, before]
