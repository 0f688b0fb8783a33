"""A pool at work: its members, a snapshot of them, and the forecaster that weighs their votes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from streamkde.compiled import VIEWS, Array, Sizes, compiled, helper, part, scratch
from streamkde.compiled.maths import chance, clip, softmax
from streamkde.densities.base import SETTLING_ROWS, Density, Estimate, View
from streamkde.densities.counts import CountsEstimate, first_views
from streamkde.densities.pool.forecaster import Forecaster
from streamkde.densities.pool.order import Order
from streamkde.densities.pool.panel import Panel, Snapshot
from streamkde.densities.pool.pending import ALWAYS
from streamkde.densities.pool.repeats import Repeats
from streamkde.space import Row, Space

FIRST_SNAPSHOT = 256  # rows; until then the lasting weights are tuned on the members as they are
SNAPSHOT_GROWTH = 0.03  # of the rows, between snapshots...
SHORTEST_LAG, LONGEST_LAG = 512, 32_768  # ...within these bounds
# Rows after which only a sample is scored by the snapshot, tunes the live weights, or is rehearsed.
SNAPSHOT_UNTIL, LIVE_UNTIL, REHEARSAL_UNTIL = 2048, 1024, 4096
FEW_VIEWS = 32  # their weights settle in half the rows, and are cheap to tune
WIDE = 128  # features; with more, scoring is dear, and the sampling starts sooner
MOST_REHEARSALS = 4.0  # a row, of a stream that is sorted by class
LEAST_CHANCE = 1 / 16
VIEW_STEP = 8  # views that fill a vector


@helper
def _chance_of(row: Row, least: float, per_miss: float) -> float:
    """A row is drawn more often the worse it was predicted, and then counts for less."""
    return clip(max(least, per_miss * (1 - row.posterior[row.label])), LEAST_CHANCE, 1.0)


class PoolEstimate(Estimate):
    panel: Panel = part()
    snapshot: Snapshot = part()
    forecaster: Forecaster = part()
    repeats: Repeats = part()
    order: Order = part()
    views: int = 0
    next_snapshot: int = FIRST_SNAPSHOT

    log_density: float = scratch(0.0)  # log f(x) of the row last scored
    drawn: float = scratch(0.0)  # the chance with which the snapshot scored it; 0 if it did not

    def __init__(self, members: Mapping[str, Density], views: Mapping[str, View]) -> None:
        steady = next((index for index, view in enumerate(views.values()) if view.is_steady), 0)
        super().__init__(
            panel=Panel(members),
            snapshot=Snapshot(members),
            forecaster=Forecaster(steady),
            repeats=Repeats(),
            order=Order(),
        )
        self.fixed_views, self.pending = views, self.forecaster.pending
        counts = (member for member in self.panel.estimates() if isinstance(member, CountsEstimate))
        self.counts = next(counts, None)
        total = min(1.0, sum(view.weight for view in views.values())) or 1.0
        starts = [view._replace(weight=view.weight / total) for view in views.values()]
        self._add_views(starts if len(starts) > 1 else [View(1.0)])

    @compiled
    def score(self, row: Row) -> None:
        """Poll the members. View 0 is filled by `answer` or by `expect`."""
        if not row.is_recalled:
            row.is_repeat = self.repeats.holds(row.space.record.fingerprint)
        row.is_within = not row.is_recalled and self.order.is_within(row)
        self.panel.poll(row)
        has_density = row.scores.shape[0] > 1
        level = row.infer(1, row.view_posterior) if has_density else 0.0
        self.log_density = level + row.log_rarity

    @compiled
    def check_room(self, row: Row) -> None:
        self.panel.members.check_room(row)

    def make_room(self) -> None:
        self.panel.members.make_room()

    @compiled
    def answer(self, row: Row, is_prediction: bool) -> None:
        votes = self.panel.votes[: row.space.classes]
        self.forecaster.forecast(row, votes, row.scores[0], is_prediction)
        if row.is_within:
            self.forecaster.forecast_within(votes, row.scores[0], self.order.is_by_class(row.space))
        self._to_densities(row)

    @compiled
    def expect(self, row: Row) -> None:
        forecaster, votes = self.forecaster, self.panel.votes[: row.space.classes]
        if forecaster.pending.policy == ALWAYS and not row.is_recalled:
            forecaster.forecast(row, votes, row.scores[0], True)  # as if it had just been asked
        forecaster.slot = -1 if row.is_recalled else forecaster.pending.claim(row)
        forecaster.forecast_lasting(row, votes, row.scores[0])
        self._to_densities(row)

    @compiled
    def _to_densities(self, row: Row) -> None:
        """From the logits in view 0, fill `row.posterior`, and leave log f_i there."""
        space, scores = row.space, row.scores[0]
        for label in range(space.classes):
            row.posterior[label] = scores[label]
        level = self.log_density - softmax(row.posterior, space.classes)
        for label in range(space.classes):
            scores[label] += level - space.log_share[label]

    @compiled
    def tune(self, row: Row) -> None:
        if self.repeats.is_in_doubt(row):
            return
        is_new = not (row.is_repeat or row.is_recalled)
        row.balance = self.repeats.balance(row.space, row.label) if is_new else 1.0
        self.panel.tune(row)
        emphasis = row.emphasis * row.balance
        # A step costs the square of the views, so many are tuned on a sample of the easy rows.
        drawn = _chance_of(row, max(LIVE_UNTIL / row.space.rows, (FEW_VIEWS / self.views) ** 2), 2)
        if chance(row.space.rows, -20) < drawn:
            self.forecaster.tune_live(row.label, emphasis / drawn)
        self._tune_lasting(row, emphasis)

    @compiled
    def _tune_lasting(self, row: Row, emphasis: float) -> None:
        snapshot, old, label = self.snapshot, self.snapshot.row, row.label
        votes = self.panel.votes[: row.space.classes]
        self.drawn = 0.0
        if old.space.rows and not row.is_recalled:
            if label >= old.space.classes or old.space.class_rows[label] < SETTLING_ROWS:
                return
            rows, until = row.space.rows, SNAPSHOT_UNTIL * WIDE / max(row.space.features, WIDE)
            drawn = _chance_of(row, until / rows / (2 if self.views <= FEW_VIEWS else 1), 1)
            if chance(rows, 0) >= drawn:
                return
            self.drawn = drawn
            old.read(True)
            snapshot.panel.poll(old)
            votes, emphasis = snapshot.panel.votes[: old.space.classes], emphasis / drawn
            if 2 * rows >= old.space.rows + self.next_snapshot:  # once it is truly stale
                self.forecaster.calibrate(row, votes, snapshot.mixer, emphasis)
        self.forecaster.tune_lasting(row, votes, emphasis)

    @compiled
    def hold_out(self, row: Row, posterior: Array) -> float:
        """The snapshot's, since the members have met the row's neighbours in time."""
        space, forecast, weight = row.space, row.posterior, 1.0
        if self.snapshot.row.space.rows and not row.is_recalled:
            if not self.drawn:
                return 0.0
            space, weight = self.snapshot.row.space, 1 / self.drawn
            calibrators = self.forecaster.lasting_calibrators
            forecast = (calibrators.repeat if row.is_repeat else calibrators.new).posterior
        for label in range(row.space.classes):
            posterior[label] = forecast[label] if label < space.classes else 0.0
        return weight

    @compiled
    def learn(self, row: Row) -> None:
        self.panel.learn(row)
        self.repeats.learn(row)
        self.order.learn(row)

    @compiled
    def reflect(self, row: Row) -> None:
        """While the stream is sorted, now and then score a row of it as if it were new."""
        rows = row.space.rows
        if not self.order.is_sorted or row.space.classes < 2:
            return
        most = MOST_REHEARSALS if self.order.classes_in_runs else 1.0  # no other weights will serve
        turns = clip(REHEARSAL_UNTIL / rows, 2 * LEAST_CHANCE, most)
        for turn in range(int(turns + chance(rows, -2))):
            self.order.recall(row, turn)
            row.is_within = True
            self.panel.poll(row)
            self.forecaster.tune_within(row, self.panel.votes[: row.space.classes])

    @compiled
    def rescale(self, row: Row) -> None:
        self.panel.members.rescale(row)

    @compiled
    def relearn(self, row: Row) -> None:
        self.panel.members.relearn(row)

    def upkeep(self, space: Space) -> None:
        rows, forecaster = space.rows, self.forecaster
        self.panel.members.upkeep(space)
        self.pending.upkeep()
        self.order.upkeep()
        if self.repeats.is_crowded():
            self.repeats.take_in()
        if rows >= self.next_snapshot or (
            rows > FIRST_SNAPSHOT and not self.snapshot.row.space.rows
        ):
            self.snapshot.take(space, self.panel, forecaster.lasting)
            lag = min(max(int(SNAPSHOT_GROWTH * rows), SHORTEST_LAG), LONGEST_LAG, rows)
            self.next_snapshot = rows + lag
            if self.pending.is_idle():
                forecaster.live.start_from(forecaster.lasting)
        space.next_upkeep = min(space.next_upkeep, self.next_snapshot)

    # The views that come and go

    def plan(self, space: Space) -> None:
        """Let the counts choose their families afresh, and the views follow."""
        if self.counts is None:
            return
        fixed, families = self.panel.fixed, self.counts.families
        wanted = self.counts.plan(space, is_alone=fixed == 1)
        kept = families.staying(wanted)
        if len(kept) < families.count:
            families.keep(kept)
            self._keep_views(np.r_[:fixed, (fixed + 2 * kept[:, None] + [0, 1]).ravel()])
            space.ask_for_upkeep(space.rows)  # for a new snapshot
        if len(kept) < len(wanted):
            held = set(families.identity[: families.count].tolist())
            new = (wanted[key] for key in wanted if key not in held)
            self._add_views(first_views(new, space.features > 0))
        self.counts.take_on(wanted)

    def _keep_views(self, order: Array) -> None:
        self.reorder(VIEWS, order)
        self.views = len(order)
        self.allocate()

    def _add_views(self, views: Sequence[View]) -> None:
        first = self.views
        self.views += len(views)
        if self.views > self.size_of(VIEWS):
            self.allocate()
        self.forecaster.start(first, views)

    def fit(self, sizes: Sizes) -> Sizes:
        """It sizes the axis of views itself."""
        return {**sizes, VIEWS: -(-self.views // VIEW_STEP) * VIEW_STEP}

    def resume_from(self, old_views: Array, weight: Array, covariance: Array) -> None:
        """Take up the weights of a pool with other members, once these have been restored."""
        if self.counts:
            self._add_views(first_views(self.counts.families.listed()))
        self.forecaster.resume_from(old_views, weight, covariance)
        self.order.forget()

    def exponents(self, fields: Sequence[Hashable]) -> dict[str, float]:
        """By view, for the next new row. `fields` are the user's own names."""
        forecaster = self.forecaster
        is_trusted = self.pending.would_trust()
        calibrators = forecaster.live_calibrators if is_trusted else forecaster.lasting_calibrators
        share, steady, lasting, live = calibrators.new.weight.tolist()
        weights = lasting * forecaster.lasting.new.weight + live * forecaster.live.new.weight
        weights[forecaster.steady_view] += steady
        weights[0] += share - steady - lasting - live
        if self.counts:  # a view that has never had a token has had no say
            views = 2 * self.counts.families.count
            weights[self.panel.fixed :][:views] *= self.counts.families.squares[:views] > 0
        names = [*self.fixed_views, *(self.counts.view_names(fields) if self.counts else ())]
        return dict(zip(names, weights.tolist(), strict=False))

    def merge(self, other: PoolEstimate, space: Space) -> None:
        self.plan(space)
        for mine, theirs in zip(self.panel.estimates(), other.panel.estimates(), strict=True):
            mine.merge(theirs, space)
        other._align_views(like=self)
        self.forecaster.merge(other.forecaster, self.views, space.other_share)
        self.repeats.take_in(other.repeats)
        self.order.forget()
        self.next_snapshot = min(self.next_snapshot, max(space.rows, FIRST_SNAPSHOT))

    def _align_views(self, like: PoolEstimate) -> None:
        """Take on another pool's views. Of those that it lacks, this one knows nothing yet."""
        if not (self.counts and like.counts):
            return
        fixed, known = self.panel.fixed, self.views
        mine, theirs = (c.families.identity[: c.families.count] for c in (self.counts, like.counts))
        self._add_views(first_views(like.counts.families.listed()))
        first_view = {identity: known + 2 * slot for slot, identity in enumerate(theirs.tolist())}
        first_view |= {identity: fixed + 2 * slot for slot, identity in enumerate(mine.tolist())}
        firsts = np.array([first_view[identity] for identity in theirs.tolist()], int)
        self._keep_views(np.r_[:fixed, (firsts[:, None] + [0, 1]).ravel()])
