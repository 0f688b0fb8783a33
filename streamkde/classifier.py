"""The classifier: the Bayes rule on running class counts and density estimates.

W. Greblicki, "Asymptotically optimal pattern recognition procedures with density estimates" (1978),
proves that its risk tends to the Bayes risk for any pointwise consistent estimate.
"""

from __future__ import annotations

import copy
import inspect
import itertools
import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from river import base

from streamkde import archive
from streamkde.archive import models, version1
from streamkde.archive.models import with_current_members
from streamkde.compiled import Array
from streamkde.densities import Density, Pool
from streamkde.densities.pool import pending
from streamkde.densities.shared import settings
from streamkde.engine import account, batches, decision, explain, importance, merging, sets
from streamkde.engine.model import Model
from streamkde.schema.lines import INSPECT, LEARN, PREDICT
from streamkde.schema.tables import Table

Names = Collection[Hashable]
CHECKS: dict[str, Callable[[Any], None]] = {
    "priors": decision.check_priors,
    "loss": decision.check_loss,
    "reject_cost": decision.check_reject_cost,
    "trust_recent": pending.check_policy,
}


class DensityClassifier(base.Classifier):
    """Chooses the class with the largest p_i f_i(x), and learns both from the stream.

    It takes raw records: numbers, categories, ids, times, text, lists, nested and sparse dicts, and
    gaps. Classes and features may appear at any time. A bad row or batch raises before anything is
    learned.

    Parameters
    ----------
    density
        The estimator of f_i. The default, `densities.Pool()`, tunes itself.
    priors
        Probabilities by label, in place of the classes' shares of the stream. Other classes divide
        what is left of 1 or, if nothing is, keep their shares.
    prior_half_life
        Learned rows after which a row counts half in the classes' shares.
    loss
        Costs by (action, true label). Pairs not listed cost 0 if equal and 1 if not.
    reject_cost
        Where the least expected loss exceeds this, the prediction is `reject_label`.
    reject_label
        What a rejected row is called.
    categorical, numeric, text
        Names of features whose values are all of that kind, whatever they look like.
    trust_recent
        Whether a pool leans on the latest rows. By default it does so while labels keep up with
        its predictions. `True` and `False` pin that.

    Examples
    --------
    >>> model = DensityClassifier()
    >>> for _ in range(10):
    ...     model.learn_one({"amount": 12.5, "country": "PL"}, "ok")
    ...     model.learn_one({"amount": 950.0, "country": "XX"}, "fraud")
    >>> model.predict_one({"amount": 900.0})
    'fraud'
    """

    def __init__(
        self,
        density: Density | None = None,
        *,
        priors: Mapping[Any, float] | None = None,
        prior_half_life: float | None = None,
        loss: decision.Loss | None = None,
        reject_cost: float | None = None,
        reject_label: Hashable = "unsure",
        categorical: Names | None = None,
        numeric: Names | None = None,
        text: Names | None = None,
        trust_recent: bool | None = None,
    ) -> None:
        if density is not None and not isinstance(density, Density):
            raise TypeError(f"density must be an estimator, such as Parzen(), not {density!r}")
        settings.check_half_life(prior_half_life, "prior_half_life")
        self.density = density
        self.priors = priors
        self.prior_half_life = prior_half_life
        self.loss = loss
        self.reject_cost = reject_cost
        self.reject_label = reject_label
        self.categorical = _names("categorical", categorical)
        self.numeric = _names("numeric", numeric)
        self.text = _names("text", text)
        self.trust_recent = trust_recent
        self._model = Model(density or Pool(), prior_half_life)

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting is checked when it is assigned, and takes effect at once."""
        if name in CHECKS:
            CHECKS[name](value)
        super().__setattr__(name, value)
        if name in ("_model", "priors", "trust_recent") and "_model" in vars(self):
            with self._model.lock:
                self._model.set_priors(self.priors or {})
                if self._model.pool:
                    self._model.pool.pending.policy = pending.POLICIES[self.trust_recent]
                if name == "_model" and (self.categorical or self.numeric or self.text):
                    self._declare(self.categorical, self.numeric, self.text, in_any_case=False)

    def declare(self, categorical: Names = (), numeric: Names = (), text: Names = ()) -> None:
        """Declare the kinds of more features, from now on. These names match in any letter case."""
        self._declare(categorical, numeric, text, in_any_case=True)

    def _declare(self, *lists: Names | None, in_any_case: bool) -> None:
        kinds = zip(("categorical", "numeric", "text"), lists, strict=True)
        names = {kind: _names(kind, listed) or () for kind, listed in kinds}
        with self._model.lock:
            self._model.declare(names, in_any_case=in_any_case)

    def pause(self) -> None:
        """Until it next learns, answer each row alike, whatever was asked before."""
        self._model.pause(True)

    def resume(self) -> None:
        """Undo `pause`, so that even the next answer is the one that would have come anyway."""
        self._model.pause(False)

    # One row

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn the record `x` with the label `y`, as if it had come `w` times."""
        model = self._model
        with model.lock:
            model.learn(x, y, w)

    def check_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Raise what `learn_one` would, and learn nothing."""
        with self._model.lock:
            self._model.check(x, y, w)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of every class seen so far, by label, for the record `x`."""
        model = self._model
        with model.lock:
            labels = model.labels.live
            if not labels:
                return {}
            model.score(x, PREDICT)
            return dict(zip(labels, model.proba))  # noqa: B905 (the keyword costs 0.1 us)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        """The action with the least expected loss, or None before the first row."""
        return self.decide(self.predict_proba_one(x))

    def predict_set_one(self, x: dict[Any, Any], coverage: float = 0.9) -> set[Any]:
        """The fewest labels that hold the true one for a share `coverage` of records like `x`.

        It is empty if no label is as likely as the true one usually is.
        """
        sets.check_coverage(coverage)
        with self._model.lock:
            proba = np.array([list(self.predict_proba_one(x).values())])
            return self._model.driver.sets.choose(proba, self.classes, coverage)[0]

    def decide(self, proba: Mapping[Any, float]) -> Any:
        """What `predict_one` makes of these probabilities."""
        return decision.decide_one(proba, self.loss, self.reject_cost, self.reject_label)

    # Many rows

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn each row in order, with the result of the row loop.

        Parameters
        ----------
        X
            A pandas, polars or Arrow table, a 2-D array, a SciPy sparse matrix, or a list of dicts.
        y
            A label for each row.
        w
            One weight for all rows, or a weight for each.
        """
        self.process_many(X, y, w, predict=False)

    def predict_proba_many(self, X: Any) -> Any:
        """A table like X with a column for each of `classes`."""
        table = Table.of(X)
        with self._model.lock:
            return table.like_frame(self._predict_table(table), self.classes)

    def predict_many(self, X: Any) -> Any:
        """A series like X's columns, or an array, with the action for each row."""
        table = Table.of(X)
        with self._model.lock:
            return table.like_series(self.decide_many(self._predict_table(table)))

    def predict_set_many(self, X: Any, coverage: float = 0.9) -> list[set[Any]]:
        """A list with the set of labels for each row, as by `predict_set_one`."""
        sets.check_coverage(coverage)
        with self._model.lock:
            proba = self._predict_table(Table.of(X))
            return self._model.driver.sets.choose(proba, self.classes, coverage)

    def _predict_table(self, table: Table) -> Array:
        if self._model.pool:
            self._model.pool.pending.expect(table.rows)
        return batches.run_table(self._model, table, None, 1.0, PREDICT)

    def predict_proba_learn_many(self, X: Any, y: Any, w: Any = 1.0) -> Any:
        """Predict each row, then learn it. A class has probability 0 until it has been seen."""
        table = Table.of(X)
        with self._model.lock:
            proba = batches.run_table(self._model, table, y, w, PREDICT + LEARN)
            return table.like_frame(proba, self.classes)

    def process_many(
        self, X: Any, y: Any, w: Any = 1.0, *, predict: Any = True, learn: Any = True
    ) -> Array:
        """Predict and learn chosen rows in order, and return probabilities by row and class.

        `predict` and `learn` are each a bool, or a bool per row. Rows not predicted get zeros.
        """
        actions = PREDICT * np.asarray(predict, bool) + LEARN * np.asarray(learn, bool)
        with self._model.lock:
            return batches.run_table(self._model, Table.of(X), y, w, actions)

    def decide_many(self, proba: Array) -> list[Any]:
        """The action for each row of `process_many`'s probabilities."""
        labels = self.classes[: proba.shape[1]]
        return decision.decide_many(proba, labels, self.loss, self.reject_cost, self.reject_label)

    # What it has learned

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels, in order of first appearance."""
        return self._model.labels.names

    @property
    def class_counts(self) -> dict[Any, float]:
        """N_i: the weight learned, by class."""
        with self._model.lock:
            labels, weights = self._model.labels, self._model.space.class_weight.tolist()
            live = dict(zip(labels.live, weights, strict=False))
            return {y: live.get(y, 0.0) + labels.retired.get(y, 0.0) for y in labels.names}

    @property
    def features(self) -> dict[Any, str]:
        """What each feature mostly is: a "number", "category", "time", "text" or "list"."""
        with self._model.lock:
            return explain.kinds(self._model)

    @property
    def rows(self) -> int:
        """How many rows it has learned."""
        return self._model.space.rows

    @property
    def changes(self) -> list[int]:
        """The latest 256 changes of concept, oldest first: what `rows` was as each was noticed."""
        with self._model.lock:
            return self._model.driver.changes.latest()

    @property
    def change_count(self) -> int:
        """How many changes of concept it has noticed in all."""
        return self._model.driver.changes.count

    @property
    def feature_importances(self) -> dict[Any, float]:
        """How far shuffling each feature moves the probabilities of recent rows, as shares of 1."""
        with self._model.lock:
            return importance.feature_importances(self._model)

    @property
    def estimator_weights(self) -> dict[str, float]:
        """The exponent of each estimate in the pool."""
        with self._model.lock:
            return explain.estimator_weights(self._model)

    def log_density_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        """log f_i(x) by class, in the units of the data, over the features present."""
        with self._model.lock:
            return explain.log_densities(self._model, x)

    def novelty_one(self, x: dict[Any, Any]) -> float:
        """From 0 to 1: the share of recent rows that lay in denser regions than x."""
        with self._model.lock:
            return explain.novelty(self._model, x)

    def evidence_one(self, x: dict[Any, Any]) -> list[explain.Evidence]:
        """The values, words and items of a record that decided its prediction, strongest first."""
        with self._model.lock:
            return explain.evidence(self._model, x)

    def debug_one(self, x: dict[Any, Any]) -> str:
        """A readable account of the prediction for a record."""
        with self._model.lock:
            if not self.classes:
                return "Nothing has been learned yet."
            self._model.score(x, INSPECT)
            proba = dict(zip(self._model.labels.live, self._model.proba, strict=True))
            return account.account(self._model, x, self.decide(proba))

    # Whole models

    def merge(self, other: DensityClassifier) -> DensityClassifier:
        """A new model with this one's settings, as if it had seen both streams."""
        return merge([self, other])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `streamkde.load` reads it."""
        archive.write(path, archive.pack(*to_parts(self)))

    def _settings(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in inspect.signature(DensityClassifier).parameters
        }

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the bytes of a model file, so that it is versioned as a file is."""
        return vars(self) | {"_model": models.pickled(self._model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = version1.upgrade_pickle(state)
        vars(self).update((name, value) for name, value in state.items() if name != "_model")
        model = Model(self.density or Pool(), self.prior_half_life)
        self._model = models.unpickled(model, *state["_model"])

    def __deepcopy__(self, memo: dict[int, Any]) -> DensityClassifier:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    # river's conventions

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _mutable_attributes(self) -> set[str]:
        return {*CHECKS, "reject_label"}

    @property
    def _raw_memory_usage(self) -> int:
        return self._model.driver.nbytes


def load(path: str | os.PathLike[str], densities: Iterable[type] = ()) -> DensityClassifier:
    """Read a model that `save` wrote. It is paused until it learns its next row.

    `densities` lists the classes of your own that it uses. A file that is not a whole model raises
    `streamkde.archive.ModelFileError`.
    """
    try:
        classifier = from_parts(*archive.unpack(Path(path).read_bytes()), densities)
    except archive.ModelFileError as error:
        raise archive.ModelFileError(f"{path}: {error}") from None
    classifier.pause()
    return classifier


def merge(models: Iterable[DensityClassifier], *, check: bool = True) -> DensityClassifier:
    """A new model with the first one's settings, as if it had seen every model's stream.

    The models are left as they are, and are taken one at a time, so a generator may load them.
    Different estimators raise `ValueError`. With `check`, so do models that have learned the same
    rows, or that know one feature as a number and as a category.
    """
    classifiers = map(_mergeable, models)
    first = next(classifiers, None)
    if first is None:
        raise ValueError("there are no models to merge")
    merged = first.clone()
    inner = (with_current_members(each._model) for each in itertools.chain([first], classifiers))
    merged._model = merging.merge(inner, check=check)
    return merged


def _mergeable(model: object) -> DensityClassifier:
    if not isinstance(model, DensityClassifier):
        raise TypeError(f"only a DensityClassifier can be merged, not {type(model).__name__}")
    return model


def to_parts(classifier: DensityClassifier) -> tuple[dict[str, Any], dict[str, Array]]:
    """A header and arrays for `archive.pack`. Callers may add their own to both."""
    return models.to_parts(classifier._model, classifier._settings())


def from_parts(
    header: Mapping[str, Any], arrays: Mapping[str, Array], densities: Iterable[type] = ()
) -> DensityClassifier:
    """The classifier exactly as it was, from what `archive.unpack` gives."""
    saved = models.Saved.read(header, arrays, densities)
    classifier = DensityClassifier(**saved.settings)
    classifier._model = saved.restore(classifier._model)
    return classifier


def _names(setting: str, names: Names | None) -> Names | None:
    if isinstance(names, str):
        raise TypeError(f"{setting} must list names: write ({names!r},)")
    if names is not None and not isinstance(names, list | tuple | set | frozenset):
        names = tuple(names)  # such as a frame's columns, which a file cannot hold
    return names or None  # river cannot clone an empty tuple
