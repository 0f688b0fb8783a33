"""A model as a header and arrays: a core, and a block for each member of a pool."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from streamkde.archive import members, version1
from streamkde.archive.encoding import PREFIX, Decoder, Encoder
from streamkde.archive.file import ModelFileError, pack, unpack
from streamkde.compiled import Array
from streamkde.densities import Pool
from streamkde.engine.model import Model

Parts = tuple[dict[str, Any], dict[str, Array]]


def to_parts(model: Model, settings: Mapping[str, Any], objects: list[Any] | None = None) -> Parts:
    """Further learning leaves the parts alone."""
    with model.lock:
        arrays = {PREFIX + name: array.copy() for name, array in model.driver.arrays().items()}
        saved = {
            "settings": settings,
            "learned": model.describe(),
            "members": members.blocks_of(model),
        }
        encoder = Encoder(arrays, objects)
        return {"model": {key: encoder.encode(value) for key, value in saved.items()}}, arrays


class Saved(NamedTuple):
    """What a file holds. `members` is None for format version 1."""

    settings: dict[str, Any]
    learned: dict[str, Any]
    members: list[members.Block] | None
    arrays: Mapping[str, Array]

    @classmethod
    def read(
        cls,
        header: Mapping[str, Any],
        arrays: Mapping[str, Array],
        densities: Iterable[type] = (),
        objects: Sequence[Any] = (),
    ) -> Saved:
        if "model" not in header:
            raise ModelFileError("the file holds no DensityClassifier")
        decoder = Decoder(arrays, tuple(densities), objects)
        values = (decoder.decode(header["model"].get(key)) for key in cls._fields[:3])
        return cls(*values, {name.removeprefix(PREFIX): array for name, array in arrays.items()})  # type: ignore[call-arg]

    def restore(self, model: Model) -> Model:
        """The saved model, from a fresh one with the same settings."""
        blocks = version1.blocks_of(model.density) if self.members is None else self.members
        return self._fill(members.with_former_members(model, blocks))

    def _fill(self, model: Model) -> Model:
        try:
            learned, blocks, arrays = self.learned, self.members, self.arrays
            if blocks is None:
                learned, blocks, arrays = version1.upgrade(model, learned, arrays)
            if self.members is not None and members.are_same(members.blocks_of(model), blocks):
                model.restore(learned, arrays)
            elif model.pool:
                members.restore_changed(model, blocks, learned, arrays)
                model.layout.plan()
            else:
                model.restore(learned, arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelFileError(
                f"the file's arrays do not fit its estimator ({error!r})"
            ) from None
        return model


def with_current_members(model: Model) -> Model:
    """Itself or, if it has a former member of the default pool, a copy without that."""
    if not isinstance(model.density, Pool) or model.estimator is model.density:
        return model
    with model.lock:
        saved = Saved({}, model.describe(), members.blocks_of(model), model.driver.arrays())
        return saved._fill(Model(model.density, model.prior_half_life))


def pickled(model: Model) -> tuple[bytes, list[Any]]:
    """A model file's bytes, and the labels and names that only a pickle can hold."""
    objects: list[Any] = []
    return pack(*to_parts(model, {}, objects)), objects


def unpickled(
    model: Model, content: bytes | version1.Pickled, objects: Sequence[Any] = ()
) -> Model:
    if isinstance(content, version1.Pickled):
        return Saved({}, content.description, None, content.arrays).restore(model)
    return Saved.read(*unpack(content), objects=objects).restore(model)
