"""What compiled code is written with: states of named arrays, their methods, and fast maths."""

from streamkde.compiled.fields import (
    CLASSES,
    FEATURES,
    FIELDS,
    LEVELS,
    NUMBERS,
    VIEWS,
    Array,
    array,
    link,
    part,
    scratch,
)
from streamkde.compiled.jit import compiled, helper
from streamkde.compiled.lowering import flat
from streamkde.compiled.state import Group, State

__all__ = [
    "CLASSES",
    "FEATURES",
    "FIELDS",
    "LEVELS",
    "NUMBERS",
    "VIEWS",
    "Array",
    "Group",
    "State",
    "array",
    "compiled",
    "flat",
    "helper",
    "link",
    "part",
    "scratch",
]
