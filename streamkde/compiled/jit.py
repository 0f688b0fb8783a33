"""The two decorators of compiled code, and the compiler's flags."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

FLAGS: dict[str, Any] = {
    # Everything that lets loops vectorise, but not "nnan" or "ninf": NaN marks a missing value.
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "error_model": "numpy",
    # Python owns every array, so compiled code neither allocates nor counts references.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


class Method:
    """A method that runs compiled, unless its state holds a part written in plain Python."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__doc__ = function.__doc__
        self.dispatcher = numba.njit(**FLAGS)(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
            self.dispatcher.enable_caching()

    def __get__(self, state: Any, owner: type) -> Any:
        if state is None:
            return self
        function = self.dispatcher if state.is_compiled else self.dispatcher.py_func
        return function.__get__(state, owner)


def compiled(method: Function) -> Function:
    """Compile a method of a `State` on first use, and keep the machine code on disk."""
    return cast(Function, Method(method))


def helper(function: Function) -> Function:
    """Compile a function of numbers and arrays for compiled methods to call."""
    return cast(Function, numba.njit(forceinline=True, **FLAGS)(function))


def entry_point(method: Any, state: Any, *arguments: Any) -> Any:
    """A compiled method as a function for arguments like these, which skips numba's dispatch."""
    if not state.is_compiled:
        return method.dispatcher.py_func
    return method.dispatcher.compile(tuple(map(numba.typeof, (state, *arguments))))
