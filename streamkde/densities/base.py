"""What an estimator is: a `Density` specifies it, and builds the `Estimate` that learns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from river import base

from streamkde.compiled import Array, State, compiled
from streamkde.space import Row, Space

Statistics = dict[str, Any]

SETTLING_ROWS = 3  # a class's first rows are predicted badly whatever the settings


class View(NamedTuple):
    """One vector of scores that an estimator gives a pool, and what the pool first makes of it."""

    weight: float = 0.3
    variance: float = 1.0  # the variance of that weight, in units of the usual
    is_recent: bool = False  # it tells of the latest rows alone, and soon goes stale
    is_steady: bool = False  # it weighs the whole stream alike, and is safe to fall back on


class Estimate(State):
    """The lasting state of one estimator, for all classes.

    For each row the driver calls `score`. If the row has a label, `tune` may follow, then `learn`.
    """

    first_view: int = 0  # the first of its rows of `Row.scores`
    is_pooled: bool = False  # a pool's member may trade exactness for speed and robustness
    is_beside_counts: bool = False  # in a pool whose `Counts` takes care of categories

    def score(self, row: Row) -> None:
        """Write log f_i of the row's active features, in standard units, to `row.scores`.

        It may write to scratch fields, and must cope with a class that has no rows yet.
        """
        raise NotImplementedError

    @compiled
    def vote(self, row: Row, votes: Array) -> None:
        """In a pool, write the views that come and go to `votes[label, first_view:]`, in nats."""

    @compiled
    def tune_tokens(self, row: Row) -> None:
        """In a pool, `tune` for the views of `vote`. It is called even if there are no features."""

    @compiled
    def learn_tokens(self, row: Row) -> None:
        """The same for `learn`."""

    @compiled
    def check_room(self, row: Row) -> None:
        """Set `row.lacks_room` if `make_room` must come before the row just scored is learned."""

    def make_room(self) -> None:
        """For the row that it last checked."""

    @compiled
    def answer(self, row: Row, is_prediction: bool) -> None:
        """Have the last word on `row.scores[0]`, before it is shown to the user."""

    @compiled
    def expect(self, row: Row) -> None:
        """Put what it expected of the row just scored in `row.posterior`, before it learns."""
        row.infer(0, row.posterior)

    @compiled
    def tune(self, row: Row) -> None:
        """Adjust settings by how well the row just scored was predicted."""

    @compiled
    def hold_out(self, row: Row, posterior: Array) -> float:
        """After `tune`, write a posterior from before the row was met, for prediction sets.

        Return how many rows it stands for: 0 if there is none for this row.
        """
        for label in range(row.space.classes):
            posterior[label] = row.posterior[label]
        return 1.0

    def learn(self, row: Row) -> None:
        """Add the row just scored to its class. The space has counted it already."""
        raise NotImplementedError

    @compiled
    def reflect(self, row: Row) -> None:
        """Do any work on stored rows, once a row has been learned. It may overwrite `row`."""

    @compiled
    def rescale(self, row: Row) -> None:
        """Follow a change of scale (`scaling.moved`), and clear what is `space.forgotten`."""

    @compiled
    def relearn(self, row: Row) -> None:
        """Add a recalled row, unscored, after `rescale` has cleared all of a young model.

        Estimates that store rows have nothing to do.
        """

    def upkeep(self, space: Space) -> None:
        """Do what compiled code cannot, such as making room.

        It is called at least every `Density.upkeep_every` rows, and after `space.ask_for_upkeep`.
        """

    def merge(self, other: Self, space: Space) -> None:
        """Add what `other` has learned. Both have the classes, features and scales of `space`."""
        raise NotImplementedError


class Density(base.Base):
    """A way to estimate each class's density. It holds settings only, and is safe to share.

    For an estimator of your own in plain Python, write `start`, `update` and `log_density`. They
    see one class at a time. `x` maps the names of the features present to floats or, for
    categories, to opaque strings.

    >>> import math
    >>> from streamkde import DensityClassifier
    >>> class Exponential(Density):
    ...     def start(self):
    ...         return {"weight": 1.0, "sum": 1.0}
    ...     def update(self, statistics, x, w):
    ...         statistics["weight"] += w
    ...         statistics["sum"] += w * x["wait"]
    ...     def log_density(self, statistics, x):
    ...         rate = statistics["weight"] / statistics["sum"]
    ...         return math.log(rate) - rate * x["wait"]
    >>> model = DensityClassifier(Exponential())
    >>> for wait, label in [(0.2, "busy"), (5.0, "quiet"), (0.4, "busy"), (3.0, "quiet")]:
    ...     model.learn_one({"wait": wait}, label)
    >>> model.predict_one({"wait": 4.0})
    'quiet'

    For a compiled one, write an `Estimate` and return it from `build`.
    """

    sample_rows = 512  # how many of the latest rows the space should keep for it
    upkeep_every = 0  # learned rows between calls of `Estimate.upkeep`; 0 for never
    is_self_tuning = False  # whether it has a `tune` worth rehearsing rows for
    reads_tokens = False  # whether it can use words, items and names that have no field
    revision = 1  # of its estimate's lasting fields; a saved member of another one starts afresh

    def build(self, is_pooled: bool) -> Estimate:
        """A fresh estimate."""
        from streamkde.densities.plain import PlainEstimate

        return PlainEstimate(self)

    def views(self) -> Mapping[str, View]:
        """Its scores in a pool, by name. The first is the density proper; alone, the only one."""
        return {type(self).__name__: View()}

    def start(self) -> Statistics:
        """The statistics of a class without rows: numbers, strings, arrays, lists and dicts."""
        raise NotImplementedError(f"{type(self).__name__} needs a start method")

    def update(self, statistics: Statistics, x: dict[Any, Any], w: float) -> None:
        """Add a row of weight `w` to a class's statistics, in place."""
        raise NotImplementedError(f"{type(self).__name__} needs an update method")

    def log_density(self, statistics: Statistics, x: dict[Any, Any]) -> float:
        """A class's log f(x), in the units of the data."""
        raise NotImplementedError(f"{type(self).__name__} needs a log_density method")

    def combine(self, first: Statistics, second: Statistics) -> Statistics:
        """The statistics of two streams together. Only `merge` needs it."""
        raise NotImplementedError(f"{type(self).__name__} needs a combine method to be merged")
