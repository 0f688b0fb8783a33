"""How fast a model goes stale: frozen copies of it, scored on the rows that it goes on to learn."""

from __future__ import annotations

import copy
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamkde.files import Reader
from streamkde.replay.player import Player
from streamkde.replay.schedule import MILESTONES, Steps
from streamkde.replay.scores import Scores

if TYPE_CHECKING:
    from streamkde import DensityClassifier


class Frozen(NamedTuple):
    """A copy of the model that stopped learning."""

    player: Player
    before: Scores  # The model's own, when it was copied.
    scores: Scores  # Those, carried on by the copy.


class Staleness:
    """Copies the model whenever the rows have doubled, and keeps the last two copies.

    So wherever the stream ends, one was frozen between a quarter and a half of the way.
    """

    def __init__(self, model: DensityClassifier, reader: Reader, scores: Scores) -> None:
        self._model = model
        self._reader = reader
        self._scores = scores
        self._copies: deque[Frozen] = deque(maxlen=2)

    @property
    def frozen(self) -> Frozen | None:
        """The older copy."""
        return self._copies[0] if len(self._copies) == 2 else None

    def follow(self, steps: Steps) -> None:
        """Score the copies on `steps`, which the model has just been through."""
        rows = steps.rows.take(np.flatnonzero(steps.predict))
        if not rows.size:
            return
        asked = Steps(rows, np.ones(rows.size, bool), np.zeros(rows.size, bool))
        for frozen in self._copies:
            frozen.scores.add(rows.classes, frozen.player.answer(asked)._replace(proba=None))
        if rows.numbers[-1] in MILESTONES and self._model.classes:
            twin, before = copy.deepcopy(self._model), copy.deepcopy(self._scores)
            twin.pause()
            self._copies.append(Frozen(Player(twin, self._reader), before, copy.deepcopy(before)))
