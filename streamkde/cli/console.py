"""What all commands share: messages and errors. Only results go to standard output."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator

import typer

from streamkde.records import printable

# The library raises these for bad input or a missing extra, with a message written for the user.
MISTAKES = (ValueError, TypeError, OSError, ModuleNotFoundError)


def say(message: str) -> None:
    """Print one line."""
    print(f"streamkde: {printable(message)}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    """Print one JSON object, to standard output."""
    print(json.dumps(value, allow_nan=False))


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    """Exit with one line for a user's mistake. STREAMKDE_TRACEBACK=1 gives the traceback."""
    try:
        yield
    except typer.TyperException as error:
        say(error.format_message())
        raise SystemExit(error.exit_code) from None
    except MISTAKES as error:
        if os.environ.get("STREAMKDE_TRACEBACK"):
            raise
        say(_cause(error))
        raise SystemExit(1) from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@contextlib.contextmanager
def announce_compiling() -> Iterator[None]:
    """Say so, once, if numba finds nothing in its cache and starts to compile."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                say("compiling the estimator; this takes up to a minute, the first time only")
            self.announced = True

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
