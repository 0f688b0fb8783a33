"""From probabilities to an action: the least expected loss, or a refusal to choose."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from streamkde.compiled import Array

Loss = Mapping[tuple[Hashable, Hashable], float]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def check_priors(priors: Mapping[Hashable, float] | None) -> None:
    if priors is not None and not isinstance(priors, Mapping):
        raise TypeError(f"priors must be a dict of label: probability, not {priors!r}")
    for label, prior in (priors or {}).items():
        if not _is_number(prior) or prior < 0:
            raise ValueError(f"the prior of {label!r} must be 0 or more, not {prior!r}")


def check_loss(loss: Loss | None) -> None:
    if loss is not None and not isinstance(loss, Mapping):
        raise TypeError(f"loss must be a dict of (action, true label): cost, not {loss!r}")
    for pair, cost in (loss or {}).items():
        if not isinstance(pair, tuple) or len(pair) != 2 or not _is_number(cost):
            raise ValueError(f"loss needs (action, true label): cost, not {pair!r}: {cost!r}")


def check_reject_cost(cost: float | None) -> None:
    if cost is not None and (not _is_number(cost) or cost < 0):
        raise ValueError(f"reject_cost must be 0 or more, not {cost!r}")


def decide_one(
    proba: Mapping[Hashable, float], loss: Loss | None, reject_cost: float | None, reject: Hashable
) -> Any:
    """The action for one row. Any action that `loss` names is a candidate, class or not."""
    if not proba:
        return None
    if loss is None and reject_cost is None:
        return max(proba, key=proba.__getitem__)
    risks = _risks(proba, loss)
    action = min(risks, key=risks.__getitem__)
    return reject if reject_cost is not None and risks[action] > reject_cost else action


def decide_many(
    proba: Array,
    labels: Sequence[Hashable],
    loss: Loss | None,
    reject_cost: float | None,
    reject: Hashable,
) -> list[Any]:
    """The same for every row. A class with probability 0 had not been seen, and is not chosen."""
    if not labels:
        return [None] * len(proba)
    if loss is None and reject_cost is None:
        actions, choice = list(labels), proba.argmax(axis=1)
    else:
        risks = _risks(dict(zip(labels, proba.T, strict=True)), loss)
        actions, table = list(risks), np.column_stack(list(risks.values()))
        named = {action for action, _ in loss or ()}
        table[:, : len(labels)][(proba == 0) & [label not in named for label in labels]] = np.inf
        limit = np.inf if reject_cost is None else reject_cost
        choice = np.where(table.min(axis=1) > limit, len(actions), table.argmin(axis=1))
    options = [*actions, reject, None]
    return [options[index] for index in np.where(proba.any(axis=1), choice, -1).tolist()]


def _risks(proba: Mapping[Hashable, Any], loss: Loss | None) -> dict[Hashable, Any]:
    """Each action's expected loss: the 0-1 loss, amended by the table. Works on arrays too."""
    risks = {label: 1 - p for label, p in proba.items()}
    certain = 0 * next(iter(proba.values())) + 1
    for (action, truth), cost in (loss or {}).items():
        amendment = (cost - (action != truth)) * proba.get(truth, 0.0)
        risks[action] = risks.get(action, certain) + amendment
    return risks
