"""Python values as JSON that keeps their types: what JSON lacks becomes {type: content}."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from streamkde.archive.file import ModelFileError
from streamkde.compiled import Array
from streamkde.densities import Density, catalog
from streamkde.densities.shared.settings import arguments
from streamkde.schema.nesting import Element

PREFIX = "model."
COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset}
FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "Decimal": Decimal,
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
}
DECODERS: dict[str, Any] = {
    "dict": dict,
    "bytes": bytes.fromhex,
    "Element": Element._make,
    **COLLECTIONS,
    **FROM_TEXT,
}


def density_name(kind: type) -> str:
    """A user's class is told apart from a built-in one of the same name."""
    return kind.__name__ if kind in catalog().values() else f"own:{kind.__name__}"


@dataclass
class Encoder:
    """Arrays are added to `arrays`, and what needs code to load to `objects`, if that is given."""

    arrays: dict[str, Array]
    objects: list[Any] | None = None

    def encode(self, value: Any) -> Any:
        kind = type(value).__name__
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, list):
            return list(map(self.encode, value))
        if isinstance(value, Mapping) and (self.objects is None or type(value) is dict):
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        if kind in COLLECTIONS or type(value) is Element:
            items = value if isinstance(value, tuple) else sorted(value, key=repr)
            return {kind: list(map(self.encode, items))}
        if self.objects is not None:
            self.objects.append(value)
            return {"object": len(self.objects) - 1}
        return self._encode_other(kind, value)

    def _encode_other(self, kind: str, value: Any) -> Any:
        if kind in FROM_TEXT:
            return {kind: str(value)}
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, np.ndarray):
            self.arrays[name := f"{PREFIX}value.{len(self.arrays)}"] = value.copy()
            return {"array": name}
        if isinstance(value, Density):
            return {"density": self.encode([density_name(type(value)), *arguments(value)])}
        raise TypeError(
            f"{value!r} cannot be saved, since a {kind} would need code to load: "
            "use strings, numbers or tuples as labels, feature names and statistics"
        )


@dataclass
class Decoder:
    arrays: Mapping[str, Array]
    densities: Iterable[type] = ()  # the user's own
    objects: Sequence[Any] = ()

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        ((kind, encoded),) = value.items()
        content = self.decode(encoded)
        if kind == "array":
            return self.arrays[content].copy()
        if kind == "object":
            return self.objects[content]
        return self._density(*content) if kind == "density" else DECODERS[kind](content)

    def _density(self, name: str, positional: list[Any], named: dict[str, Any]) -> Density:
        kinds = {density_name(kind): kind for kind in (*catalog().values(), *self.densities)}
        if name not in kinds:
            name = name.removeprefix("own:")
            raise ModelFileError(
                f"the model uses an estimator that is not built in: load(path, densities=[{name}])"
            )
        return kinds[name](*positional, **named)
