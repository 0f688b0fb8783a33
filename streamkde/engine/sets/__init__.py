"""Prediction sets: the classes whose odds are no lower than the true class's usually were.

Which past odds count depends on how the model is being used, as its weights do:

- While labels find their predictions, however late, the odds that those predictions gave. The rate
  of misses is then held by adaptive conformal inference (I. Gibbs and E. Candès, 2021):

      alpha_t+1 = alpha_t + step (alpha - miss_t)

  It runs for a grid of rates at once, so no rate has to be named in advance.
- Otherwise, the odds that the estimate gave rows which it had not learned. These do not depend on
  which predictions were made.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from streamkde.compiled import CLASSES, Array, State, array, compiled, part, scratch
from streamkde.compiled.maths import clip
from streamkde.engine.sets.odds import Odds, odds_of
from streamkde.engine.sets.waiting import RATES, Waiting
from streamkde.space import Row

MISS_RATES = np.array([0.001, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5])
WINDOW = 512  # labelled predictions that a threshold is a quantile of
FEWEST = 32  # of them
STEP = 0.02  # in standard deviations of a miss
STEP_IN_FLIGHT = 1.0  # of all the steps that are taken while one label is awaited; more would swing
OVERSHOOT = 0.1  # how far below 0 a rate may be driven, as by classes that keep arriving
ENOUGH_NEW_ROWS = 512  # until then repeats count too, since a stream may have few distinct rows


def check_coverage(coverage: object) -> None:
    if isinstance(coverage, bool) or not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")


class Sets(State):
    waiting: Waiting = part()
    live: Odds = part()
    lasting: Odds = part()
    correction: Array = array(np.float32, RATES)  # alpha_t - alpha
    new_rows: int = 0
    is_paused: bool = False
    held_out: Array = scratch(array(np.float64, CLASSES))  # a posterior, for `note_held_out`

    def __init__(self) -> None:
        super().__init__(waiting=Waiting(), live=Odds(), lasting=Odds())

    @compiled
    def note_prediction(self, row: Row, proba: Array) -> None:
        if not self.is_paused:
            self.waiting.keep(row, proba, self.correction, self.live.count)

    @compiled
    def note_label(self, row: Row) -> None:
        """Judge the sets that the row's prediction had, or would have had if asked for."""
        waiting, live = self.waiting, self.live
        self.is_paused = False
        slot = waiting.claim(row)
        if slot < 0:
            return
        odds, known = odds_of(waiting.proba[slot, row.label]), waiting.known[slot]
        if known >= FEWEST:
            rank = live.rank(odds, known, WINDOW)
            step = min(STEP, STEP_IN_FLIGHT / (1 + live.count - known))
            for index in range(RATES):
                rate = MISS_RATES[index]
                is_miss = rank <= rate + waiting.correction[slot, index]
                change = step * math.sqrt(rate * (1 - rate)) * (rate - is_miss)
                self.correction[index] = clip(self.correction[index] + change, -rate - OVERSHOOT, 1)
        live.add(odds, 1.0)

    @compiled
    def note_held_out(self, row: Row, prior: Array, weight: float) -> None:
        """Take the row's posterior from `held_out`, where it stands for `weight` rows."""
        if row.is_repeat and self.new_rows >= ENOUGH_NEW_ROWS:
            return
        self.new_rows += not row.is_repeat
        space, proba, total = row.space, self.held_out, 1e-300
        for label in range(space.classes):
            held = space.class_weight[label]
            proba[label] = proba[label] * prior[label] / held if held > 0 else 0.0
            total += proba[label]
        self.lasting.add(odds_of(proba[row.label] / total), weight)

    def choose(self, proba: Array, labels: Sequence[Hashable], coverage: float) -> list[set[Any]]:
        """The set for each row of probabilities that have just been predicted."""
        odds = odds_of.function(proba)  # type: ignore[attr-defined]
        is_in = odds >= self._least_odds(1 - coverage)
        return [set(itertools.compress(labels, row)) for row in is_in.tolist()]

    def _least_odds(self, rate: float) -> float:
        if self.is_paused or self.live.count < FEWEST or not self.waiting.is_answered():
            return self.lasting.weighted_quantile(rate)
        correction = np.interp(rate, MISS_RATES, self.correction)
        return self.live.quantile(rate + float(correction), WINDOW)

    def merge(self, other: Sets) -> None:
        """No prediction has been made by the merged model, and either side's odds are cautious."""
        if other.lasting.count > self.lasting.count:
            self.lasting.copy_from(other.lasting)
            self.allocate()  # the other may have had less room
        self.live.count, self.correction[:], self.waiting.asked_at[:] = 0, 0, 0
