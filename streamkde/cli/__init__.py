"""The `streamkde` command.

Modules here import river, numba and pyarrow inside their functions, so that `--help` is quick.
"""

import io
import sys
from typing import Annotated

import typer

from streamkde.cli import kafka, models, replay
from streamkde.cli.console import one_line_errors

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (replay.replay, replay.predict, models.inspect, models.merge):
    app.command()(command)
app.add_typer(kafka.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from streamkde import __version__

        print("streamkde", __version__)
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
]


@app.callback()
def streamkde(version: Version = False) -> None:
    """Classify a stream while learning from it."""


def main() -> None:
    """The console script."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may be beyond the terminal's alphabet.
        sys.stdout.reconfigure(errors="backslashreplace")
    with one_line_errors():
        arguments = sys.argv[1:] or ["--help"]
        raise SystemExit(app(arguments, prog_name="streamkde", standalone_mode=False))
