"""Give every river classifier what the loop needs of a model.

An answer has a decision and probabilities, and a record that is refused leaves no trace.
"""

import inspect
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from river import compose

from streamkde import DensityClassifier
from streamkde.kafka.formats import label_text
from streamkde.kafka.job import Rules
from streamkde.records import Example, Roles

Answer = tuple[Hashable | None, dict[Any, float]]

MAX_SHAPES = 10_000  # sparse records can each have a shape of their own


class NativeModel:
    """A `DensityClassifier`, which checks a row before it changes anything."""

    def __init__(self, model: DensityClassifier, roles: Roles) -> None:
        model.declare(roles.categorical, roles.numeric, roles.text)
        self._model = model
        self.select = roles.select
        self.novelty = model.novelty_one

    def classes(self) -> Sequence[Hashable]:
        return self._model.classes

    def rows(self) -> int:
        return self._model.rows

    def answer(self, x: dict[str, Any]) -> Answer:
        proba = self._model.predict_proba_one(x)
        return self._model.decide(proba), proba

    def learn(self, example: Example) -> None:
        """A label that is written like a known class joins it: a result has one key for both."""
        x, y, w = example
        if y not in (classes := self._model.classes):
            y = next((known for known in classes if label_text(known) == label_text(y)), y)
        self._model.learn_one(x, y, w)


class ForeignModel:
    """Any other classifier. A pipeline's first steps learn before its last one can refuse."""

    def __init__(self, model: Any, roles: Roles) -> None:
        self._model = model
        self._last = _last_step(model)
        self.select = roles.split
        self._accepted: set[Hashable] = set()
        self._classes: Collection[Hashable] = ()
        self._rows = 0

    def classes(self) -> Sequence[Hashable]:
        """Those of the last answer, since river has no other way to ask."""
        return tuple(self._classes)

    def rows(self) -> int:
        """Those learned by this process."""
        return self._rows

    def answer(self, x: dict[str, Any]) -> Answer:
        try:
            proba = self._classes = self._model.predict_proba_one(x)
        except NotImplementedError:
            return self._model.predict_one(x), {}
        if isinstance(self._last, DensityClassifier):
            return self._last.decide(proba), proba
        return max(proba, key=proba.__getitem__, default=None), proba

    def novelty(self, x: dict[str, Any]) -> float:
        return self._last.novelty_one(self._features(x))

    def _features(self, x: dict[str, Any]) -> dict[str, Any]:
        return x if self._model is self._last else self._model.transform_one(x)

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
            self._last.check_one(self._features(x), y, w)
        self._model.learn_one(x, y, **weight)
        self._rows += 1


def adapt(model: Any, roles: Roles) -> NativeModel | ForeignModel:
    if isinstance(model, DensityClassifier):
        return NativeModel(model, roles)
    return ForeignModel(model, roles)


def check_fit(model: Any, rules: Rules) -> None:
    """Refuse an option that the model would pass over in silence."""
    last = _last_step(model)
    name = type(last).__name__
    if rules.roles.weight and "w" not in inspect.signature(last.learn_one).parameters:
        raise ValueError(f"--weight cannot be used: {name}.learn_one takes no weight")
    if rules.novelty and not isinstance(last, DensityClassifier):
        raise ValueError(f"--novelty needs a DensityClassifier, and not a {name}")


def is_blank(model: Any) -> bool:
    """Whether a model is known to have learned nothing."""
    return isinstance(model, DensityClassifier) and model.rows == 0


def feature_names(model: Any) -> frozenset[Hashable]:
    """Those that a model has learned, if it tells."""
    return frozenset(model.features if isinstance(model, DensityClassifier) else ())


def warm_up(model: Any, learning: bool) -> None:
    """Compile a model's code now, and not when records are waiting. `learning` spoils the model."""
    if isinstance(model, DensityClassifier):
        if learning:
            model.learn_one({}, model.classes[0] if model.classes else 0)
        model.predict_proba_one({})


def pause(model: Any) -> None:
    """Make each answer depend on its own record alone."""
    if isinstance(last := _last_step(model), DensityClassifier):
        last.pause()


def _last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, compose.Pipeline) else model
