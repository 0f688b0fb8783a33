"""`replay` and `predict`: a file through a model."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamkde.cli import options
from streamkde.cli.console import announce_compiling, print_json, say
from streamkde.cli.durations import read_duration
from streamkde.cli.options import option
from streamkde.cli.outputs import check_outputs

if TYPE_CHECKING:
    from streamkde import DensityClassifier
    from streamkde.files import Reader
    from streamkde.replay import Result

Id = Annotated[str | None, option("--id", "NAME", "The column that names a row; no feature.")]
Time = Annotated[str | None, option("--time", "NAME", "The column of each row's time.")]
LabelTime = Annotated[
    str | None, option("--label-time", "NAME", "The column of when each label came; no feature.")
]
Delay = Annotated[
    str | None, option("--delay", "N|TIME", "Labels come N rows late, or a time such as 2h or 7d.")
]
Load = Annotated[Path | None, option("--load", "FILE", "Carry on from a saved model.")]
Save = Annotated[Path | None, option("--save", "FILE", "Save the model at the end.")]
Report = Annotated[Path | None, option("--report", "FILE", "Write an HTML page of charts.")]
Compare = Annotated[bool, typer.Option("--compare", help="Add river's usual classifiers (slow).")]
Predictions = Annotated[
    str | None,
    option("--predictions", "FILE", "Write predictions: .csv, .tsv, .jsonl, .parquet, or -."),
]


def replay(
    sources: options.Sources,
    target: options.Target = None,
    ignore: options.Ignore = None,
    features: options.Features = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    text: options.Text = None,
    weight: options.Weight = None,
    id: Id = None,
    time: Time = None,
    label_time: LabelTime = None,
    delay: Delay = None,
    limit: options.Limit = None,
    density: options.Density = None,
    priors: options.Priors = None,
    prior_half_life: options.PriorHalfLife = None,
    loss: options.Loss = None,
    reject_cost: options.RejectCost = None,
    reject_label: options.RejectLabel = None,
    load: Load = None,
    imports: options.Imports = None,
    save: Save = None,
    predictions: Predictions = None,
    top: options.Top = None,
    report: Report = None,
    compare: Compare = False,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Predict each row of a recorded stream, then learn it."""
    if target is None and not sources[0].startswith("river:"):
        raise ValueError("name the column that holds the label, such as --target label")
    settings = (density, priors, prior_half_life, loss, reject_cost, reject_label)
    if load and any(setting is not None for setting in settings):
        raise ValueError("a saved model keeps its settings; drop --load, or the model's options")
    wait = _read_delay(delay)
    check_outputs(sources, model=save, predictions=predictions, report=report)
    if report:
        from streamkde.report import write_report  # Says at once if the extra is missing.
    from streamkde import files
    from streamkde.cli.summary import print_summary

    model = options.load_model(load, imports) if load else options.build_model(*settings)
    model.resume()
    reader = files.Reader(
        sources,
        options.build_roles(target, ignore, categorical, weight, numeric, text, features),
        files.Spelling(encoding, decimal, date_format),
        limit=limit,
        features=model.features,
        classes=model.classes,
        id=id,
        time=time,
        label_time=label_time,
    )
    with announce_compiling(), files.Predictions(id, top) as kept:
        run = {"delay": wait, "compare": compare, "staleness": bool(report)}
        result = _run(model, reader, limit, predictions=kept if predictions else None, **run)
        if save:  # First, as it is what a disk that is nearly full should be spent on.
            model.save(save)
        if predictions:
            kept.write(predictions, reader.labels, model.classes)
        if report:
            write_report(result, report)
    with contextlib.redirect_stdout(sys.stderr if predictions == "-" else sys.stdout):
        (print_json if as_json else print_summary)(result.summary())


def predict(
    model_file: options.ModelFile,
    sources: options.Sources,
    target: options.Target = None,
    ignore: options.Ignore = None,
    features: options.Features = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    text: options.Text = None,
    id: Id = None,
    limit: options.Limit = None,
    predictions: Predictions = None,
    top: options.Top = None,
    imports: options.Imports = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Predict a file's rows with a saved model, which learns nothing.

    The predictions go to standard output as CSV, or to --predictions. With --target they are
    scored too.
    """
    check_outputs(sources, predictions=predictions or "-")
    from streamkde import files
    from streamkde.cli.summary import print_prediction_summary, some_of

    model = options.load_model(model_file, imports)
    if not model.classes:
        raise ValueError(f"{model_file} has learned no rows, so it has nothing to predict")
    reader = files.Reader(
        sources,
        options.build_roles(target, ignore, categorical, None, numeric, text, features),
        files.Spelling(encoding, decimal, date_format),
        limit=limit,
        features=model.features,
        classes=model.classes,
        only_features=True,
        id=id,
    )
    with announce_compiling(), files.Predictions(id, top) as kept:
        result = _run(model, reader, limit, predictions=kept, learn=False)
        kept.write(predictions or "-", reader.labels, model.classes)
    with contextlib.redirect_stdout(sys.stderr):
        print_prediction_summary(result.summary())
    if absent := [repr(name) for name in model.features if name not in reader.columns]:
        say(f"taken as missing, since no column has them: {some_of(absent)}")


def _read_delay(text: str | None) -> int | timedelta | None:
    if text is None or text.isdecimal():
        return None if text is None else int(text)
    return read_duration("--delay", text)


def _run(model: DensityClassifier, reader: Reader, limit: int | None, **settings: Any) -> Result:
    from streamkde.replay import replay

    with _progress(limit) as show:
        return replay(model, reader, progress=show, **settings)


@contextlib.contextmanager
def _progress(limit: int | None) -> Iterator[Callable[[Result], None] | None]:
    """A live line with the rows and the accuracy so far, on a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    from streamkde.replay.result import MODEL

    def show(result: Result) -> None:
        scores = result.scores[MODEL]
        text = f"{scores.rows:,} of {limit:,} rows" if limit else f"{scores.rows:,} rows"
        accuracy = "" if scores.accuracy is None else f", accuracy {scores.accuracy:.2%}"
        line.update(task, description=text + accuracy)

    columns = (SpinnerColumn(), "{task.description}", TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as line:
        task = line.add_task("starting", total=None)
        yield show
