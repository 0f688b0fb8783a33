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
from streamkde.densities.counts.table import COUNT, EXTRA, Table
from streamkde.space import Row, Space
from streamkde.space.aspects import AMOUNT

PULL, RECENT_PULL, BAG_PULL = 4.0, 2.0, 1.0  # a, in rows
FADING = 0.8
TILT_STEP = 1.0
NOVELTY_MEMORY = 256  # rows
LARGEST_COUNT = (
    2.0**21
)  # in rows; a float32 would soon stop growing, so a token's counts are halved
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
        return CountsEstimate(is_pooled=is_pooled, families=Families(), table=Table())


class CountsEstimate(Estimate):
    families: Families = part()
    table: Table = part()

    # Of the row last scored.
    per_weight: Array = scratch(array(np.float32, CLASSES))  # 1 / p_i, for a row's worth of weight
    evidence: Array = scratch(array(np.float32, CLASSES, 2 * MOST_FAMILIES))
    frequency: Array = scratch(array(np.float64, MOST_FAMILIES))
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
        if not row.is_recalled:  # the sample holds no tokens
            self._weigh_values(row)
            for bag in range(space.record.tokens.bags):
                self._weigh_bag(row, bag)
        for label in range(space.classes):
            own, theirs = self.evidence[label], votes[label, self.first_view :]
            for view in range(views):
                theirs[view] = own[view]

    @compiled
    def _weigh_values(self, row: Row) -> None:
        space, families, table = row.space, self.families, self.table
        families.make_tokens(space.record)
        for family in range(families.count):
            table.expect(families.token[family])
        for family in range(families.count):
            token = families.token[family]
            found = table.find(token, space.classes) if token else 0
            total = space.mean_weight() / 2
            for index in range(found):
                entry = table.found[index]
                label, value = table.label[entry], table.value[entry]
                per_weight = self.per_weight[label]
                self.evidence[label, 2 * family] = value[COUNT] * per_weight / PULL
                self.evidence[label, 2 * family + 1] = value[EXTRA] * per_weight / RECENT_PULL
                total += value[COUNT]
            self.frequency[family] = total / (space.total_weight + space.mean_weight())
        rarity, counted = 0.0, 1e-9  # a family whose tokens are always new says nothing
        for family in range(families.count):
            share = (families.token[family] != 0) * (1 - families.novelty[family])
            rarity, counted = rarity + share * log(self.frequency[family]), counted + share
        row.log_rarity = rarity / counted
        for label in range(space.classes):
            evidence = self.evidence[label]
            for view in range(2 * families.count):
                evidence[view] = log(1.0 + evidence[view])

    @compiled
    def _weigh_bag(self, row: Row, bag: int) -> None:
        space, table, tokens, sums = row.space, self.table, row.space.record.tokens, self.bag_sums
        start, stop = tokens.bag_start[bag], tokens.bag_start[bag + 1]
        family = self.families.of_bag(space.record, bag) if stop > start else -1
        if family < 0:
            return
        for index in range(start, stop):
            table.expect(tokens.token[index])
        fill(flat(sums[: space.classes]), 0)
        squares = tilt_squares = rarity = 1e-30
        for index in range(start, stop):
            found, weight = table.find(tokens.token[index], space.classes), tokens.weight[index]
            idf = self._idf(space, found)
            for hit in range(found):
                entry = table.found[hit]
                label, value = table.label[entry], table.value[entry]
                sums[label, 0] += weight * log(1 + value[COUNT] * self.per_weight[label] / BAG_PULL)
                sums[label, 1] += weight * idf * value[EXTRA]
            squares += weight**2
            tilt_squares += (weight * idf) ** 2
            rarity += idf
        unit = self.tilt_unit[family] = 1 / math.sqrt(tilt_squares)
        for label in range(space.classes):
            self.evidence[label, 2 * family] = sums[label, 0] / math.sqrt(squares)
            self.evidence[label, 2 * family + 1] = sums[label, 1] * unit
        row.log_rarity -= rarity / (stop - start) - log(space.rows + 1.0) / 2

    @compiled
    def _idf(self, space: Space, found: int) -> float:
        """The inverse document frequency of the token just found."""
        one = total = space.mean_weight()
        for hit in range(found):
            total += self.table.value[self.table.found[hit], COUNT]
        return 1 + max(log((space.total_weight + one) / total), 0.0)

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
        space, families, table, now = row.space, self.families, self.table, self.table.now()
        for family in range(families.count):
            token = families.token[family]
            families.rows[family] += 1
            if token:
                found = table.find(token, space.classes)
                for hit in range(found):
                    table.value[table.found[hit], EXTRA] *= FADING
                table.value[self._count(row, found, token, now), EXTRA] += row.weight
                rate = 1 / min(families.rows[family], NOVELTY_MEMORY)
                families.novelty[family] += rate * ((found == 0) - families.novelty[family])
        for bag in range(space.record.tokens.bags):
            self._learn_bag(row, bag, now)
        if table.is_crowded():
            space.ask_for_upkeep(space.rows)

    @compiled
    def _learn_bag(self, row: Row, bag: int, now: int) -> None:
        space, table, tokens = row.space, self.table, row.space.record.tokens
        start, stop = tokens.bag_start[bag], tokens.bag_start[bag + 1]
        family = self.families.of_bag(space.record, bag) if stop > start else -1
        if family < 0:
            return
        for index in range(start, stop):
            token = tokens.token[index]
            found = table.find(token, space.classes)
            size = tokens.weight[index] * self._idf(space, found) * self.tilt_unit[family]
            step = TILT_STEP * size
            is_new = True
            for hit in range(found):
                label, value = table.label[table.found[hit]], table.value[table.found[hit]]
                value[EXTRA] += step * self.miss[label]
                is_new &= label != row.label
            entry = self._count(row, found, token, now)
            if is_new:
                table.value[entry, EXTRA] = step * self.miss[row.label]

    @compiled
    def _count(self, row: Row, found: int, token: int, now: int) -> int:
        """Add the row to the token just found, and return the entry of its class."""
        table = self.table
        entry = table.touch(found, token, row.label, now)
        table.value[entry, COUNT] += row.weight
        if table.value[entry, COUNT] * row.space.rows > LARGEST_COUNT * row.space.total_weight:
            for hit in range(found):
                table.value[table.found[hit], COUNT] /= 2
        return entry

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
