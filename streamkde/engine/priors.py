"""The classes' priors."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, scratch
from streamkde.space import Row

NO_PRIOR = 1e-305  # stands for a prior of 0, so that a sum of priors can be divided by


class Priors(State):
    """p_i: the classes' shares of the weight, faded by a half-life, unless given by the user."""

    decay: float = 1.0
    weight: Array = array(np.float64, CLASSES)
    given: Array = array(np.float64, CLASSES, fill=math.nan)
    left_over: float = 1.0  # what the given ones leave to the others; 0 for their own shares
    value: Array = scratch(array(np.float64, CLASSES))

    @compiled
    def learn(self, row: Row) -> None:
        decay = self.decay
        for label in range(row.space.classes):
            self.weight[label] = max(self.weight[label] * decay, 1e-300)
        self.weight[row.label] += row.weight

    @compiled
    def work_out(self, classes: int) -> None:
        """Fill `value`, which need not sum to one."""
        total = free = 0.0
        for label in range(classes):
            total += self.weight[label]
            free += self.weight[label] if math.isnan(self.given[label]) else 0.0
        unit = self.left_over / free if self.left_over > 0 else 1 / total
        for label in range(classes):
            given = self.given[label]
            self.value[label] = self.weight[label] * unit if math.isnan(given) else given + NO_PRIOR
