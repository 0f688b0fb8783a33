"""The kinds that a user has declared for fields."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field

from streamkde.records import fold

Names = Mapping[str, Collection[Hashable]]  # by kind: "categorical", "numeric" or "text"


@dataclass
class Declarations:
    exact: dict[Hashable, str] = field(default_factory=dict)
    folded: dict[str, str] = field(default_factory=dict)  # for names in any letter case

    def __bool__(self) -> bool:
        return bool(self.exact or self.folded)

    def kind_of(self, name: Hashable) -> str | None:
        """A field of a nested dict has its own kind, or else the dict's."""
        if not isinstance(name, str):
            return self.exact.get(name)
        kind, (parent, dot, _) = (
            self.exact.get(name) or self.folded.get(fold(name)),
            name.rpartition("."),
        )
        return kind or (self.kind_of(parent) if dot else None)

    def add(self, names: Names, *, in_any_case: bool) -> None:
        """A name that has a kind from before keeps it, if that is its exact name."""
        kinds: dict[Hashable, str] = {}
        for kind, listed in names.items():
            for name in listed:
                if kinds.setdefault(name, kind) != kind:
                    raise ValueError(f"{name!r} cannot be both {kinds[name]} and {kind}")
        for name, kind in kinds.items():
            if in_any_case and isinstance(name, str):
                self.folded[fold(name)] = kind
            else:
                self.exact.setdefault(name, kind)
