"""Reads models and pickles of format version 1, as if they had been saved in the current one.

Each feature becomes a field with that one feature. A category keeps its hash codes, since it is
declared to be read as it was then, and so is a number that would now be taken for an id.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamkde.archive import members
from streamkde.compiled import CLASSES, FEATURES, FIELDS, LEVELS, NUMBERS, ROWS, Array
from streamkde.densities import Pool
from streamkde.densities.adaptive_parzen import usual_level
from streamkde.densities.adaptive_parzen.metric import FIRST_REACH
from streamkde.engine.model import Model
from streamkde.schema import cells
from streamkde.schema.admission import ON_SIGHT
from streamkde.schema.fields import name_hash
from streamkde.schema.values import LARGEST_WHOLE
from streamkde.space import aspects
from streamkde.space.store import stride_for

# What `Pool()` stood for: each member's kind, settings and number of views.
DEFAULT_MEMBERS = [
    ("AdaptiveParzen", {"max_points": 4096, "window": None}, 4),
    ("AdaptiveParzen", {"max_points": 4096, "window": 256}, 4),
    ("Naive", {"marginal": "kernel", "half_life": None}, 1),
    ("Gaussian", {"covariance": "full", "half_life": None}, 1),
    ("Gaussian", {"covariance": "diagonal", "half_life": None}, 1),
    ("RecentMeans", {}, 1),
    ("Tilt", {}, 2),
    ("Histograms", {"trees": 16}, 1),
]
RENAMED = {
    "estimate.members.": "estimate.panel.members.",
    ".hand": ".cursor",
}
RENAMED_IN_POOL = {
    "estimate.weight": members.LASTING + "weight",
    "estimate.covariance": members.LASTING + "covariance",
}
LEVEL_ENTRIES = 8192
OLD_FIRST_REACH = 4.0
ALL_ROWS = 4**20  # its stores had their full size from the start
SPACE = "row.space."


class Pickled:
    """What a pickle of version 1 makes of its `streamkde.model.Model`."""

    def __init__(self, *settings: Any) -> None:
        """The classifier around it has the same settings."""

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Array]]) -> None:
        self.description, self.arrays = state


def upgrade_pickle(state: dict[str, Any]) -> dict[str, Any]:
    """A classifier's attributes, if they are those of version 1, as they are now."""
    if not isinstance(state["_model"], Pickled):
        return state
    state = dict.fromkeys(("numeric", "text", "trust_recent")) | state
    priors = state.pop("_priors")
    return state | {"priors": priors, "_model": (state["_model"],)}


def upgrade(
    model: Model, learned: Mapping[str, Any], arrays: Mapping[str, Array]
) -> tuple[dict[str, Any], list[members.Block], dict[str, Array]]:
    """A description, blocks and arrays. `model` is a fresh one, which lends what is new."""
    names = [name for name, _ in learned["features"]]
    is_category = np.array([kind == "category" for _, kind in learned["features"]], bool)
    rows, room = int(arrays[SPACE + "rows"]), len(arrays[SPACE + "born"])
    sizes = {
        ROWS: ALL_ROWS,
        FIELDS: room,
        FEATURES: room,
        NUMBERS: len(arrays[SPACE + "number"]),
        LEVELS: LEVEL_ENTRIES * bool(is_category.any()),
        CLASSES: len(arrays[SPACE + "class_rows"]),
    }
    model.layout.resize(sizes)
    verbatim = {name: "verbatim" for name, is_one in zip(names, is_category, strict=True) if is_one}
    sizes_seen = np.fmax.reduce(np.abs(arrays[SPACE + "sample.raw"]), initial=0)
    large = {
        n: "numeric" for n, size in zip(names, sizes_seen, strict=False) if size >= LARGEST_WHOLE
    }
    description = model.describe() | {
        "fields": names,
        "declared": [large | verbatim, {}],
        "admission": [ON_SIGHT, {}],
        "live": learned["classes"],
        "transcript": None,
        "next_review": rows + 1,
        **{key: learned[key] for key in ("classes", "lineage", "priors", "statistics")},
    }
    upgraded = model.driver.arrays() | {
        _renamed(model, k): _laid_out(k, v) for k, v in arrays.items()
    }
    for name in (name for name in arrays if name.endswith(".warped")):
        upgraded[_renamed(model, name).removesuffix("warped") + "lines"] = arrays[name].T
    upgraded |= {name: np.array(0) for name in upgraded if name.endswith(".is_beside_counts")}
    upgraded |= _in_new_units(len(names), arrays)
    upgraded |= _fields(names, is_category, arrays, upgraded)
    blocks = blocks_of(model.density)
    for tilt in (index for index, block in enumerate(blocks) if block["kind"] == "Tilt"):
        view = 2 + sum(block["views"] for block in blocks[:tilt])  # its second, which is new
        weight, covariance = RENAMED_IN_POOL.values()
        upgraded[weight] = np.insert(upgraded[weight], view, 0)
        upgraded[covariance] = np.insert(np.insert(upgraded[covariance], view, 0, 0), view, 0, 1)
    return description, blocks, upgraded


