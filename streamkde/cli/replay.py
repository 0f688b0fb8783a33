"""`replay` and `predict`: a file through a model."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamkde.cli import options
from streamkde.cli.console import announce_compiling, check_outputs, print_json, say
from streamkde.cli.options import option

if TYPE_CHECKING:
    from streamkde import DensityClassifier
    from streamkde.files import Reader
    from streamkde.replay import Result

Delay = Annotated[int, option("--delay", "N", "Learn a row after predicting N more.", min=0)]
Load = Annotated[Path | None, option("--load", "FILE", "Carry on from a saved model.")]
Save = Annotated[Path | None, option("--save", "FILE", "Save the model at the end.")]
Report = Annotated[Path | None, option("--report", "FILE", "Write an HTML page of charts.")]
Compare = Annotated[bool, typer.Option("--compare", help="Add river's usual classifiers (slow).")]
Predictions = Annotated[
    str | None,
    option("--predictions", "FILE", "Write predictions: .csv, .tsv, .jsonl, .parquet, or -."),
]


def replay(
    source: options.Source,
    target: options.Target = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    delay: Delay = 0,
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
    report: Report = None,
    compare: Compare = False,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Predict each row of a recorded stream, then learn it."""
    if target is None and not source.startswith("river:"):
        raise ValueError("name the column that holds the label, such as --target label")
    check_outputs([save, predictions, report], inputs=[source])
    check_outputs([predictions, report], inputs=[load])
    if report:
        from streamkde.report import write_report  # Says at once if the extra is missing.
    from streamkde.cli.summary import print_summary
    from streamkde.files import Reader, Spelling

    settings = (density, priors, prior_half_life, loss, reject_cost, reject_label)
    if load and any(setting is not None for setting in settings):
        raise ValueError("a saved model keeps its settings; drop --load, or the model's options")
    model = options.load_model(load, imports) if load else options.build_model(*settings)
    roles = options.build_roles(target, ignore, categorical, weight)
    spelling = Spelling(encoding, decimal, date_format)
    reader = Reader(
        source, roles, spelling, limit=limit, features=model.features, classes=model.classes
    )
    with announce_compiling():
        result = _run(model, reader, predictions, limit, delay=delay, compare=compare)
        if save:
            model.save(save)
        if report:
            write_report(result, report)
    with contextlib.redirect_stdout(sys.stderr if predictions == "-" else sys.stdout):
        (print_json if as_json else print_summary)(result.summary())


def predict(
    model_file: options.ModelFile,
    source: options.Source,
    target: options.Target = None,
    ignore: options.Ignore = None,
    limit: options.Limit = None,
    predictions: Predictions = None,
    imports: options.Imports = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Predict a file's rows with a saved model, which learns nothing.

    The predictions go to standard output as CSV, or to --predictions. With --target they are
    scored too.
    """
    check_outputs([predictions], inputs=[source, model_file])
    from streamkde.cli.summary import print_prediction_summary
    from streamkde.files import Reader, Spelling

    model = options.load_model(model_file, imports)
    if not model.classes:
        raise ValueError(f"{model_file} has learned no rows, so it has nothing to predict")
    reader = Reader(
        source,
        options.build_roles(target, ignore),
        Spelling(encoding, decimal, date_format),
        limit=limit,
        features=model.features,
        classes=model.classes,
        only_features=True,
    )
    with announce_compiling():
        result = _run(model, reader, predictions or "-", limit, learn=False)
    with contextlib.redirect_stdout(sys.stderr):
        print_prediction_summary(result.summary())
    if absent := [name for name in model.features if name not in reader.columns]:
        say(f"taken as missing, since no column has them: {', '.join(map(repr, absent))}")


def _run(
    model: DensityClassifier, reader: Reader, path: str | None, limit: int | None, **settings: Any
) -> Result:
    from streamkde.files.predictions import Predictions
    from streamkde.replay import replay

    if path and path.lower().endswith((".xls", ".xlsx")):
        raise ValueError(f"cannot write the workbook {path}; spreadsheets open a .csv file too")
    with Predictions() as kept:
        with _progress(limit) as show:
            result = replay(
                model, reader, predictions=kept if path else None, progress=show, **settings
            )
        if path:
            kept.write(path, reader.labels, model.classes)
    return result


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
