"""What compiled code is written with: states of named arrays, their methods, and fast maths."""

from streamkde.compiled.fields import (
    CLASSES,
    FEATURES,
    FIELDS,
    LEVELS,
    NUMBERS,
    ROWS,
    VIEWS,
    array,
    blank_lines,
    link,
    part,
    rows_up_to,
    scratch,
)
from streamkde.compiled.jit import compiled, helper
from streamkde.compiled.lowering import Array, flat
from streamkde.compiled.state import Group, Sizes, State

__all__ = [
    "CLASSES",
    "FEATURES",
    "FIELDS",
    "LEVELS",
    "NUMBERS",
    "ROWS",
    "VIEWS",
    "Array",
    "Group",
    "Sizes",
    "State",
    "array",
    "blank_lines",
    "compiled",
    "flat",
    "helper",
    "link",
    "part",
    "rows_up_to",
    "scratch",
]
