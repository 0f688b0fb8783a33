"""Checks of an estimator's settings, made when it is constructed."""

import inspect
import math
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Any

from river import base


def check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if int(value) > most:
        raise ValueError(f"{name} is limited to {most}, not {value!r}")


def check_optional_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if value is not None:
        check_count(name, value, least, most)


def check_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}")


def check_half_life(value: object, name: str = "half_life") -> None:
    if value is not None:
        check_positive(name, value)


def arguments(instance: Any) -> tuple[list[Any], dict[str, Any]]:
    """What an object was constructed with, by river's convention of same-named attributes."""
    positional, named = list[Any](), {}
    for name, parameter in inspect.signature(type(instance)).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += getattr(instance, name, ())
        elif parameter.kind is not parameter.VAR_KEYWORD:
            named[name] = getattr(instance, name)
    return positional, named


def spelled_out(value: Any) -> Hashable:
    """Equal for objects of the same class with the same attributes, and for no others."""
    if isinstance(value, tuple | list):
        return tuple(map(spelled_out, value))
    if isinstance(value, base.Base):
        return type(value), *((name, spelled_out(each)) for name, each in vars(value).items())
    return repr(value) if isinstance(value, str | Real | None) else object()