def _renamed(model: Model, name: str) -> str:
    for old, new in RENAMED.items():
        name = name.replace(old, new)
    return RENAMED_IN_POOL.get(name, name) if model.pool else name


def _laid_out(name: str, values: Array) -> Array:
    """An array in the shape, and from the origin, that it has now."""
    if name.endswith(".warped"):
        return np.pad(values, ((0, 0), (0, stride_for(values.shape[1]) - values.shape[1])))
    if name.endswith("metric.log_sharpness"):
        return values + np.log(OLD_FIRST_REACH / FIRST_REACH)
    is_bins = name.endswith("numbers.weight") and values.ndim == 3
    return values.transpose(1, 2, 0) if is_bins else values


def _in_new_units(features: int, old: Mapping[str, Array]) -> dict[str, Array]:
    """Recent log-densities less their `Row.log_unit`, if adaptive kernels gave them."""
    for owner in ("estimate.", "estimate.members.member0."):
        if owner + "metric.sharpness" in old:
            varies = old[SPACE + "scaling.is_category"] | (old[SPACE + "scaling.scale"] > 0)
            sharpness = old[owner + "metric.sharpness"][:features][varies[:features]]
            tail, kernels = np.exp(old[owner + "metric.log_tail"]), old[owner + "kernels.size"]
            log_unit = np.log(tail * sharpness / np.pi).sum() / 2
            log_unit += usual_level(sharpness, int(kernels), float(tail))
            return {"support.recent": old["support.recent"] - log_unit}
    return {}


def blocks_of(density: Any) -> list[members.Block]:
    if not isinstance(density, Pool):
        return []
    if not density.members:
        keys = ("kind", "revision", "settings", "views")
        return [dict(zip(keys, (k, 1, s, v), strict=True)) for k, s, v in DEFAULT_MEMBERS]
    return [
        block
        for member in density.members
        for block in blocks_of(member) or [members.block_of(member) | {"revision": 1}]
    ]


def _fields(
    names: list[Any], is_category: Array, old: Mapping[str, Array], fresh: Mapping[str, Array]
) -> dict[str, Array]:
    """The history of the fields and the ranges of the features, from what the space held."""
    count, rows = len(names), old[SPACE + "rows"]
    fields, kinds = np.arange(count), np.where(is_category, cells.CATEGORY, cells.NUMBER)
    present, born = (old[SPACE + name][:count] for name in ("present", "born"))
    sample = old[SPACE + "sample.raw"][:, :count]
    filled = {
        "record.name": list(map(name_hash, names)),
        "record.born": born,
        "record.last_seen": rows,
        "record.ready": 1 << kinds | 1 << cells.MISSING | 1 << cells.ABSENT,
        SPACE + "source": fields,
        SPACE + "aspect": np.where(is_category, aspects.CODE, aspects.AMOUNT),
        SPACE + "lowest": np.fmin.reduce(sample, initial=np.inf),
        SPACE + "highest": np.fmax.reduce(sample, initial=-np.inf),
    }
    arrays = {name: fresh[name].copy() for name in (*filled, "record.seen")}
    for name, values in filled.items():
        arrays[name][:count] = values
    arrays["record.seen"][kinds, fields] = present
    arrays["record.seen"][cells.ABSENT, fields] = rows - born - present
    arrays[SPACE + "class_last"] = np.full_like(old[SPACE + "class_rows"], rows)
    return arrays | {"record.fields": np.array(count), "record.rows": rows}
