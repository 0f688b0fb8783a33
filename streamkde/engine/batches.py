"""Runs a batch with the results of the row loop: in order, or on every core if nothing is learned.

All of it is checked first, so that a bad value leaves the model as it was.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np

from streamkde.compiled import Array
from streamkde.densities.pool.pending import MOST_SLOTS
from streamkde.engine import checks
from streamkde.engine.driver import UNREADY, UPKEEP
from streamkde.engine.model import Model
from streamkde.schema.columns import Columns, read_columns
from streamkde.schema.lines import ACTION, LABEL, LEARN, PREDICT, START, STOP, WEIGHT, Lines
from streamkde.schema.tables import FEW_CELLS, Table

SHORT_STRETCH = 16  # rows, after news, which often come together
STRETCH = 4096  # rows between returns to Python, which is when Ctrl-C is heard
ROWS_PER_THREAD = 2048  # fewer would not repay the copy of the model that each thread needs
MOST_THREADS = 8
NEWS = -1  # in place of a label's number
CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


class Job(NamedTuple):
    """What to do with each row, and room for its probabilities."""

    actions: Array
    labels: list[Any]
    weights: Array
    proba: Array


def run_table(model: Model, table: Table, y: Any, w: Any, actions: Array | int) -> Array:
    """Each row's probabilities from before it was learned, with 0 for classes not yet seen."""
    job = Job(*checks.check_lessons(model, y, w, np.broadcast_to(actions, table.rows)))
    learns = bool((job.actions & LEARN).any())
    checks.check_names(model, table, learns)
    with _declaring(model, table.coded_categories() if learns else []):
        is_large = table.has_columns and table.rows * table.width >= FEW_CELLS
        columns = read_columns(table, model.fields) if is_large else None
        if columns is not None:
            checks.check_columns(model, columns, job.actions)
        elif learns:
            checks.check_records(model, table.records(), job.actions)
    if columns is None:
        for row, (x, action) in enumerate(zip(table.records(), job.actions.tolist(), strict=True)):
            _run_record(model, job, row, x, action)
    elif learns:
        _run_in_order(model, job, columns)
    elif model.labels.names:
        _predict(model, job, columns)
    return job.proba


@contextlib.contextmanager
def _declaring(model: Model, categories: list[Hashable]) -> Any:
    """Declare new fields as categories, unless the checks within fail."""
    declared = model.fields.declared
    new = [
        name for name in categories if not (declared.kind_of(name) or name in model.fields.index)
    ]
    if new:
        model.declare({"categorical": new}, in_any_case=False)
    try:
        yield
    except BaseException:
        for name in new:
            del declared.exact[name]
        model.declare({}, in_any_case=False)
        raise


def _run_record(model: Model, job: Job, row: int, x: Any, action: int) -> None:
    if action & PREDICT and model.labels.names:
        model.score(x, PREDICT)
        job.proba[row].put(model.labels.positions, model.single.proba)
    if action & LEARN:
        model.learn(x, job.labels[row], job.weights.item(row))


def _run_in_order(model: Model, job: Job, columns: Columns) -> None:
    """Rows that bring news, and short runs between them, go the way of single ones."""
    row, rows, length = 0, len(job.actions), SHORT_STRETCH
    while row < rows:
        codes = _codes(model, job, columns, range(row, min(row + length, rows)))
        news = np.flatnonzero(codes == NEWS)
        if (near := news[news < SHORT_STRETCH]).size:
            first, row, length = row, row + near[-1] + 1, SHORT_STRETCH
            for each in range(first, row):
                x = columns.record(each, model.fields)
                _run_record(model, job, each, x, job.actions.item(each))
        else:
            codes = codes[: news[0]] if news.size else codes
            row = _run_stretch(model, job, columns, range(row, row + len(codes)), codes)
            length = min(4 * length, STRETCH)


def _codes(model: Model, job: Job, columns: Columns, rows: range) -> Array:
    """The numbers of the labels to be learned, or `NEWS` where a row has a new class or name."""
    learned = np.flatnonzero(job.actions[rows.start : rows.stop] & LEARN)
    labels = map(job.labels.__getitem__, (rows.start + learned).tolist())
    codes = np.zeros(len(rows), int)
    codes[learned] = list(map(model.labels.index.get, labels, itertools.repeat(NEWS)))
    if strangers := columns.strangers(model.fields):
        codes[learned[columns.are_present(rows.start + learned, strangers).any(axis=1)]] = NEWS
    return codes


def _run_stretch(model: Model, job: Job, columns: Columns, rows: range, codes: Any = 0) -> int:
    """Run rows until they end or the layout changes, and return the first that is left."""
    if not model.labels.live:
        return rows.stop
    table, chunks = columns.assemble(rows, model.fields)
    part, names = slice(rows.start, rows.stop), model.fields.names
    table[:, ACTION], table[:, WEIGHT] = job.actions[part], job.weights[part]
    table[:, LABEL], positions = codes, model.labels.positions
    model.make_room(int((table[:, STOP] - table[:, START]).max()))
    lines, start = Lines.of(table, chunks, np.zeros((len(rows), len(positions)))), 0
    while start < len(rows) and model.fields.names is names:
        outcome = model.driver.run(lines, start, len(rows))
        start = model.driver.position
        if outcome == UNREADY:
            model.layout.prepare_for(model.record.unready())
            lines.rows[start, ACTION] = LEARN
        elif outcome == UPKEEP:
            model.upkeep()
    job.proba[part, positions] = lines.proba
    return rows.start + start


def _predict(model: Model, job: Job, columns: Columns) -> None:
    """The model itself answers the first rows, on which its trust lapses, and the last share."""
    rows = len(job.actions)
    cores = CORES if model.driver.is_compiled else 1
    head = min(MOST_SLOTS + 1, rows) if model.may_trust_recent_rows() else 0
    threads = max(1, min(cores, MOST_THREADS, (rows - head) // ROWS_PER_THREAD))

    def predict(twin: Model, start: int, stop: int) -> None:
        for first in range(start, stop, STRETCH):
            if not stopped:
                _run_stretch(twin, job, columns, range(first, min(first + STRETCH, stop)))

    stopped = False
    predict(model, 0, head)
    cuts = [head + (rows - head) * part // threads for part in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        shares = [
            pool.submit(predict, model.copy(), *cuts[part : part + 2])
            for part in range(threads - 1)
        ]
        try:
            predict(model, *cuts[-2:])
            for share in shares:
                share.result()
        finally:
            stopped = True
