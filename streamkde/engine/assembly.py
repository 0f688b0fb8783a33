"""Puts together the compiled side of a model, once for each estimator that is in use."""

from __future__ import annotations

import functools

from streamkde.compiled.tree import Template
from streamkde.densities import Density, Pool
from streamkde.densities.pool import PoolEstimate
from streamkde.densities.shared.settings import spelled_out
from streamkde.engine.changes import Changes
from streamkde.engine.driver import Driver
from streamkde.engine.priors import Priors
from streamkde.engine.sets import Sets
from streamkde.engine.support import Support
from streamkde.engine.transcript import Transcript
from streamkde.schema.record import Record
from streamkde.space import Row, Space

KEPT_TEMPLATES = 32


def new_driver(estimator: Density) -> Driver:
    """One that has learned nothing."""
    members = estimator.flattened() if isinstance(estimator, Pool) else []
    templates = _templates_for(spelled_out([estimator, *members]))
    if not templates:
        driver = _build(estimator)
        if not driver.is_compiled:  # a user's own estimator may hold anything
            return driver
        templates.append(Template(driver))
    return templates[0].copy()


@functools.lru_cache(KEPT_TEMPLATES)
def _templates_for(settings: object) -> list[Template[Driver]]:
    return []


def _build(estimator: Density) -> Driver:
    record, estimate = Record(), estimator.build(is_pooled=False)
    if is_pool := isinstance(estimate, PoolEstimate):
        estimate.snapshot.row.space.record = record
    return Driver(
        record=record,
        row=Row(Space(estimator.sample_rows, record), len(estimator.views())),
        estimate=estimate,
        priors=Priors(),
        support=Support(),
        changes=Changes(),
        sets=Sets(),
        transcript=Transcript(is_open=is_pool),
        rehearses=estimator.is_self_tuning,
        confines=is_pool,
    )
