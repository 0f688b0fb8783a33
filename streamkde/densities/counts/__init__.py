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
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from streamkde.compiled import CLASSES, Array, array, compiled, flat, part, scratch
from streamkde.compiled.maths import fill, log, softmax
from streamkde.densities.base import Density, Estimate, View
from streamkde.densities.counts import planning
from streamkde.densities.counts.families import (
    GRAIN_NAMES,
    LEAD_MEMORY,
    MOST_FAMILIES,
    NOTHING,
    Families,
    takes_field,
    token_of,
)
from streamkde.densities.counts.lookup import MOST_TOKENS, Lookup
from streamkde.densities.counts.table import Table
from streamkde.space import Row, Space
from streamkde.space.aspects import AMOUNT

PULL, RECENT_PULL, BAG_PULL = 4.0, 2.0, 1.0  # a, in rows
FADING = 0.8
TILT_STEP = 1.0
LEAD_FADING = np.float32(1 - 1 / LEAD_MEMORY)
SLICES = 4  # of a bin, when it is moved to another grid

# Words count from the start, since they may be all that there is. Values have to earn it.
BAG_VIEWS = View(0.15, variance=0.2), View(0.3)
VALUE_VIEWS = View(0.0, variance=0.03), View(0.0, variance=0.03, is_recent=True)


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
    evidence: Array = scratch(array(np.float32, CLASSES, 2 * MOST_FAMILIES))
    size: Array = scratch(array(np.float32, MOST_TOKENS))  # by token: its weight times its idf
    extras: Array = scratch(array(np.float32, MOST_TOKENS))
    bag_sums: Array = scratch(array(np.float32, CLASSES, 2))
    tilt_unit: Array = scratch(array(np.float32, MOST_FAMILIES))  # makes a bag's length one
    lead: Array = scratch(array(np.float32, 2 * MOST_FAMILIES))
    miss: Array = scratch(array(np.float64, CLASSES))  # of the tilts, once tuned on; otherwise 0

    @compiled
    def score(self, row: Row) -> None:
        """All its views come and go, so it only votes."""

    @compiled
    def vote(self, row: Row, votes: Array) -> None:
        space, views = row.space, 2 * self.families.count
        for label in range(space.classes):
            fill(self.evidence[label, :views], 0)
            self.per_weight[label] = space.rows / max(space.class_weight[label], 1e-30)
        fill(self.miss, 0)
        row.log_rarity = 0.0
        if row.has_record:
            self._weigh_values(row)
            for bag in range(space.record.tokens.bags):
                self._weigh_bag(row, bag)
        for label in range(space.classes):
            own, theirs = self.evidence[label], votes[label, self.first_view :]
            for view in range(views):
                theirs[view] = own[view]

    @compiled
    def _weigh_values(self, row: Row) -> None:
        space, families, lookup = row.space, self.families, self.lookup
        families.make_tokens(space.record)
        first, rarity, counted = 0, 0.0, 1e-9
        while first < families.count:
            lookup.gather(self.table, families.token[first : families.count], space.classes)
            if row.is_recalled:
                lookup.leave_out(row)
            self._to_evidence(lookup.count, PULL)
            self._to_evidence(lookup.extra, RECENT_PULL)
            for hit in range(lookup.hits):
                evidence, view = self.evidence[lookup.label[hit]], 2 * (first + lookup.owner[hit])
                evidence[view], evidence[view + 1] = lookup.count[hit], lookup.extra[hit]
            self._measure_rarity(space)
            for index in range(lookup.tokens):  # a family whose tokens are always new says nothing
                share = (families.token[first + index] != 0) * (1 - families.novelty[first + index])
                rarity, counted = rarity + share * self.size[index], counted + share
            first += lookup.tokens
        row.log_rarity = -rarity / counted

    @compiled
    def _weigh_bag(self, row: Row, bag: int) -> None:
        space, lookup, tokens, sums = row.space, self.lookup, row.space.record.tokens, self.bag_sums
        start, stop = tokens.bag_start[bag], tokens.bag_start[bag + 1]
        family = self.families.of_bag(space.record, bag) if stop > start else -1
        if family < 0:
            return
        fill(flat(sums[: space.classes]), 0)
        first, squares, tilt_squares, rarity = start, 1e-30, 1e-30, 0.0
        while first < stop:
            weight = tokens.weight[first:]
            lookup.gather(self.table, tokens.token[first:stop], space.classes)
            if row.is_recalled:
                lookup.leave_out(row)
            self._to_evidence(lookup.count, BAG_PULL)
            self._measure_rarity(space)
            for index in range(lookup.tokens):
                rarity += self.size[index]
                self.size[index] *= weight[index]
                squares += weight[index] ** 2
                tilt_squares += self.size[index] ** 2
            for hit in range(lookup.hits):
                label, owner = lookup.label[hit], lookup.owner[hit]
                sums[label, 0] += weight[owner] * lookup.count[hit]
                sums[label, 1] += self.size[owner] * lookup.extra[hit]
            first += lookup.tokens
        unit = self.tilt_unit[family] = 1 / math.sqrt(tilt_squares)
        for label in range(space.classes):
            self.evidence[label, 2 * family] = sums[label, 0] * math.sqrt(tokens.stride / squares)
            self.evidence[label, 2 * family + 1] = sums[label, 1] * unit
        row.log_rarity -= rarity / (stop - start) - log(space.rows + 1.0) / 2

    @compiled
    def _to_evidence(self, counts: Array, pull: float) -> None:
        """Turn a count for each hit into its evidence, in place."""
        lookup = self.lookup
        for hit in range(lookup.hits):
            counts[hit] *= self.per_weight[lookup.label[hit]]
        for hit in range(lookup.hits):
            counts[hit] = log(1 + counts[hit] / pull)

    @compiled
    def _measure_rarity(self, space: Space) -> None:
        """Put the idf of each token looked up in `size`: one more than the log of its rarity."""
        one = space.mean_weight()
        everything = space.total_weight + one
        for index in range(self.lookup.tokens):
            self.size[index] = 1 + max(log(everything / (self.lookup.total[index] + one)), 0.0)

    @compiled
    def tune(self, row: Row) -> None:
        space, families, miss = row.space, self.families, self.miss
        if row.is_recalled:
            return
        self._note_leads(row)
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
        space, families, views = row.space, self.families, 2 * self.families.count
        own, lead = self.evidence[row.label], self.lead
        fill(lead[:views], 0)
        for label in range(space.classes):
            share, rival = np.float32(space.spread(label, False)), self.evidence[label]
            for view in range(views):
                lead[view] += share * (own[view] - rival[view])
        for view in range(views):
            families.lead[view] = families.lead[view] * LEAD_FADING + lead[view]
            families.squares[view] = families.squares[view] * LEAD_FADING + lead[view] ** 2

    @compiled
    def learn(self, row: Row) -> None:
        self._learn_values(row)
        for bag in range(row.space.record.tokens.bags):
            self._learn_bag(row, bag)
        if self.table.is_crowded():
            row.space.ask_for_upkeep(row.space.rows)

    @compiled
    def _learn_values(self, row: Row) -> None:
        families, lookup, first = self.families, self.lookup, 0
        fill(self.extras[: families.count], row.weight)
        while first < families.count:
            tokens = families.token[first : families.count]
            lookup.gather(self.table, tokens, row.space.classes)
            for hit in range(lookup.hits):
                lookup.extra[hit] *= FADING
            lookup.add(self.table, tokens, row, self.extras)
            if not row.is_repeat:
                families.note(first, lookup.total[: lookup.tokens])
            first += lookup.tokens

    @compiled
    def _learn_bag(self, row: Row, bag: int) -> None:
        """Count its tokens, and move their slopes by the tilts' miss."""
        space, lookup, tokens = row.space, self.lookup, row.space.record.tokens
        first, stop = tokens.bag_start[bag], tokens.bag_start[bag + 1]
        family = self.families.of_bag(space.record, bag) if stop > first else -1
        while family >= 0 and first < stop:
            lookup.gather(self.table, tokens.token[first:stop], space.classes)
            self._measure_rarity(space)
            step, own_miss = np.float32(TILT_STEP * self.tilt_unit[family]), self.miss[row.label]
            for index in range(lookup.tokens):
                self.size[index] *= step * tokens.weight[first + index]
                self.extras[index] = self.size[index] * own_miss
            for hit in range(lookup.hits):
                label = lookup.label[hit]
                miss = self.miss[label] * (label != row.label)
                lookup.extra[hit] += self.size[lookup.owner[hit]] * miss
            lookup.add(self.table, tokens.token[first:stop], row, self.extras)
            first += lookup.tokens

    def upkeep(self, space: Space) -> None:
        if self.table.is_crowded():
            self.table.grow()

    @compiled
    def rescale(self, row: Row) -> None:
        self.families.lay_grids(row.space)

    def plan(self, space: Space, is_alone: bool) -> Array:
        """Choose the families afresh, and return which of the old ones stay."""
        families = planning.plan(self.families, space, is_alone)
        space.record.is_in_bag = planning.left_over(families, space.record, is_alone)
        return self.families.replace(families, space.record)

    def first_views(self) -> list[View]:
        """What the views start from, in order."""
        are_bags = (family.grain < NOTHING for family in self.families.listed())
        return [view for is_bag in are_bags for view in (BAG_VIEWS if is_bag else VALUE_VIEWS)]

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


def _side(names: Sequence[Hashable], field: int, grain: int) -> str:
    return f"{names[field]!s} ({GRAIN_NAMES[grain]})" if takes_field(grain) else GRAIN_NAMES[grain]
