"""Find the field that a user means: in any letter case, and dotted if it is nested."""

from collections.abc import Mapping
from typing import Any

from streamkde.records import Role, flatten, matching


def look_up(fields: Mapping[str, Any], name: str) -> Any:
    """The value of the field, or None."""
    if name in fields:
        return fields[name]
    flat = flatten(fields)
    return next((flat[found] for found in matching(name, Role.LABEL, tuple(flat))), None)


def has_field(fields: Mapping[str, Any], name: str) -> bool:
    """Whether the field is there, if only as null."""
    return bool(matching(name, Role.LABEL, tuple(flatten(fields))))
