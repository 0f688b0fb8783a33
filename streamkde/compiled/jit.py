"""The decorators of compiled code, and the compiler's flags.

numba optimises a function together with all that it calls, and does so again for every caller up
the chain. Here a callee is only translated, and the function that Python calls is optimised once.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, compiler, registry, types

from streamkde.compiled import lowering

Function = TypeVar("Function", bound=Callable[..., Any])

FLAGS: dict[str, Any] = {
    "nopython": True,
    # Everything that lets loops vectorise, but not "nnan" or "ninf": NaN marks a missing value.
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "error_model": "numpy",
    # Python owns every array, so compiled code neither allocates nor counts references.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
NUMBER_TYPES = {int: types.int64, float: types.float64}


class Unoptimised(codegen.JITCodeLibrary):
    """LLVM code that is never run as it is, but linked into the function that Python calls.

    Its callees are only listed, callers first, or each would be copied at every step up the chain.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.needed = {self: None}

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, Unoptimised):
            self.needed[library] = None
        else:
            super().add_linking_library(library)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Cache(caching.FunctionCache):
    """Machine code on disk. What cannot be read or written there is compiled again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a damaged index that is read-only
            super().save_overload(sig, data)


def _dispatcher(function: Callable[..., Any]) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise ValueError("streamkde needs numba's compiler: unset NUMBA_DISABLE_JIT")
    return numba.jit(**FLAGS)(function)


def _cached_dispatcher(function: Callable[..., Any]) -> Any:
    dispatcher = _dispatcher(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
        dispatcher._cache = Cache(function)
    return dispatcher


class Routine:
    """A function that both Python and compiled code can call."""

    def __init__(self, function: Callable[..., Any], inline: bool = False) -> None:
        self.function, self.inline, self.__doc__ = function, inline, function.__doc__
        self.translate = functools.cache(self._translate)

    def _translate(self, arguments: tuple[types.Type, ...]) -> compiler.CompileResult:
        target = registry.cpu_target
        options = FLAGS | {"no_cpython_wrapper": True, "forceinline": self.inline}
        flags = target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = True
        typing, context = target.typing_context, target.target_context
        library = Unoptimised(context.codegen(), self.function.__qualname__)
        return compiler.compile_extra(
            typing, context, self.function, arguments, None, flags, {}, library
        )


class Helper(Routine):
    @functools.cached_property
    def dispatcher(self) -> Any:
        return _dispatcher(self.function)

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @functools.cached_property
    def _numba_type_(self) -> types.Type:
        return lowering.HelperType(self)


class Method(Routine):
    """It runs compiled, unless its state holds a part that is written in plain Python."""

    @functools.cached_property
    def dispatcher(self) -> Any:
        return _cached_dispatcher(self.function)

    def __get__(self, state: Any, owner: type) -> Any:
        if state is None:
            return self
        return (self.dispatcher if state.is_compiled else self.function).__get__(state, owner)


def compiled(method: Function) -> Function:
    """Compile a method of a `State` on first use, and keep the machine code on disk."""
    return cast(Function, Method(method))


def helper(function: Function) -> Function:
    """Compile a function of numbers and arrays into the methods that call it."""
    return cast(Function, Helper(function, inline=True))


def standalone(function: Function) -> Function:
    """Compile a function for Python to call. Its cache notices a change in its own file only."""
    dispatcher = functools.cache(lambda: _cached_dispatcher(function))
    return cast(Function, functools.wraps(function)(lambda *arguments: dispatcher()(*arguments)))


@functools.cache
def _entry_point(method: Method, kinds: tuple[types.Type, ...]) -> Any:
    return method.dispatcher.compile(kinds)


def prepare(method: Any, state: Any, *arguments: Any, later: tuple[Any, ...] = ()) -> Any:
    """A call with fixed states and integers, which skips the microsecond of numba's dispatch.

    It takes further numbers if there are examples of them in `later`.
    """
    if not state.is_compiled:
        return functools.partial(method.function, state, *arguments)
    kinds = tuple(
        NUMBER_TYPES.get(type(each)) or each._numba_type_ for each in (state, *arguments, *later)
    )
    function = _entry_point(method, kinds)
    return functools.partial(function, *(getattr(a, "address", a) for a in (state, *arguments)))
