"""What a user should know before trusting a replay's figures."""

from __future__ import annotations

import shlex
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from streamkde.files.columns import SAMPLE, mostly
from streamkde.files.dates import Times
from streamkde.files.decoders import AsWritten, Numbers
from streamkde.files.fields import LABEL_TIME
from streamkde.files.numbers import LEAST_WITH_UNIT, shared_unit
from streamkde.records import Role, fold
from streamkde.replay.baselines import BASELINES

if TYPE_CHECKING:
    from streamkde.replay.result import Result

INSTANT_LABELS = "These figures assume instant labels, each known before the next row."
# The accuracy by which the previous label beats the majority class where labels come in runs.
RUNS = 0.1


def notes(result: Result) -> Iterator[str]:
    """What was assumed, and what was passed over."""
    reader, schedule = result.reader, result.schedule
    times = [name for name, kind in result.kinds.items() if kind == "time"]
    told = schedule.delay is not None or LABEL_TIME in reader.purposes
    if schedule.learn and not told and (time := reader.time or next(iter(times), None)):
        yield (
            f"{INSTANT_LABELS} If yours come later, add --time {shlex.quote(str(time))} with "
            "--delay, such as 2h, or with --label-time."
        )
    elif schedule.learn and not told and _has_runs(result):
        yield f"{INSTANT_LABELS} Labels come in runs here, so if yours come later, add --delay."
    if passed := [f"{rows:,} of {kind}" for kind, rows in reader.passed_over.items()]:
        yield f"Rows that are no data were passed over: {', '.join(passed)}."


def warnings(result: Result) -> Iterator[str]:
    """What is likely to be a mistake."""
    model = result.model
    for name, accuracy in result.leaks.items():
        yield (
            f"{name!r} alone gives the label away ({accuracy:.1%} balanced accuracy), so it is "
            "likely a leak; if it is not known when a row is predicted, name it in --ignore"
        )
    yield from _undecoded(result)
    if rows := result.schedule.foreseen:
        yield (
            f"{rows:,} rows are out of order, and were predicted with labels that came after "
            f"their time; sort the rows by {result.reader.time!r}"
        )
    named = [*(model.priors or {}), *(truth for _, truth in model.loss or {})]
    for label in dict.fromkeys(named):
        if label not in model.classes:
            yield f"the priors or the loss name the label {label!r}, which no row has"
    spellings = Counter(map(_loosely, model.classes))
    if alike := [label for label in model.classes if spellings[_loosely(label)] > 1]:
        yield f"labels that look alike are different classes: {', '.join(map(repr, alike))}"
    for name, failure in result.failures.items():
        yield f"river's {name} failed on these rows, and is left out: {failure}"


def _has_runs(result: Result) -> bool:
    majority, previous = (result.scores[name].accuracy or 0 for name in BASELINES)
    return previous > majority + RUNS


def _undecoded(result: Result) -> Iterator[str]:
    """Text in JSON reaches the model as it is, also where a person would read a date in it."""
    for name, column in result.reader.columns.items():
        if column.role is not Role.FEATURE or column.stored_as != AsWritten.name:
            continue
        values = result.sample.column(name)[:SAMPLE]
        texts = Counter(value for value in values if isinstance(value, str))
        if result.model.features.get(name) in ("number", "time") or len(texts) < LEAST_WITH_UNIT:
            continue
        found = f"{name!r} holds values such as {next(iter(texts))!r}, which were read as text"
        if mostly(Times(None), texts):
            yield f"{found}; if they are dates, give their --date-format"
        elif mostly(Numbers(unit=shared_unit(texts)), texts) and not "".join(texts).isdigit():
            yield f"{found}; if they are numbers, write them plainly or give --decimal"


def _loosely(label: Hashable) -> str:
    return fold(unicodedata.normalize("NFKC", str(label))).rstrip(".")
