"""Values that hold values: nested dicts, and lists of numbers or of anything else."""

from __future__ import annotations

import array
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from streamkde.schema import limits, values
from streamkde.schema.cells import LIST, cell_of
from streamkde.schema.values import Reading, Unreadable

LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)
NESTED_TYPES = (Mapping, *LIST_TYPES)
LONGEST_LIST_OF_IDS = 64  # a longer list of whole numbers is an image or the like


class Element(NamedTuple):
    """The name of one number in a list of numbers."""

    of: Hashable
    position: int

    def __repr__(self) -> str:
        return f"{self.of}[{self.position}]"


def column_of(name: Hashable) -> Hashable:
    """The name that the user knows a field by."""
    return name.of if type(name) is Element else name


def members(name: Hashable, value: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{name}.{key}", member) for key, member in value.items())


def as_list(value: Any) -> list[Any]:
    return value.ravel().tolist() if isinstance(value, np.ndarray) else list(value)


def is_vector(value: Any, items: list[Any]) -> bool:
    """Whether a list's items are numbers that have a position each."""
    if isinstance(value, set | frozenset):
        return False
    kinds = set(map(type, items)) - {type(None)}
    return bool(kinds) and all(issubclass(kind, values.NUMBER_TYPES) for kind in kinds)


def may_be_ids(items: list[Any]) -> bool:
    return len(items) <= LONGEST_LIST_OF_IDS and all(type(item) is int for item in items)


def read_items(items: list[Any]) -> Reading:
    """A token for each item, whatever their order."""
    content = array.array("I", sorted(set(_hashes(items, 0, 0)))).tobytes()
    return cell_of(LIST, crc32(content)), content


def check_depth(depth: int) -> None:
    if depth > limits.DEEPEST_NESTING:
        raise Unreadable(f"is nested past the limit of {limits.DEEPEST_NESTING} levels")


def _hashes(items: Any, salt: int, depth: int) -> Iterator[int]:
    """An object in a list gives a token for each of its values, told apart by their keys."""
    check_depth(depth)
    for item in items:
        if type(item) is str:
            yield crc32(item.strip().encode(errors="surrogatepass"), salt)
        elif isinstance(item, Mapping):
            for key, member in item.items():
                yield from _hashes([member], salt ^ values.hash_of(str(key)), depth + 1)
        elif isinstance(item, LIST_TYPES):
            yield from _hashes(as_list(item), salt, depth + 1)
        elif not values.is_missing(item):
            yield crc32(values.category_text(item).encode(errors="surrogatepass"), salt)
