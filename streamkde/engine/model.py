"""All that a classifier has learned: names on the Python side, a driver on the compiled side."""

from __future__ import annotations

import copy
import threading
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from streamkde.compiled import CLASSES, FEATURES, LEVELS, NUMBERS, Array
from streamkde.compiled.jit import prepare
from streamkde.densities.base import Density
from streamkde.densities.plain import PlainEstimate
from streamkde.engine.driver import ACTION, LABEL, LEARN, VALUES, Batch, Driver, Priors
from streamkde.engine.lineage import Lineage
from streamkde.engine.support import Support
from streamkde.schema import values
from streamkde.schema.columns import Column, Columns
from streamkde.schema.labels import Labels
from streamkde.schema.values import LARGEST_WEIGHT, Kind
from streamkde.space import Row, Space

LEVEL_ENTRIES = 8192  # category values that an estimator can count, over all features


def room_for(count: int, step: int) -> int:
    """A length with some to spare, so that growing one by one takes linear time."""
    step = max(step, 2 ** (count.bit_length() - 3)) if count else step
    return -(-count // step) * step


class Model:
    """Callers hold `lock`."""

    def __init__(
        self, density: Density, categorical: Collection[Hashable], prior_half_life: float | None
    ) -> None:
        self.density, self.prior_half_life = density, prior_half_life
        self.settings = (density, tuple(categorical), prior_half_life)
        self.lock = threading.RLock()
        self.columns, self.labels, self.lineage = Columns(categorical), Labels(), Lineage([[]])
        self.given_priors: Mapping[Hashable, float] = {}
        self.upkeep_every = density.upkeep_every
        self.space = Space(density.sample_rows)
        self.estimate = density.build(is_pooled=False)
        self.driver = Driver(
            row=Row(self.space, len(density.views())),
            estimate=self.estimate,
            priors=Priors(decay=0.5 ** (1 / prior_half_life) if prior_half_life else 1.0),
            support=Support(),
            rehearses=density.is_self_tuning,
        )
        self.plain = [s for _, s in self.estimate.walk() if isinstance(s, PlainEstimate)]
        for estimate in self.plain:
            estimate.names = self.columns.names
        self._sizes: dict[str, int] = {}
        self.single = Batch(self.columns.line, np.zeros((1, 0)))
        self.proba: Any = ()

    def run_single(self) -> bool:
        """Run the line last written. The first call compiles a faster one to take its place."""
        run = self.run_single = prepare(Driver.run, self.driver, self.single, 0, 1)  # type: ignore[method-assign]
        return bool(run())

    def grow(self, columns: Sequence[Column], labels: Sequence[Hashable]) -> None:
        """Make a place for new features and classes."""
        if columns:
            self.columns.add(columns)
        self.labels.add(labels)
        features, classes = len(self.columns.names), len(self.labels.names)
        categories = self.columns.kinds.count(Kind.CATEGORY)
        sizes = {
            FEATURES: room_for(features, 4),
            NUMBERS: room_for(features - categories, 4),
            LEVELS: LEVEL_ENTRIES if categories else 0,
            CLASSES: room_for(classes, 4 if classes <= 8 else 16),
        }
        if sizes != self._sizes:
            self._sizes = sizes
            self.driver.resize(sizes)
        for _, kind in columns:
            self.space.add_feature(kind is Kind.CATEGORY)
        self.space.classes = classes
        self.driver.is_scored = False
        self.single.rows, self.single.proba = self.columns.line, np.zeros((1, classes))
        self.proba = self.single.proba[0].data
        self.set_priors(self.given_priors)

    def set_priors(self, given: Mapping[Hashable, float]) -> None:
        self.given_priors = dict(given)
        priors = self.driver.priors
        priors.given[: len(self.labels.names)] = [given.get(y, np.nan) for y in self.labels.names]
        left_over = 1 - sum(given.values())
        priors.left_over = left_over if left_over > 1e-9 else 0.0

    def score(self, x: Mapping[Any, Any], action: int) -> None:
        """Score one row, and leave its probabilities in `proba`."""
        self.columns.write(x, action, 0, 0.0)
        if not self.run_single():
            self.columns.write_with_care(x, action, 0, 0.0)  # names the infinite value

    def check(self, x: Mapping[Any, Any], y: Any, w: Any) -> tuple[list[Column], list[Hashable]]:
        """Raise if a row cannot be learned. Otherwise return its new features and labels."""
        label, weight = values.natural_label(y), values.checked_weight(w)
        columns = self.columns.write_with_care(x, 0, 0, 0.0)
        labels = [] if label in self.labels.index else [label]
        if weight > 0:
            self.columns.check_room(columns)
            self.labels.check_room(labels)
        return columns, labels

    def learn(self, x: Mapping[Any, Any], y: Any, w: Any) -> None:
        try:
            label = self.labels.index[y] if 0 < w <= LARGEST_WEIGHT else None
        except (KeyError, TypeError, ValueError):
            label = None
        if label is None or self.columns.write(x, LEARN, label, float(w)):
            arrival = self.check(x, y, w)
            if w == 0:
                return
            self.grow(*arrival)
            self.columns.write(x, LEARN, self.labels.index[values.natural_label(y)], float(w))
        if not self.run_single():
            self.check(x, y, w)  # names the infinite value
        if self.lineage.is_open or self.upkeep_every:
            self.after_learning(self.columns.line)

    def after_learning(self, rows: Array) -> None:
        """The part of learning that is done in Python, for rows that the driver has just run."""
        if self.lineage.is_open:
            stop = VALUES + len(self.columns.names)
            for line in rows:
                if line[ACTION] >= LEARN and self.lineage.is_open:
                    self.lineage.note(line[VALUES:stop], self.labels.names[int(line[LABEL])])
        is_due = self.upkeep_every and self.space.rows % self.upkeep_every == 0
        if is_due and rows[-1, ACTION] >= LEARN:
            self.estimate.upkeep(self.space)

    def describe(self) -> dict[str, Any]:
        """With `driver.arrays()`, all that `restore` needs."""
        return {
            "features": [
                (name, str(kind))
                for name, kind in zip(self.columns.names, self.columns.kinds, strict=True)
            ],
            "classes": list(self.labels.names),
            "lineage": self.lineage.streams,
            "priors": self.given_priors,
            "statistics": [estimate.statistics for estimate in self.plain],
        }

    def restore(self, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        """Take on another model's description and arrays. This one must be fresh."""
        self.given_priors = description["priors"]
        columns = [(name, Kind(kind)) for name, kind in description["features"]]
        self.grow(columns, description["classes"])
        self.driver.restore(arrays)
        self.lineage = Lineage(description["lineage"])
        for estimate, statistics in zip(self.plain, description["statistics"], strict=True):
            estimate.statistics = copy.deepcopy(statistics)

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A description and arrays that further learning leaves alone."""
        with self.lock:
            description = self.describe()
            for key in ("lineage", "statistics"):
                description[key] = copy.deepcopy(description[key])
            return description, {name: a.copy() for name, a in self.driver.arrays().items()}

    def copy(self) -> Model:
        twin = Model(*self.settings)
        with self.lock:
            twin.restore(self.describe(), self.driver.arrays())
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, self.settings, self.snapshot()

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Array]]) -> None:
        self.restore(*state)
