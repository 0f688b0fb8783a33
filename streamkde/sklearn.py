"""The classifier as a scikit-learn estimator. It needs the `sklearn` extra."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from streamkde.classifier import DensityClassifier, Names
from streamkde.compiled import Array
from streamkde.densities import Density
from streamkde.densities.shared.settings import arguments
from streamkde.engine import decision

NESTED = "density__"
# For `check_estimator`.
EXPECTED_FAILED_CHECKS = {
    f"check_sample_weight_equivalence_on_{form}_data": "it shuffles the rows, and order matters"
    for form in ("dense", "sparse")
}


class StreamKDEClassifier(ClassifierMixin, BaseEstimator):
    """A `streamkde.DensityClassifier` for pipelines, searches and cross-validation.

    X may be a data frame with strings, text, times and gaps, an array, a sparse matrix, or a list
    of dicts. Rows are learned once, in their order. Predicting changes nothing.

    Parameters
    ----------
    density, priors, prior_half_life, loss, categorical, numeric, text
        As in `DensityClassifier`. The estimator's own settings are nested parameters, such as
        `density__bandwidth`, and a pool's members are numbered: `density__0__half_life`.
    trust_recent
        Whether a pool leans on the latest rows, which suits predicting right after `partial_fit`.
        `DensityClassifier`'s default, `None`, lets earlier predictions decide that. Here they must
        change nothing, so the default is `False`.

    Attributes
    ----------
    classes_
        The labels, sorted.
    feature_importances_
        Shares of 1 by column, after a frame or a dense array.
    model_
        The `DensityClassifier`, to save, merge, explain or serve.

    Examples
    --------
    >>> X, y = [[1.0], [9.0], [2.0], [8.0]], ["small", "large", "small", "large"]
    >>> StreamKDEClassifier().fit(X, y).predict([[7.0]]).tolist()
    ['large']
    """

    classes_: Array
    model_: DensityClassifier

    def __init__(
        self,
        density: Density | None = None,
        *,
        priors: Mapping[Any, float] | None = None,
        prior_half_life: float | None = None,
        loss: decision.Loss | None = None,
        categorical: Names | None = None,
        numeric: Names | None = None,
        text: Names | None = None,
        trust_recent: bool = False,
    ) -> None:
        self.density = density
        self.priors = priors
        self.prior_half_life = prior_half_life
        self.loss = loss
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.trust_recent = trust_recent

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn each row of X with its label in y and its weight."""
        for name in ("model_", "n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. New labels may come at any time; `classes` gives them columns early."""
        is_first = not self.__sklearn_is_fitted__()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        known = (classes, None if is_first else self.classes_)
        labels = unique_labels(y, *(each for each in known if each is not None))
        model = DensityClassifier(**self.get_params(deep=False)) if is_first else self.model_
        model.mutate({name: getattr(self, name) for name in ("priors", "loss", "trust_recent")})
        weights = 1.0 if sample_weight is None else sample_weight
        weights = weights if np.isscalar(weights) else column_or_1d(weights, dtype=float)
        model.learn_many(self._rows(X, is_first), y, weights)
        if not model.rows:
            raise ValueError("every sample weight is zero, so there is nothing to learn")
        self.model_, self.classes_ = model, labels
        return self

    def predict_proba(self, X: Any) -> Array:
        """Probabilities by row, with a column for each of `classes_`."""
        check_is_fitted(self)
        learned = self.model_.process_many(self._rows(X, is_first=False), None, learn=False)
        labels = np.array(self.model_.classes, self.classes_.dtype)
        proba = np.zeros((len(learned), len(self.classes_)))
        proba[:, np.searchsorted(self.classes_, labels)] = learned
        return proba

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        """For each row, the likeliest label or, with a `loss`, the one that costs least."""
        proba = self.predict_proba(X)
        if self.loss is None:
            return self.classes_[proba.argmax(axis=1)]
        return np.array(decision.decide_many(proba, self.classes_.tolist(), self.loss, None, None))

    @property
    def feature_importances_(self) -> Array:
        """As `DensityClassifier.feature_importances`. A nested value counts for its column."""
        check_is_fitted(self)
        if self._is_sparse or not hasattr(self, "n_features_in_"):
            raise AttributeError("only a frame or a dense array gives feature_importances_")
        columns = range(self.n_features_in_) if self._columns is None else self._columns
        shares = dict.fromkeys(map(str, columns), 0.0)
        for feature, share in self.model_.feature_importances.items():
            name = str(feature)
            while name not in shares and "." in name:
                name = name.rpartition(".")[0]
            if name in shares:
                shares[name] += share
        return np.array(list(shares.values()))

    def _rows(self, X: Any, is_first: bool) -> Any:
        """X, checked, and in the form that was first learned: names and zeros depend on it."""
        if isinstance(X, list | tuple | np.ndarray) and isinstance(next(iter(X), None), Mapping):
            if is_first:
                self._columns, self._is_sparse = None, False
            return list(X)
        if not is_first and not hasattr(self, "n_features_in_"):  # it has learned dicts
            return X
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_frame = isinstance(frame, nw.DataFrame)
        if is_first:
            self._columns, self._is_sparse = frame.columns if is_frame else None, sparse.issparse(X)
        if is_frame and self._columns is not None:
            return validate_data(self, X, reset=is_first, skip_check_array=True)
        dtype = object if isinstance(X, list | tuple) else None  # or NumPy makes all into strings
        X = validate_data(
            self, X, reset=is_first, accept_sparse="csr", dtype=dtype, ensure_all_finite=False
        )
        if self._is_sparse:
            return sparse.csr_array(X if sparse.issparse(X) else X.astype(float))
        X = X.toarray() if sparse.issparse(X) else X
        if self._columns is None:
            return X
        return [dict(zip(self._columns, row, strict=True)) for row in X.tolist()]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name: if `deep`, with those of the density."""
        params = super().get_params(deep=False)
        return params | _nested(self.density, NESTED) if deep else params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested one replaces the density with a changed copy."""
        super().set_params(**{k: v for k, v in params.items() if not k.startswith(NESTED)})
        for name in sorted(name for name in params if name.startswith(NESTED)):
            if name not in (valid := _nested(self.density, NESTED)):
                raise ValueError(
                    f"Invalid parameter {name!r} for density={self.density!r}. "
                    f"Valid parameters are: {list(valid) or 'none, until its members are given'}."
                )
            self.density = _changed(self.density, name.split("__")[1:], params[name])
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes = tags.input_tags
        takes.allow_nan = takes.sparse = takes.string = takes.dict = True
        return tags


def _settings(density: Any) -> dict[str, Any]:
    """By name or, for a pool's members, by number."""
    positional, named = arguments(density) if isinstance(density, Density) else ([], {})
    return {str(index): member for index, member in enumerate(positional)} | named


def _nested(density: Any, prefix: str) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for name, value in _settings(density).items():
        params |= {prefix + name: value} | _nested(value, f"{prefix}{name}__")
    return params


def _changed(density: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    settings = _settings(density)
    settings[path[0]] = _changed(settings[path[0]], path[1:], value)
    positional = [settings.pop(name) for name in list(settings) if name.isdigit()]
    return type(density)(*positional, **settings)
