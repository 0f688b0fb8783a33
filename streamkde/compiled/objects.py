"""Python's objects in compiled code: by their `id`, through the stable ABI, with the GIL held.

References are borrowed, so nothing here may run code that could change an object's owner.
"""

import math
from typing import Any

from numba import types

from streamkde.compiled.jit import helper
from streamkde.compiled.lowering import Array

OBJECT = SIZE = types.intp


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return types.ExternalFunction(name, result(*arguments))


get = _function("PyDict_GetItem", OBJECT, OBJECT, OBJECT)  # 0 for a missing key
item = _function("PyTuple_GetItem", OBJECT, OBJECT, SIZE)
length = _function("PyObject_Size", SIZE, OBJECT)
as_int = _function("PyLong_AsSsize_t", SIZE, OBJECT)
append = _function("PyList_Append", types.intc, OBJECT, OBJECT)

_next_item = _function("PyDict_Next", types.intc, OBJECT, SIZE, SIZE, SIZE)
_set_slice = _function("PyList_SetSlice", types.intc, OBJECT, SIZE, SIZE, OBJECT)
_type = _function("PyObject_Type", OBJECT, OBJECT)
_release = _function("Py_DecRef", types.void, OBJECT)
_as_float = _function("PyFloat_AsDouble", types.float64, OBJECT)
_int_as_float = _function("PyLong_AsDouble", types.float64, OBJECT)
_has_failed = _function("PyErr_Occurred", OBJECT)
_clear_error = _function("PyErr_Clear", types.void)

POSITION, KEY, VALUE = range(3)


@helper
def next_item(mapping: int, cursor: Array) -> bool:
    """Put a dict's next key and value in `cursor`, whose position starts at 0."""
    first, step = cursor.ctypes.data, cursor.itemsize
    return bool(_next_item(mapping, first, first + KEY * step, first + VALUE * step))


@helper
def clear(values: int) -> None:
    """Empty a list."""
    size = length(values)
    if size:
        _set_slice(values, 0, size, 0)


@helper
def type_of(value: int) -> int:
    kind: int = _type(value)
    _release(kind)
    return kind


@helper
def as_float(number: int, is_int: bool) -> float:
    """Infinite if it is too large."""
    value: float = _int_as_float(number) if is_int else _as_float(number)
    if value == -1 and _has_failed():
        _clear_error()
        return math.inf
    return value
