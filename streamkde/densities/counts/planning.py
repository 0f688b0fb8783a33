"""Chooses the families to count, from what each field has held and what has told classes apart.

Dense estimators make the most of a table of measurements. So beside them, a table of numbers alone
gets families only for what may be ids, and any other table gets them for every field.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from streamkde.compiled import Array
from streamkde.densities.counts import families as grains
from streamkde.densities.counts.families import BINS, EXACT, NOTHING, Families, Family
from streamkde.densities.counts.numbers import MANY_NUMBERS, SETTLED_ROWS, Numbers, study_numbers
from streamkde.schema import cells, tokens
from streamkde.schema.record import Record
from streamkde.space import Space

PAIRED = 8  # the most telling families, which are also counted in pairs
TENURE = 2.0  # how much better a newcomer must be to take the place of one that is paired
MOST_PAIR_COUNTS = 400  # pairs times classes, which is what they cost
REPETITIVE, FLEETING = 0.03, 0.8  # shares of new values: of mere categories, and of measurements
FEW_PHRASES = 256
COARSE = BINS[1]  # beside dense estimators, the other widths add nothing
PAIRABLE = {EXACT, COARSE, grains.HOUR, grains.WEEKDAY, grains.DAY}
SHORT_CYCLES = {grains.HOUR, grains.WEEKDAY}

# Sets of kinds of cell, as bits.
NAMES = 1 << cells.CATEGORY | 1 << cells.PHRASE
WORDLIKE = NAMES | 1 << cells.TEXT | 1 << cells.LIST
TIMES = 1 << cells.DATE | 1 << cells.TIME


def plan(families: Families, space: Space, is_alone: bool) -> list[Family]:
    """The families to count from now on, with the most needed first."""
    numbers, ready = study_numbers(space), space.record.ready[: space.record.fields].tolist()
    slots = {family: slot for slot, family in enumerate(families.listed())}
    is_wide = len(numbers) > MANY_NUMBERS
    counts_all = (is_alone or any(kinds & (WORDLIKE | TIMES) for kinds in ready)) and not is_wide

    singles, bins, unpaired = [Family(0, tokens.OTHERS), Family(0, NOTHING)], list[Family](), set()
    for field, kinds in enumerate(ready):
        if space.record.clocks.is_staggered[field]:
            singles += (Family(field, g) for g in _grains(kinds, False) if g in SHORT_CYCLES)
            unpaired.add(field)
            continue
        number = numbers.get(field, Numbers())
        is_repetitive = _is_repetitive(families, slots.get(Family(field, EXACT)))
        singles += (Family(field, grain) for grain in _grains(kinds, is_repetitive))
        is_number = kinds & 1 << cells.NUMBER
        if kinds & WORDLIKE or (is_number and number.may_repeat(counts_all, is_wide)):
            singles.append(Family(field, EXACT))
        if field in numbers and counts_all and number.need_bins():
            bins += (Family(field, grain) for grain in (BINS if is_alone else [COARSE]))
        if not (counts_all or kinds & WORDLIKE or number.look_like_ids()):
            unpaired.add(field)
    singles.sort(key=lambda family: family.grain > NOTHING)
    singles += (family for family in bins if family.grain == COARSE)
    pairable = [
        f for f in singles if f.grain in PAIRABLE and f in slots and f.field not in unpaired
    ]
    pairs = _pairs(families, slots, pairable, space.record)[
        : MOST_PAIR_COUNTS // max(space.classes, 1)
    ]
    finer = [family for family in bins if family.grain != COARSE]
    return [*singles, *pairs, *finer][: grains.MOST_FAMILIES]


def left_over(families: list[Family], record: Record, is_alone: bool) -> Array:
    """By field, whether its values join the bag of other names, for want of a family.

    Numbers do so only if no other member of the pool would see them.
    """
    is_left = is_alone | (record.ready & NAMES > 0)
    is_left &= ~record.clocks.is_staggered
    is_left[[family.field for family in families if grains.takes_field(family.grain)]] = False
    return is_left


def _is_repetitive(families: Families, slot: int | None) -> bool:
    is_known = slot is not None and families.rows[slot] >= SETTLED_ROWS / 2
    return is_known and bool(
        families.novelty[slot] < REPETITIVE and families.distinct[slot] <= FEW_PHRASES
    )


def _grains(kinds: int, is_repetitive: bool) -> Iterator[int]:
    if kinds & 1 << cells.TEXT or (kinds & 1 << cells.PHRASE and not is_repetitive):
        yield from (tokens.WORDS, tokens.WORD_PAIRS, tokens.RUNS)
    if kinds & 1 << cells.LIST:
        yield tokens.ITEMS
    if kinds & TIMES:
        yield from (grains.WEEKDAY, grains.MONTH, grains.DAY, grains.WEEK)
    if kinds & 1 << cells.TIME:
        yield from (grains.HOUR, grains.THREE_HOURS)


def _pairs(
    families: Families, slots: dict[Family, int], singles: list[Family], record: Record
) -> list[Family]:
    """Pairs of the families whose evidence has most surely been on the side of the true class."""
    sureness = families.lead / np.sqrt(families.squares + 1e-9)
    merit, novelty = (sureness.reshape(-1, 2).max(axis=1).clip(0) ** 2).tolist(), families.novelty
    paired = {side for f in slots if f.is_pair() for side in (f[:2], f[2:])}
    ranked = sorted(singles, key=lambda f: -merit[slots[f]] * (TENURE if f[:2] in paired else 1))
    chosen: dict[tuple[int, int], Family] = {}
    for family in ranked:  # a number takes part once: as itself, or as its bin
        chosen.setdefault((family.field, EXACT if family.grain == COARSE else family.grain), family)
    best = list(chosen.values())[:PAIRED]
    is_measured = [f.grain == COARSE or novelty[slots[f]] > FLEETING for f in best]
    sides = [(int(record.name[f.field]), f.grain, f.field) for f in best]  # in any order of fields
    pairs = []
    for first, second in sorted(itertools.combinations(range(len(best)), 2), key=max):
        if not (is_measured[first] and is_measured[second]):
            (_, grain, field), (_, other_grain, other) = sorted((sides[first], sides[second]))
            pairs.append(Family(field, grain, other, other_grain))
    return pairs
