"""Runs a batch: in order if any row is learned, and otherwise on every core."""

from __future__ import annotations

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from streamkde.compiled import Array
from streamkde.engine.driver import ACTION, LEARN, PREDICT, Batch
from streamkde.engine.model import Model
from streamkde.schema.frames import Table
from streamkde.schema.plan import Plan

STRETCH = 4096  # rows between returns to Python, which is when Ctrl-C is heard
ROWS_PER_THREAD = 1024  # fewer would not repay the copy of the model that each thread needs
MOST_THREADS = 8
CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def run_table(model: Model, table: Table, y: Any, w: Any, actions: Array | int) -> Array:
    """Each row's probabilities from before it was learned, with 0 for classes not yet seen."""
    plan = Plan(model.columns, model.labels, table, y, w, np.broadcast_to(actions, table.rows))
    batch = Batch(plan.rows, np.zeros((len(plan.rows), plan.classes)))
    if (plan.rows[:, ACTION] >= LEARN).any():
        _run_in_order(model, plan, batch)
    elif plan.classes:
        predict_in_parallel(model, batch)
    return batch.proba


def _run_in_order(model: Model, plan: Plan, batch: Batch) -> None:
    actions = batch.rows[:, ACTION]
    learned = np.flatnonzero(actions >= LEARN)
    stops = {0, len(actions), *plan.arrivals, *range(0, len(actions), STRETCH)}
    if every := model.upkeep_every:
        stops.update((learned[every - 1 - model.space.rows % every :: every] + 1).tolist())
    for start, stop in itertools.pairwise(sorted(stops)):
        if arrival := plan.arrivals.get(start):
            if actions[start] == PREDICT + LEARN and model.labels.names:
                actions[start] = PREDICT
                model.driver.run(batch, start, start + 1)
            actions[start] = LEARN
            model.grow(arrival.columns, arrival.labels)
        if model.labels.names:
            model.driver.run(batch, start, stop)
            model.after_learning(batch.rows[start:stop])


def predict_in_parallel(model: Model, batch: Batch) -> None:
    rows, cores = len(batch.rows), CORES if model.driver.is_compiled else 1
    threads = max(1, min(cores, MOST_THREADS, rows // ROWS_PER_THREAD))
    twins = [model] + [model.copy() for _ in range(threads - 1)]

    def predict(twin: Model, start: int, stop: int) -> None:
        twin.driver.run(batch, start, stop)

    with ThreadPoolExecutor(threads) as pool:
        share_out: Any = pool.map if threads > 1 else map
        for start in range(0, rows, threads * STRETCH):
            length = min(threads * STRETCH, rows - start)
            cuts = [start + length * part // threads for part in range(threads + 1)]
            list(share_out(predict, twins, cuts, cuts[1:]))
