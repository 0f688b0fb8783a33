"""Densities of tokens, against the counting measure: f_i(t) = n_ti / N_i.

A token's evidence for class i is the log of that over its overall density, drawn toward none:

    e_i(t) = log((n_ti / p_i + a) / (n_t + a))

The divisor is the same for every class, and is left out. Each family of tokens (families.py) gives
a pool two views. For a family of one token a row, they are that evidence, and the same from counts
that fade each time the token is met. For a bag of tokens, they are the sum of their evidence over
the root of their number, and a tilt: a linear function of their idf weights.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from streamkde.compiled import CLASSES, VIEWS, Array, Sizes, array, compiled, flat, part, scratch
from streamkde.compiled.maths import fill, log, softmax
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.counts import planning
from streamkde.densities.counts.families import (
    GRAIN_NAMES,
    LEAD_MEMORY,
    NOTHING,
    Families,
    Family,
    identify,
    takes_field,
    token_of,
)
from streamkde.densities.counts.lookup import Lookup
from streamkde.densities.counts.table import Table
from streamkde.space import Row, Space
from streamkde.space.aspects import AMOUNT

PULL, RECENT_PULL, BAG_PULL = 4.0, 2.0, 1.0  # a, in rows
FADING = np.float32(0.8)
TILT_STEP = 1.0
LEAD_FADING = np.float32(1 - 1 / LEAD_MEMORY)
ROOM_STEP = 4  # families
SLICES = 4  # of a bin, when it is moved to another grid

# Words count from the start, since they may be all that there is. Values have to earn it.
BAG_VIEWS = View(0.15, variance=0.2), View(0.3)
VALUE_VIEWS = View(0.0, variance=0.03), View(0.0, variance=0.03, is_recent=True)
# Without features, nothing but the count of all rows follows runs of one label.
LONE_SHARE_VIEWS = VALUE_VIEWS[0], View(0.0, is_recent=True)


class Counts(Density):
    """Counts of tokens by class, with a learned exponent for each family of them.

    It reads categories and ids with any number of values, pairs of those, binned numbers, the
    calendar, text in any script, lists and sparse dicts, in bounded memory.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Counts())
    >>> model.learn_one({"note": "the parcel never came"}, "delivery")
    >>> model.learn_one({"note": "charged twice for one order"}, "billing")
    >>> model.predict_one({"note": "where is my parcel?"})
    'delivery'
    """

    is_self_tuning = True
    reads_tokens = True

    def views(self) -> Mapping[str, View]:
        """None that are fixed: they come and go with the families."""
        return {}

    def build(self, is_pooled: bool) -> Estimate:
        return CountsEstimate(
            is_pooled=is_pooled, families=Families(), table=Table(), lookup=Lookup()
        )


class CountsEstimate(Estimate):
    families: Families = part()
    table: Table = part()
    lookup: Lookup = part()

    # Of the row last scored.
    per_weight: Array = scratch(array(np.float32, CLASSES))  # 1 / p_i, for a row's worth of weight
    evidence: Array = scratch(array(np.float32, CLASSES, VIEWS))
    squares: Array = scratch(array(np.float32, VIEWS))  # of the weights of a bag's tokens
    rarity: Array = scratch(array(np.float32, VIEWS))  # sums of idf, and what they are divided by
    value_rarity: float = scratch(0.0)  # the same for all other families together
    values_counted: float = scratch(0.0)
    lead: Array = scratch(array(np.float32, VIEWS))
    miss: Array = scratch(array(np.float64, CLASSES))  # of the tilts, once tuned on; otherwise 0

    @compiled
    def score(self, row: Row) -> None:
        """It has no use for features."""

    learn = score

    @compiled
    def vote(self, row: Row, votes: Array) -> None:
        space, lookup, views = row.space, self.lookup, 2 * self.families.count
        for label in range(space.classes):
            self.per_weight[label] = space.rows / max(space.class_weight[label], 1e-30)
        fill(flat(self.evidence[: space.classes]), 0)
        fill(self.squares, 0)
        fill(self.rarity, 0)
        fill(self.miss, 0)
        self.families.make_tokens(space.record)
        lookup.rewind()
        while row.has_record and lookup.advance(self.families, self.table, row):
            for span in range(lookup.spans):
                if lookup.is_bag[span]:
                    self._weigh_bag(span)
                else:
                    self._weigh_values(span)
        self._normalize(row)
        for label in range(space.classes):
            own, theirs = self.evidence[label], votes[label, self.first_view :]
            for view in range(views):
                theirs[view] = own[view]

    @compiled
    def _weigh_values(self, span: int) -> None:
        lookup, novelty = self.lookup, self.families.novelty[self.lookup.family[span] :]
        view, tokens = np.uint32(2 * lookup.family[span]), lookup.start[span + 1]
        for counts, pull in ((lookup.count, PULL), (lookup.extra, RECENT_PULL)):
            lookup.weigh(span, counts, self.per_weight, pull)
            for hit in range(lookup.first_hit[tokens]):
                own_view = view + np.uint32(2) * lookup.owner[hit]
                self.evidence[lookup.label[hit], own_view] = lookup.evidence[hit]
            view = np.uint32(view + 1)
        rarity = counted = np.float32(0)
        rows = self.families.rows[lookup.family[span] :]
        for index in range(tokens):  # a new family says nothing, nor one of ever new tokens
            has_say = (lookup.token[index] != 0) & (rows[index] > 0)
            share = np.float32(has_say) * (np.float32(1) - novelty[index])
            rarity, counted = rarity + share * lookup.idf[index], counted + share
        self.value_rarity += float(rarity)
        self.values_counted += float(counted)

    @compiled
    def _weigh_bag(self, span: int) -> None:
        lookup, view = self.lookup, 2 * self.lookup.family[span]
        first, stop = lookup.start[span], lookup.start[span + 1]
        weight, idf = lookup.weight[first:stop], lookup.idf[first:]
        squares = tilt_squares = rarity = np.float32(0)
        for index in range(weight.size):
            squares += weight[index] * weight[index]
            tilt_squares += (weight[index] * idf[index]) * (weight[index] * idf[index])
            rarity += idf[index]
        self.squares[view] += squares
        self.squares[view + 1] += tilt_squares
        self.rarity[view] += rarity
        self.rarity[view + 1] += weight.size
        lookup.weigh(span, lookup.count, self.per_weight, BAG_PULL)
        sums = flat(self.evidence)[view:]
        for hit in range(np.uint64(lookup.first_hit[first]), np.uint64(lookup.first_hit[stop])):
            owner, place = lookup.owner[hit], np.uint64(lookup.label[hit] * self.squares.size)
            sums[place] += lookup.weight[owner] * lookup.evidence[hit]
            sums[place + np.uint64(1)] += (
                lookup.weight[owner] * lookup.idf[owner] * lookup.extra[hit]
            )

    @compiled
    def _normalize(self, row: Row) -> None:
        """Give each bag the length one, and tell the row how rare its tokens are."""
        space, squares = row.space, self.squares
        row.log_rarity = -self.value_rarity / (self.values_counted + 1e-9)
        self.value_rarity = self.values_counted = 0.0
        for view in range(0, 2 * self.families.count, 2):
            if squares[view] > 0:
                unit = math.sqrt(space.record.tokens.stride / squares[view])
                tilt_unit = 1 / math.sqrt(squares[view + 1])
                for label in range(space.classes):
                    self.evidence[label, view] *= unit
                    self.evidence[label, view + 1] *= tilt_unit
                if self.families.rows[view // 2]:
                    rarity = self.rarity[view] / self.rarity[view + 1]
                    row.log_rarity -= rarity - log(space.rows + 1.0) / 2

    @compiled
    def check_room(self, row: Row) -> None:
        self.table.expected = self.families.count + row.space.record.tokens.count
        row.lacks_room |= self.table.is_crowded()

    @compiled
    def tune_tokens(self, row: Row) -> None:
        space, families, miss = row.space, self.families, self.miss
        if row.is_recalled:
            return
        self._note_leads(row)
        if not space.record.tokens.count:
            return
        for label in range(space.classes):
            miss[label] = space.log_share[label]
        for family in range(families.count):
            if families.grain[family, 0] < NOTHING:
                for label in range(space.classes):
                    miss[label] += self.evidence[label, 2 * family + 1]
        softmax(miss, space.classes)
        for label in range(space.classes):
            miss[label] = row.emphasis * ((label == row.label) - miss[label])

    @compiled
    def _note_leads(self, row: Row) -> None:
        """How far each view put the true class ahead of a class drawn by the shares."""
        space, families, views = row.space, self.families, self.lead.size
        own, lead = self.evidence[row.label], self.lead
        fill(lead, 0)
        for label in range(space.classes):
            share, rival = np.float32(space.spread(label, False)), self.evidence[label]
            for view in range(views):
                lead[view] += share * (own[view] - rival[view])
        for view in range(views):
            families.lead[view] = families.lead[view] * LEAD_FADING + lead[view]
            families.squares[view] = families.squares[view] * LEAD_FADING + lead[view] ** 2

    @compiled
    def learn_tokens(self, row: Row) -> None:
        lookup, is_held = self.lookup, self.lookup.is_whole
        if not is_held:
            lookup.rewind()
        while is_held or lookup.advance(self.families, self.table, row):
            for span in range(lookup.spans):
                if lookup.is_bag[span]:
                    self._tilt(row, span)
                else:
                    self._fade(row, span)
            lookup.add(self.table, row)
            is_held = False

    @compiled
    def _fade(self, row: Row, span: int) -> None:
        """Let the recent counts of the row's values fade, and add the row to them."""
        lookup, weight, tokens = self.lookup, np.float32(row.weight), self.lookup.start[span + 1]
        for hit in range(lookup.first_hit[tokens]):
            own = weight * np.float32(lookup.label[hit] == np.uint32(row.label))
            lookup.extra[hit] = lookup.extra[hit] * FADING + own
        fill(lookup.first_extra[:tokens], weight)
        if not row.is_repeat:
            self.families.note(lookup.family[span], lookup.total[:tokens])

    @compiled
    def _tilt(self, row: Row, span: int) -> None:
        """Move the slopes of a bag's tokens by the tilts' miss."""
        lookup, first, stop = self.lookup, self.lookup.start[span], self.lookup.start[span + 1]
        step = np.float32(TILT_STEP / math.sqrt(self.squares[2 * lookup.family[span] + 1] + 1e-30))
        size, weight, idf = (
            lookup.first_extra[first:stop],
            lookup.weight[first:],
            lookup.idf[first:],
        )
        for index in range(size.size):
            size[index] = step * weight[index] * idf[index]
        for hit in range(np.uint64(lookup.first_hit[first]), np.uint64(lookup.first_hit[stop])):
            miss = np.float32(self.miss[lookup.label[hit]])
            lookup.extra[hit] += lookup.first_extra[lookup.owner[hit]] * miss
        own_miss = np.float32(self.miss[row.label])
        for index in range(size.size):
            size[index] *= own_miss

    def fit(self, sizes: Sizes) -> Sizes:
        """It numbers its views from its own first."""
        return {**sizes, VIEWS: 2 * self.families.room}

    def reorder(self, axis: str, order: Array) -> None:
        if axis != VIEWS:
            super().reorder(axis, order)

    def take_on(self, wanted: dict[int, Family]) -> None:
        """Add the families that it lacks."""
        if len(wanted) > self.families.room:
            self.families.room = -(-len(wanted) // ROOM_STEP) * ROOM_STEP
            self.allocate()
        self.families.add(wanted)

    def make_room(self) -> None:
        self.table.grow()

    @compiled
    def rescale(self, row: Row) -> None:
        self.families.lay_grids(row.space)

    def plan(self, space: Space, is_alone: bool) -> dict[int, Family]:
        """The families that it should have from now on, by their identities."""
        families = planning.plan(self.families, space, is_alone)
        space.record.is_in_bag = planning.left_over(families, space.record, is_alone)
        return {identify(family, space.record): family for family in families}

    def view_names(self, fields: Sequence[Hashable]) -> Iterator[str]:
        """In order, and in the user's own names for the fields."""
        for family in self.families.listed():
            sides = (_side(fields, *side) for side in (family[:2], family[2:]))
            name = "Counts: " + (" with ".join(filter(None, sides)) or "all rows")
            yield from (name, f"{name}, {'tilt' if family.grain < NOTHING else 'recent'}")

    def merge(self, other: CountsEstimate, space: Space) -> None:
        self.families.adopt_grids(other.families)
        self.table.merge(other.table)
        self._move_bins(other, space)

    @compiled
    def _move_bins(self, other: CountsEstimate, space: Space) -> None:
        """Add the counts that another estimate holds on grids of its own to the bins here."""
        mine, theirs, table = self.families, other.families, self.table
        for feature in range(space.features):
            field, low, high = space.source[feature], space.lowest[feature], space.highest[feature]
            if space.aspect[feature] != AMOUNT or not mine.differs(theirs, field):
                continue
            for family in range(mine.count):
                if mine.is_bins_of(family, field):
                    grain, identity = mine.grain[family, 0], mine.identity[family]
                    first, last = (
                        theirs.bin_of(field, grain, low),
                        theirs.bin_of(field, grain, high),
                    )
                    for step in range(first * SLICES, (last + 1) * SLICES):
                        value = theirs.value_at(field, grain, (step + 0.5) / SLICES)
                        old = token_of(identity, theirs.bin_key(field, grain, value), 0)
                        new = token_of(identity, mine.bin_key(field, grain, value), 0)
                        table.add_share(new, other.table, old, 1 / SLICES)


def first_views(families: Iterable[Family], has_features: bool = True) -> list[View]:
    """What their views start from, in order."""
    by_grain = {} if has_features else {NOTHING: LONE_SHARE_VIEWS}
    return [
        view
        for family in families
        for view in (
            BAG_VIEWS if family.grain < NOTHING else by_grain.get(family.grain, VALUE_VIEWS)
        )
    ]


def _side(names: Sequence[Hashable], field: int, grain: int) -> str:
    return f"{names[field]!s} ({GRAIN_NAMES[grain]})" if takes_field(grain) else GRAIN_NAMES[grain]
