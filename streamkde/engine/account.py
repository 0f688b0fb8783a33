"""A prediction, explained in a few tables of text."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from river.utils import pretty

from streamkde.engine import explain
from streamkde.engine.model import Model
from streamkde.schema.lines import INSPECT
from streamkde.schema.values import TIME_TYPES

LISTED = 8  # lines in each table


def account(model: Model, x: Mapping[Any, Any], prediction: Hashable) -> str:
    labels, driver = model.labels.live, model.driver
    log_density, novelty = explain.log_densities(model, x), explain.novelty(model, x)
    model.score(x, INSPECT)
    proba = np.array(model.proba)
    priors = driver.priors.value[: len(labels)] / driver.priors.value[: len(labels)].sum()
    order = np.argsort(-proba, kind="stable")[:LISTED].tolist()
    classes = [
        (labels[i], f"{priors[i]:.3f}", f"{log_density[labels[i]]:.2f}", f"{proba[i]:.3f}")
        for i in order
    ]
    sections = [f"Prediction: {prediction!r}    Novelty: {novelty:.2f}"]
    if (trust := driver.trust()) < 1:
        sections.append(f"Few rows lie near this one: the priors make up {1 - trust:.0%} of it.")
    sections.append(_table(("Class", "Prior", "Log density", "Probability"), classes))
    if len(order) > 1:
        first, second = order[:2]
        sections.append(f"Evidence for {labels[first]!r} over {labels[second]!r}, in nats:")
        if model.pool:
            leads = model.pool.panel.votes[first] - model.pool.panel.votes[second]
            weights = zip(explain.estimator_weights(model).items(), leads.tolist(), strict=False)
            views = [(name, f"{w:.2f}", w * lead) for (name, w), lead in weights]
            sections.append(_strongest(("Estimator", "Weight", "Evidence"), views))
        values = [
            (name, _shown(value), nats if label == labels[first] else -nats)
            for name, value, label, nats in explain.evidence(model, x)
        ]
        sections.append(_strongest(("Feature", "Value", "Evidence"), values))
    return "\n\n".join(sections).rstrip()


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return str(value) if isinstance(value, TIME_TYPES) else reprlib.repr(value)


def _strongest(headers: tuple[str, ...], lines: list[tuple[Any, str, float]]) -> str:
    lines = sorted(lines, key=lambda line: -abs(line[2]))[:LISTED]
    return _table(headers, [(name, text, f"{lead:+.2f}") for name, text, lead in lines])


def _table(headers: tuple[str, ...], lines: list[Any]) -> str:
    columns = [list(map(str, column)) for column in zip(*lines, strict=True)]
    return pretty.print_table(list(headers), columns) if lines else ""
