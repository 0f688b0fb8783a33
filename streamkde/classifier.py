"""The classifier: the Bayes rule on running class counts and density estimates.

W. Greblicki, "Asymptotically optimal pattern recognition procedures with density estimates" (1978),
proves that its risk tends to the Bayes risk for any pointwise consistent estimate.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
from river import base

from streamkde.compiled import Array
from streamkde.densities import Density, Pool
from streamkde.densities.parts import settings
from streamkde.engine import batches, decision, explain, merging
from streamkde.engine.driver import LEARN, PREDICT
from streamkde.engine.model import Model
from streamkde.schema.frames import Table
from streamkde.schema.values import Kind


class DensityClassifier(base.Classifier):
    """Chooses the class with the largest p_i f_i(x), and learns both from the stream.

    Features may be numbers, categories or missing, and need no scaler or encoder. Classes and
    features may appear at any time. A bad row or batch raises before anything is learned.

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
    categorical
        Numeric features to treat as categories. Strings always are.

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
        categorical: Collection[Hashable] | None = None,
    ) -> None:
        if density is not None and not isinstance(density, Density):
            raise TypeError(f"density must be an estimator, such as Parzen(), not {density!r}")
        if isinstance(categorical, str):
            raise TypeError(f"categorical must list names: write ({categorical!r},)")
        if categorical is not None and not isinstance(categorical, list | tuple | set | frozenset):
            categorical = tuple(categorical)  # such as a frame's columns, which a file cannot hold
        settings.check_half_life(prior_half_life, "prior_half_life")
        decision.check_loss(loss)
        decision.check_reject_cost(reject_cost)
        self.density = density
        self.prior_half_life = prior_half_life
        self.loss = loss
        self.reject_cost = reject_cost
        self.reject_label = reject_label
        self.categorical = categorical or None  # river cannot clone an empty tuple
        self._model = Model(density or Pool(), categorical or (), prior_half_life)
        self.priors = priors

    @property
    def priors(self) -> Mapping[Any, float] | None:
        return self._priors

    @priors.setter
    def priors(self, priors: Mapping[Any, float] | None) -> None:
        decision.check_priors(priors)
        with self._model.lock:
            self._priors = priors
            self._model.set_priors(priors or {})

    # One row

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn a row, as if it had come `w` times."""
        model = self._model
        with model.lock:
            model.learn(x, y, w)

    def check_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Raise what `learn_one` would, and learn nothing."""
        with self._model.lock:
            self._model.check(x, y, w)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of every class seen so far."""
        model = self._model
        with model.lock:
            labels = model.labels.names
            if not labels:
                return {}
            model.score(x, PREDICT)
            return dict(zip(labels, model.proba))  # noqa: B905 (the keyword costs 0.1 us)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        """The action with the least expected loss, or None before the first row."""
        return self.decide(self.predict_proba_one(x))

    def decide(self, proba: Mapping[Any, float]) -> Any:
        """What `predict_one` makes of these probabilities."""
        return decision.decide_one(proba, self.loss, self.reject_cost, self.reject_label)

    # Many rows: pandas, polars, Arrow or NumPy, with the results of the row loop

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        self.process_many(X, y, w, predict=False)

    def predict_proba_many(self, X: Any) -> Any:
        """A table like X with a column for each of `classes`."""
        table = Table(X)
        with self._model.lock:
            return table.like_frame(self._predict_table(table), self.classes)

    def predict_many(self, X: Any) -> Any:
        table = Table(X)
        with self._model.lock:
            return table.like_series(self.decide_many(self._predict_table(table)))

    def _predict_table(self, table: Table) -> Array:
        known, names = self._model.columns.names, table.names
        if known and names and {*map(type, known)} == {int} and {*map(type, names)} == {str}:
            raise ValueError(
                f"X has columns such as {names[0]!r}, but the model's features are numbered, as "
                "an array's are: give an array"
            )
        return batches.run_table(self._model, table, None, 1.0, PREDICT)

    def predict_proba_learn_many(self, X: Any, y: Any, w: Any = 1.0) -> Any:
        """Predict each row, then learn it. A class has probability 0 until it has been seen."""
        table = Table(X)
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
            return batches.run_table(self._model, Table(X), y, w, actions)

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
            return dict(zip(self.classes, self._model.space.class_weight.tolist(), strict=False))

    @property
    def features(self) -> dict[Any, str]:
        """Whether each feature is a "number" or a "category"."""
        with self._model.lock:
            columns = self._model.columns
            kinds = ("category" if kind is Kind.CATEGORY else "number" for kind in columns.kinds)
            return dict(zip(columns.names, kinds, strict=True))

    @property
    def rows(self) -> int:
        """How many rows it has learned."""
        return self._model.space.rows

    @property
    def feature_importances(self) -> dict[Any, float]:
        """How far shuffling each feature moves the probabilities of recent rows, as shares of 1."""
        with self._model.lock:
            return explain.feature_importances(self._model)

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

    def debug_one(self, x: dict[Any, Any]) -> str:
        """A readable account of a prediction."""
        with self._model.lock:
            return explain.account(self._model, x, self.predict_one(x))

    # Whole models

    def merge(self, other: DensityClassifier) -> DensityClassifier:
        """A new model with this one's settings, as if it had seen both streams."""
        if not isinstance(other, DensityClassifier):
            raise TypeError(f"only a DensityClassifier can be merged, not {type(other).__name__}")
        merged = self.clone()
        merged._model = merging.merge(self._model, other._model)
        merged.priors = merged.priors
        return merged

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `streamkde.load` reads it."""
        from streamkde import storage

        storage.save(self, path)

    # river's conventions

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"priors", "loss", "reject_cost", "reject_label"}

    @property
    def _raw_memory_usage(self) -> int:
        return self._model.driver.nbytes
