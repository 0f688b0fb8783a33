"""Give every river classifier the two things that the loop needs of a model.

An answer has a decision and probabilities, and a record that is refused leaves no trace.
"""

from collections.abc import Hashable
from typing import Any

from river import compose

from streamkde import DensityClassifier
from streamkde.records import Example

Answer = tuple[Hashable | None, dict[Any, float]]

MAX_SHAPES = 10_000  # sparse records can each have a shape of their own


class NativeModel:
    """A `DensityClassifier`, which checks a row before it changes anything."""

    def __init__(self, model: DensityClassifier) -> None:
        self._model = model

    def answer(self, x: dict[str, Any]) -> Answer:
        proba = self._model.predict_proba_one(x)
        return self._model.decide(proba), proba

    def learn(self, example: Example) -> None:
        self._model.learn_one(*example)


class ForeignModel:
    """Any other classifier. A pipeline's first steps learn before its last one can refuse."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._last = model[-1] if isinstance(model, compose.Pipeline) else model
        self._accepted: set[Hashable] = set()

    def answer(self, x: dict[str, Any]) -> Answer:
        try:
            proba = self._model.predict_proba_one(x)
        except NotImplementedError:
            return self._model.predict_one(x), {}
        if isinstance(self._last, DensityClassifier):
            return self._last.decide(proba), proba
        return max(proba, key=proba.__getitem__, default=None), proba

    def learn(self, example: Example) -> None:
        x, y, w = example
        weight = {} if w == 1 else {"w": w}  # not every classifier takes one
        # Try each new mix of names, types and label on a blank copy first.
        shape = (tuple(x), tuple(map(type, x.values())), y, bool(weight))
        if shape not in self._accepted:
            self._model.clone().learn_one(dict(x), y, **weight)
            if len(self._accepted) < MAX_SHAPES:
                self._accepted.add(shape)
        if isinstance(self._last, DensityClassifier):
            self._last.check_one(self._model.transform_one(x), y, w)
        self._model.learn_one(x, y, **weight)


def adapt(model: Any) -> NativeModel | ForeignModel:
    return NativeModel(model) if isinstance(model, DensityClassifier) else ForeignModel(model)


def is_blank(model: Any) -> bool:
    """Whether a model is known to have learned nothing."""
    return isinstance(model, DensityClassifier) and model.rows == 0


def warm_up(model: Any) -> None:
    """Compile a model's code now, and not when the first record is waiting."""
    if isinstance(model, DensityClassifier):
        model.predict_proba_one({})
