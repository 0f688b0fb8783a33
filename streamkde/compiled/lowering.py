"""Teaches numba to read a state's table and to call its methods.

A state crosses into compiled code as one pointer, whatever it holds. numba's own containers would
cost microseconds a call in unpacking and reference counts, and a jitclass cannot be cached.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, Signature, infer_getattr
from numba.extending import NativeValue, lower_builtin, models, register_model, type_callable, unbox
from numpy.typing import NDArray

Array = NDArray[Any]
WORD = ir.IntType(64)
Layout = dict[str, tuple[int, types.Type]]

# Types are pickled into numba's cache, so they carry a name, and the class is looked up here.
_classes: dict[str, type] = {}


class StateType(types.Type):
    def __init__(self, name: str, layout: Layout, is_group: bool) -> None:
        self.layout, self.is_group = layout, is_group
        super().__init__(name)


@functools.cache
def _compiled_sources() -> bytes:
    package = Path(__file__).parent.parent
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(b"".join(s for s in sources if b"streamkde.compiled" in s)).digest()


@functools.cache
def _own_source(cls: type) -> bytes:
    path = Path(inspect.getfile(cls))
    return path.read_bytes() if path.is_file() else b""


def state_type(cls: type, layout: Layout, is_group: bool) -> StateType:
    """Name a type after all compiled sources: numba's cache alone would miss a changed callee."""
    checks = numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
    described = f"{cls.__module__}.{cls.__qualname__}{layout}{checks}".encode()
    digest = hashlib.sha256(_compiled_sources() + _own_source(cls) + described).hexdigest()
    name = f"{cls.__name__}_{digest[:12]}"
    _classes[name] = cls
    return StateType(name, layout, is_group)


@functools.cache
def field_type(dtype: np.dtype[Any], axes: int) -> types.Type:
    element = numba.from_dtype(dtype)
    return types.Array(element, axes, "C") if axes else element


class CalleeType(types.Callable):
    """Something to call that consists of routines (jit.py)."""

    def translate(self, arguments: tuple[types.Type, ...]) -> list[Any]:
        raise NotImplementedError

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Signature:
        arguments = tuple(types.unliteral(argument) for argument in args)
        return Signature(self.translate(arguments)[-1].signature.return_type, arguments, recvr=self)

    def get_call_signatures(self) -> tuple[tuple[()], bool]:
        return (), True

    def get_impl_key(self, sig: Signature) -> type:
        return type(self)


class HelperType(CalleeType, types.Dummy):
    def __init__(self, routine: Any) -> None:
        self.routine = routine
        super().__init__(f"{routine.function.__module__}.{routine.function.__name__}")

    def translate(self, arguments: tuple[types.Type, ...]) -> list[Any]:
        return [self.routine.translate(arguments)]


class MethodType(CalleeType):
    """A method together with its state, or with every state of a group."""

    def __init__(self, owner: StateType, method: str) -> None:
        self.owner, self.method = owner, method
        super().__init__(f"{owner}.{method}")

    def translate(self, arguments: tuple[types.Type, ...]) -> list[Any]:
        owner = self.owner
        receivers = [kind for _, kind in owner.layout.values()] if owner.is_group else [owner]
        return [
            getattr(_classes[receiver.name], self.method).translate((receiver, *arguments))
            for receiver in receivers
        ]


register_model(HelperType)(models.OpaqueModel)


@register_model(StateType)
@register_model(MethodType)
class TablePointer(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: types.Type) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@unbox(StateType)
def _from_python(kind: StateType, state: Any, c: Any) -> NativeValue:
    """Takes a state or, which saves looking it up, its address."""
    builder, python = c.builder, c.pyapi
    table = cgutils.alloca_once(builder, python.voidptr)
    is_int = builder.icmp_unsigned("==", python.get_type(state), python.get_c_object("PyLong_Type"))
    with builder.if_else(is_int) as (given, looked_up):
        with given:
            builder.store(python.long_as_voidptr(state), table)
        with looked_up:
            address = python.object_getattr_string(state, "address")
            builder.store(python.long_as_voidptr(address), table)
            python.decref(address)
    return NativeValue(builder.bitcast(builder.load(table), WORD.as_pointer()))


