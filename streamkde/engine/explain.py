"""What a model can say about a row, and about itself, beyond a prediction."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from river.utils import pretty

from streamkde.compiled import Array
from streamkde.densities.pool import PoolEstimate
from streamkde.engine import batches
from streamkde.engine.driver import ACTION, PREDICT, VALUES, Batch
from streamkde.engine.model import Model

IMPORTANCE_BUDGET = 20_000  # predictions, over all features
IMPORTANCE_ROWS = (8, 256)
LISTED = 8  # lines in each table of an account


def log_densities(model: Model, x: Mapping[Any, Any]) -> dict[Hashable, float]:
    if not model.labels.names:
        return {}
    model.score(x, PREDICT)
    row = model.driver.row
    return dict(zip(model.labels.names, (row.scores[0] - row.log_scale()).tolist(), strict=False))


def novelty(model: Model, x: Mapping[Any, Any]) -> float:
    if not model.labels.names:
        return 1.0
    model.score(x, PREDICT)
    return model.driver.support.novelty(model.driver.row.believe(0, model.driver.row.belief))


def estimator_weights(model: Model) -> dict[str, float]:
    names, estimate = model.density.views(), model.estimate
    if isinstance(estimate, PoolEstimate):
        return dict(zip(names, estimate.weight.tolist(), strict=True))
    return {type(model.density).__name__: 1.0}


def feature_importances(model: Model) -> dict[Hashable, float]:
    names, sample = model.columns.names, model.space.sample
    if not names:
        return {}
    count = min(sample.size, int(np.clip(IMPORTANCE_BUDGET // len(names), *IMPORTANCE_ROWS)))
    chosen = np.random.default_rng(0).choice(sample.size, count, replace=False)
    rows = sample.raw[chosen, : len(names)]
    before = _probabilities(model, rows)
    shifts = np.zeros(len(names))
    for feature in range(len(names)):
        shuffled = rows.copy()
        shuffled[:, feature] = np.roll(rows[:, feature], 1)
        shifts[feature] = np.abs(_probabilities(model, shuffled) - before).sum()
    shares = shifts / shifts.sum() if shifts.any() else np.full(len(names), 1 / len(names))
    return dict(zip(names, shares.tolist(), strict=True))


def _probabilities(model: Model, values: Array) -> Array:
    rows = np.zeros((len(values), VALUES + values.shape[1]))
    rows[:, ACTION], rows[:, VALUES:] = PREDICT, values
    batch = Batch(rows, np.zeros((len(rows), len(model.labels.names))))
    batches.predict_in_parallel(model, batch)
    return batch.proba


def account(model: Model, x: Mapping[Any, Any], prediction: Hashable) -> str:
    labels = model.labels.names
    if not labels:
        return "Nothing has been learned yet."
    log_density = log_densities(model, x)
    driver, proba = model.driver, np.array(model.proba)
    priors = driver.priors.value[: len(labels)] / driver.priors.value[: len(labels)].sum()
    order = np.argsort(-proba, kind="stable")[:LISTED].tolist()
    classes = [
        (labels[i], f"{priors[i]:.3f}", f"{log_density[labels[i]]:.2f}", f"{proba[i]:.3f}")
        for i in order
    ]
    sections = [f"Prediction: {prediction!r}    Novelty: {novelty(model, x):.2f}"]
    if (trust := driver.support.trust(driver.row, driver.densest)) < 1:
        sections.append(f"Few rows lie near this one: the priors make up {1 - trust:.0%} of it.")
    sections.append(_table(("Class", "Prior", "Log density", "Probability"), classes))
    if len(order) > 1:
        first, second = order[:2]
        sections.append(f"Evidence for {labels[first]!r} over {labels[second]!r}, in nats:")
        if isinstance(model.estimate, PoolEstimate):
            sections.append(_estimator_table(model, model.estimate, first, second))
        sections.append(_feature_table(model, x, first, second))
    return "\n\n".join(sections).rstrip()


def _estimator_table(model: Model, pool: PoolEstimate, first: int, second: int) -> str:
    evidence = pool.weight * (pool.vote[first] - pool.vote[second])
    weights = estimator_weights(model).items()
    lines = [(name, f"{w:.2f}", lead) for (name, w), lead in zip(weights, evidence, strict=True)]
    return _strongest(("Estimator", "Weight", "Evidence"), lines)


def _feature_table(model: Model, x: Mapping[Any, Any], first: int, second: int) -> str:
    """A feature's evidence is what the log-odds lose when it is left out."""

    def lead(row: Mapping[Any, Any]) -> float:
        model.score(row, PREDICT)
        return math.fsum(model.driver.row.scores[0, [first, second]] * (1, -1))

    whole, lines = lead(x), []
    for name in filter(model.columns.index.__contains__, x):
        lines.append((name, reprlib.repr(x[name]), whole - lead({**x, name: None})))
    return _strongest(("Feature", "Value", "Evidence"), lines)


def _strongest(headers: tuple[str, ...], lines: list[tuple[Any, str, float]]) -> str:
    lines = sorted(lines, key=lambda line: -abs(line[2]))[:LISTED]
    return _table(headers, [(name, text, f"{lead:+.2f}") for name, text, lead in lines])


def _table(headers: tuple[str, ...], lines: list[Any]) -> str:
    columns = [list(map(str, column)) for column in zip(*lines, strict=True)]
    return pretty.print_table(list(headers), columns) if lines else ""
