"""Saves a classifier as an archive, and loads it back."""

from __future__ import annotations

import datetime as dt
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from streamkde import archive
from streamkde.archive import ModelFileError
from streamkde.classifier import DensityClassifier
from streamkde.compiled import Array
from streamkde.densities import Density, catalog

PREFIX = "model."
COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset}
FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "Decimal": Decimal,
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
}
DECODERS: dict[str, Any] = {"dict": dict, "bytes": bytes.fromhex, **COLLECTIONS, **FROM_TEXT}


def save(model: DensityClassifier, path: str | os.PathLike[str]) -> None:
    archive.write(path, archive.pack(*to_parts(model)))


def load(path: str | os.PathLike[str], densities: Iterable[type] = ()) -> DensityClassifier:
    """Read a model that `save` wrote. `densities` lists the classes of your own that it uses."""
    try:
        return from_parts(*archive.unpack(Path(path).read_bytes()), densities)
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from None


def to_parts(model: DensityClassifier) -> tuple[dict[str, Any], dict[str, Array]]:
    """A header and arrays for `archive.pack`. Callers may add their own to both."""
    description, state = model._model.snapshot()
    arrays = {PREFIX + name: array for name, array in state.items()}
    _, settings = _arguments(model)
    saved = {"settings": settings, "learned": description}
    return {"model": {key: _encode(value, arrays) for key, value in saved.items()}}, arrays


def from_parts(
    header: Mapping[str, Any], arrays: Mapping[str, Array], densities: Iterable[type] = ()
) -> DensityClassifier:
    if "model" not in header:
        raise ModelFileError("the file holds no DensityClassifier")
    kinds = {_name(kind): kind for kind in (*catalog().values(), *densities)}
    settings, learned = (
        _decode(header["model"][k], arrays, kinds) for k in ("settings", "learned")
    )
    model = DensityClassifier(**settings)
    try:
        model._model.restore(learned, {k.removeprefix(PREFIX): v for k, v in arrays.items()})
    except (KeyError, TypeError, ValueError) as error:
        raise ModelFileError(f"the file's arrays do not fit its estimator ({error!r})") from None
    return model


def _name(kind: type) -> str:
    """A user's class is told apart from a built-in one of the same name."""
    return kind.__name__ if kind in catalog().values() else f"own:{kind.__name__}"


def _arguments(instance: Any) -> tuple[list[Any], dict[str, Any]]:
    """What an object was constructed with, by river's convention of same-named attributes."""
    positional, named = list[Any](), {}
    for name, parameter in inspect.signature(type(instance)).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += getattr(instance, name, ())
        elif parameter.kind is not parameter.VAR_KEYWORD:
            named[name] = getattr(instance, name)
    return positional, named


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON that keeps Python's types: what JSON lacks becomes {type: content}."""
    kind = type(value).__name__
    if isinstance(value, np.generic):
        return _encode(value.item(), arrays)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"dict": [[_encode(k, arrays), _encode(v, arrays)] for k, v in value.items()]}
    if kind in COLLECTIONS:
        items = value if kind == "tuple" else sorted(value, key=repr)
        return {kind: [_encode(item, arrays) for item in items]}
    if kind in FROM_TEXT:
        return {kind: str(value)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.ndarray):
        arrays[name := f"{PREFIX}value.{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, Density):
        return {"density": _encode([_name(type(value)), *_arguments(value)], arrays)}
    raise TypeError(
        f"{value!r} cannot be saved, since a {kind} would need code to load: "
        "use strings, numbers or tuples as labels, feature names and statistics"
    )


def _decode(value: Any, arrays: Mapping[str, Array], kinds: Mapping[str, type]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays, kinds) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, encoded),) = value.items()
    content = _decode(encoded, arrays, kinds)
    if kind == "array":
        return arrays[content].copy()
    if kind != "density":
        return DECODERS[kind](content)
    name, positional, named = content
    if name not in kinds:
        name = name.removeprefix("own:")
        raise ModelFileError(
            f"the model uses an estimator that is not built in: load(path, densities=[{name}])"
        )
    return kinds[name](*positional, **named)
