"""What compiled code is written with: states of named arrays, their methods, and fast maths."""

from streamkde.compiled.jit import compiled, helper
from streamkde.compiled.lowering import flat
from streamkde.compiled.state import (
    CLASSES,
    FEATURES,
    LEVELS,
    NUMBERS,
    Array,
    Group,
    State,
    array,
    part,
    scratch,
)

__all__ = [
    "CLASSES",
    "FEATURES",
    "LEVELS",
    "NUMBERS",
    "Array",
    "Group",
    "State",
    "array",
    "compiled",
    "flat",
    "helper",
    "part",
    "scratch",
]
