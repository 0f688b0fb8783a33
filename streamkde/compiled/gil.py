"""Lets one compiled function hold the GIL for a single row and release it for a batch.

numba's `nogil` would release it always, and winning it back from a busy thread takes milliseconds.
Uncompiled, both functions do nothing.
"""

from typing import Any

from numba.core import types
from numba.extending import lower_builtin, type_callable

from streamkde.compiled.lowering import WORD


def release() -> int:
    """Release the GIL, and return the token that `acquire` needs."""
    return 0


def acquire(token: int) -> None:
    """Take the GIL back."""


type_callable(release)(lambda context: lambda: types.int64)
type_callable(acquire)(lambda context: lambda token: types.none)


@lower_builtin(release)
def _release(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ptrtoint(context.get_python_api(builder).save_thread(), WORD)


@lower_builtin(acquire, types.int64)
def _acquire(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    python = context.get_python_api(builder)
    python.restore_thread(builder.inttoptr(args[0], python.voidptr))
    return context.get_dummy_value()
