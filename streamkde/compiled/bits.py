"""What numba has no words for: three instructions that hash tables need, and raw addresses."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from streamkde.compiled.lowering import WORD, Array, array_at

LANES = 16
KEY = ir.IntType(32)


def matches(keys: Array, start: int, key: int) -> int:
    """A bit for each of the sixteen 32-bit keys from `start` on that equals `key`."""
    return sum(1 << int(lane) for lane in np.flatnonzero(keys[start : start + LANES] == key))


def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set."""
    return (bits & -bits).bit_length() - 1


def prefetch(values: Array, index: int) -> None:
    """Start to bring an element into the cache. `index` counts as in a flat array."""


def bytes_at(address: int, count: int) -> Array:
    """So many bytes of memory, for compiled code alone."""
    raise NotImplementedError


def words_at(address: int, count: int) -> Array:
    """The same in 64-bit words."""
    raise NotImplementedError


type_callable(bytes_at)(lambda context: lambda address, count: types.uint8[::1])
type_callable(words_at)(lambda context: lambda address, count: types.int64[::1])
type_callable(matches)(lambda context: lambda keys, start, key: types.int64)
type_callable(lowest_bit)(lambda context: lambda bits: types.int64)
type_callable(prefetch)(lambda context: lambda values, index: types.none)


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.int64)])


@lower_builtin(matches, types.Array, types.Integer, types.Integer)
def _matches(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = ir.VectorType(KEY, LANES)
    address = builder.bitcast(_element(context, builder, signature, args), vector.as_pointer())
    key = context.cast(builder, args[2], signature.args[2], types.uint32)
    first = builder.insert_element(vector(None), key, KEY(0))
    every = builder.shuffle_vector(first, first, vector(None))
    equal = builder.icmp_unsigned("==", builder.load(address, align=4), every)
    return builder.zext(builder.bitcast(equal, ir.IntType(LANES)), WORD)


@lower_builtin(lowest_bit, types.int64)
def _lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], cgutils.true_bit)


@lower_builtin(prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, KEY, KEY, KEY])
    instruction = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    address = builder.bitcast(_element(context, builder, signature, args), cgutils.voidptr_t)
    builder.call(instruction, [address, KEY(0), KEY(3), KEY(1)])  # to read, to keep, of data
    return context.get_dummy_value()


@lower_builtin(bytes_at, types.int64, types.int64)
@lower_builtin(words_at, types.int64, types.int64)
def _memory_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = builder.inttoptr(args[0], cgutils.voidptr_t)
    return array_at(context, builder, signature.return_type, data, [args[1]])
