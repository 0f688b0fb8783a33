"""The one loop that scores rows and learns from them, for every estimator and every interface."""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, gil, part, scratch
from streamkde.compiled.maths import chance, log, softmax
from streamkde.densities.base import Estimate
from streamkde.engine.support import Support
from streamkde.space import Row

PREDICT, LEARN = 1, 2  # actions, which may be added
ACTION, LABEL, WEIGHT, VALUES = range(4)  # a batch's columns; the features start at VALUES

SETTLING_ROWS = 3  # a class's first rows are predicted badly whatever the settings
LONG_RUN = 16  # rows; a run of one label that is longer than this...
ODD_RUN = 20.0  # ...and more surprising than this, in nats, means a sorted stream
REHEARSALS = 2  # stored rows to tune on, in place of each row of such a run
NO_PRIOR = 1e-305  # stands for a prior of 0, so that a sum of priors can be divided by
LARGEST_EMPHASIS = 20.0


class Batch(State):
    """Rows to work through, and room for their probabilities."""

    rows: Array = scratch(array(np.float64, 0, 0))
    proba: Array = scratch(array(np.float64, 0, 0))

    def __init__(self, rows: Array, proba: Array) -> None:
        super().__init__()
        self.rows, self.proba = rows, proba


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


class Driver(State):
    row: Row = part()
    estimate: Estimate = part()
    priors: Priors = part()
    support: Support = part()
    rehearses: bool = False

    last_label: int = -1
    run_length: int = 0
    run_surprise: float = 0.0

    is_scored: bool = scratch(False)  # whether the estimate's scratch fields describe `row`
    densest: int = scratch(0)  # the class with the highest f_i(x)

    @compiled
    def run(self, batch: Batch, start: int, stop: int) -> bool:
        """Carry out each row's action. Stops with False at a row with an infinite value."""
        token = gil.release() if stop - start > 1 else 0
        row, index = self.row, start
        while index < stop:
            line = batch.rows[index]
            values, action = line[VALUES:], int(line[ACTION])
            if action and not (self.is_scored and row.equals(values)):
                self.is_scored = False
                if not row.load(values):
                    break
                self._score()
            if action & PREDICT:
                self._predict(batch.proba[index])
            if action & LEARN:
                row.label, row.weight = int(line[LABEL]), line[WEIGHT]
                self._learn()
            index += 1
        if stop - start > 1:
            gil.acquire(token)
        return index == stop

    @compiled
    def _score(self) -> None:
        row = self.row
        self.estimate.score(row)
        densest = 0
        for label in range(1, row.space.classes):
            if row.space.class_rows[label] and row.scores[0, label] > row.scores[0, densest]:
                densest = label
        self.densest, self.is_scored = densest, True

    @compiled
    def _predict(self, proba: Array) -> None:
        """The Bayes rule, falling back on the priors in thin regions."""
        classes, prior = self.row.space.classes, self.priors.value
        self.priors.work_out(classes)
        total = 0.0
        for label in range(classes):
            is_possible = prior[label] > NO_PRIOR
            proba[label] = self.row.scores[0, label] + log(prior[label]) if is_possible else -1e300
            total += prior[label]
        softmax(proba, classes)
        trust = self.support.trust(self.row, self.densest)
        for label in range(classes):
            proba[label] = min(trust * proba[label] + (1 - trust) * (prior[label] / total), 1.0)

    @compiled
    def _learn(self) -> None:
        row, space, estimate = self.row, self.row.space, self.estimate
        self.is_scored = False
        is_repeat = space.rows > 0 and row.equals(space.sample.raw[space.hand])
        overall = row.believe(0, row.posterior)
        if space.class_rows[row.label] and not is_repeat:
            self.support.note(row, self.densest, overall)
        self._follow_run()
        if not row.in_long_run and not (is_repeat and self.run_length > 1):
            self._tune()
        space.learn(row)
        self.priors.learn(row)
        estimate.learn(row)
        if space.watch(row):
            space.rescale()
            self.follow_scale()
        if row.in_long_run and self.rehearses:
            self._rehearse()

    @compiled
    def _rehearse(self) -> None:
        """Tune on random rows of the sample, each scored as if it had not been learned."""
        row, space = self.row, self.row.space
        for turn in range(1, REHEARSALS + 1):
            row.recall(int(chance(space.rows, turn) * space.sample.size))
            self.estimate.score(row)
            row.believe(0, row.posterior)
            self._tune()

    @compiled
    def _follow_run(self) -> None:
        row, space = self.row, self.row.space
        if row.label != self.last_label:
            self.last_label, self.run_length, self.run_surprise = row.label, 0, 0.0
        else:
            self.run_surprise -= log((space.class_rows[row.label] + 1) / (space.rows + 2))
        self.run_length += 1
        row.in_long_run = self.run_surprise >= ODD_RUN and self.run_length > LONG_RUN

    @compiled
    def _tune(self) -> None:
        row, space = self.row, self.row.space
        if space.classes > 1 and space.class_rows[row.label] >= SETTLING_ROWS:
            row.emphasis = min(row.weight / space.mean_weight(), LARGEST_EMPHASIS)
            self.estimate.tune(row)

    @compiled
    def follow_scale(self) -> None:
        """Bring the sample and the estimate onto the scale that the space has just taken."""
        row, space = self.row, self.row.space
        space.sample.rescale(space)
        self.estimate.rescale(row)
        for slot in range(space.sample.size if space.rebuilding else 0):
            row.recall(slot)
            self.estimate.relearn(row)
