"""Match the columns of a source with the names that the user and a trained model give."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Collection, Mapping

from streamkde.files.cells import SHOWN_CHARACTERS
from streamkde.files.columns import Column
from streamkde.records import Role, Roles, fold, matching

# What pandas calls its index when it saves it, and when it has read it back as a column.
PANDAS_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
SHOWN_NAMES = 12
ID, TIME, LABEL_TIME = "id", "time", "label time"


class Fields:
    """The columns met so far, and what each is for.

    `purposes` names the columns of the ID, the TIME and the LABEL_TIME. Only the time is a feature.
    """

    def __init__(
        self, roles: Roles, purposes: Mapping[str, str], known: Mapping[str, str], only_known: bool
    ) -> None:
        left_out = [name for purpose, name in purposes.items() if purpose != TIME]
        self.roles = dataclasses.replace(roles, ignore=(*roles.ignore, *left_out))
        self.purposes = purposes
        self.columns: dict[str, Column] = {}
        self._known = known
        self._only_known = only_known
        self._named = [*self.roles.named(), *((name, Role.LABEL) for name in purposes.values())]
        self._folded_names = {fold(name) for name, _ in self._named}

    def respell(self, names: Collection[str]) -> list[str]:
        """A table's `names` in the letter case of the model's features, or of earlier files."""
        settled = {*self.columns, *map(str, self._known)}
        absent = {fold(name): name for name in settled.difference(names)}
        return [name if name in settled else absent.pop(fold(name), name) for name in names]

    def meet(self, names: tuple[str, ...], index: Collection[str] | None) -> None:
        """Give each of `names` a column. JSON has no `index`, and none of its keys is left out."""
        if all(name in self.columns for name in names):
            return
        purposes = {self.find(purpose, names): purpose for purpose in (ID, LABEL_TIME)}
        for name, role in self.roles.assign(names).items():
            column = Column(role, self._known.get(name), purposes.get(name), is_key=index is None)
            wanted = role is not Role.FEATURE or name in self._known or self.is_named(name)
            if index is not None and not wanted:
                if name in index or PANDAS_INDEX.fullmatch(name):
                    column = Column(Role.IGNORED, purpose="index, left out")
                elif self._only_known:
                    column = Column(Role.IGNORED)
            self.columns.setdefault(name, column)

    def is_named(self, name: str) -> bool:
        """Whether an option names this column."""
        return fold(name) in self._folded_names

    def find(self, purpose: str, names: tuple[str, ...]) -> str | None:
        """The one of `names` that has `purpose`."""
        name = self.purposes.get(purpose)
        return next(iter(matching(name, Role.LABEL, names)), None) if name else None

    def check(self, names: tuple[str, ...]) -> None:
        """Refuse a name that is not among `names`, as a typing error would let the label in."""
        for name, role in self._named:
            if not matching(name, role, names):
                raise ValueError(f"no column is named {name!r}; {_suggest(name, names)}")
        if self._known and self._known.keys().isdisjoint(names):
            name = str(next(iter(self._known)))
            raise ValueError(
                f"no column is a feature of the model, such as {name!r}; {_suggest(name, names)}"
            )


def _suggest(name: str, names: tuple[str, ...]) -> str:
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    shown = ", ".join(repr(name[:SHOWN_CHARACTERS]) for name in names[:SHOWN_NAMES])
    return f"the columns are {shown}{', ...' if len(names) > SHOWN_NAMES else ''}"