@infer_getattr
class Attributes(AttributeTemplate):
    key = StateType

    def generic_resolve(self, owner: StateType, name: str) -> Any:  # type: ignore[override]
        return owner.layout[name][1] if name in owner.layout else MethodType(owner, name)


def _word(builder: Any, table: Any, offset: int, kind: ir.Type) -> Any:
    return builder.bitcast(builder.gep(table, [WORD(offset)], inbounds=True), kind.as_pointer())


def _fixed(builder: Any, table: Any, offset: int, kind: ir.Type) -> Any:
    """Load a word that only Python changes, so that LLVM may lift the load out of loops."""
    load = builder.load(_word(builder, table, offset, kind))
    load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return load


def array_at(context: Any, builder: Any, kind: types.Array, data: Any, shape: list[Any]) -> Any:
    view = context.make_array(kind)(context, builder)
    itemsize = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [itemsize]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    context.populate_array(
        view,
        data=builder.bitcast(data, view.data.type),
        shape=cgutils.pack_array(builder, shape),
        strides=cgutils.pack_array(builder, strides),
        itemsize=itemsize,
        meminfo=None,
    )
    return view._getvalue()


@lower_getattr_generic(StateType)
def _get(context: Any, builder: Any, owner: StateType, table: Any, name: str) -> Any:
    if name not in owner.layout:
        return table  # a method
    offset, kind = owner.layout[name]
    if isinstance(kind, StateType):
        return _fixed(builder, table, offset, table.type)
    if isinstance(kind, types.Array):
        shape = [_fixed(builder, table, offset + 1 + axis, WORD) for axis in range(kind.ndim)]
        return array_at(context, builder, kind, _fixed(builder, table, offset, table.type), shape)
    return builder.load(_word(builder, table, offset, context.get_value_type(kind)))


@lower_setattr_generic(StateType)
def _set(context: Any, builder: Any, signature: Signature, args: Any, name: str) -> None:
    offset, kind = signature.args[0].layout[name]
    if not isinstance(kind, types.Number):
        raise TypeError(f"compiled code can assign to a state's numbers only, not to {name}")
    value = context.cast(builder, args[1], signature.args[1], kind)
    builder.store(value, _word(builder, args[0], offset, value.type))


def _call(context: Any, builder: Any, callee: Any, args: Any) -> Any:
    context.add_linking_libs(callee.library.needed)
    return context.call_internal(builder, callee.fndesc, callee.signature, args)


@lower_builtin(HelperType, HelperType, types.VarArg(types.Any))
def _call_helper(context: Any, builder: Any, signature: Signature, args: Any) -> Any:
    return _call(context, builder, signature.args[0].translate(signature.args[1:])[0], args[1:])


@lower_builtin(MethodType, MethodType, types.VarArg(types.Any))
def _call_method(context: Any, builder: Any, signature: Signature, args: Any) -> Any:
    method, table = signature.args[0], args[0]
    for offset, callee in enumerate(method.translate(signature.args[1:])):
        receiver = _fixed(builder, table, offset, table.type) if method.owner.is_group else table
        result = _call(context, builder, callee, [receiver, *args[1:]])
    return result


def flat(array: Array) -> Array:
    """`ravel` for compiled code: numba's own needs the reference counts that are switched off."""
    return array.ravel()


type_callable(flat)(lambda context: lambda kind: kind.copy(ndim=1) if kind.layout == "C" else None)


@lower_builtin(flat, types.Array)
def _flat(context: Any, builder: Any, signature: Signature, args: Any) -> Any:
    source = context.make_array(signature.args[0])(context, builder, args[0])
    return array_at(context, builder, signature.return_type, source.data, [source.nitems])
