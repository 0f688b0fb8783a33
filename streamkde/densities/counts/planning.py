"""Chooses the families to count, from what each field has held and what has told classes apart."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamkde.compiled import Array
from streamkde.densities.counts import families as grains
from streamkde.densities.counts.families import BINS, EXACT, NOTHING, Families, Family
from streamkde.schema import cells, tokens
from streamkde.schema.record import Record
from streamkde.space import Space, aspects

PAIRED = 10  # the most telling families, which are also counted in pairs
TENURE = 2.0  # how much better a newcomer must be to take the place of one that is paired
MANY_NUMBERS = 48  # fields; with more, they are measurements, and left to the dense estimators
FEW_VALUES = 12  # a number with no more has no need of bins
SETTLED_ROWS = 1024  # before that, any value may yet come again
REPETITIVE = 0.03  # a smaller share of new phrases, and they are just categories
CONTINUOUS = 0.8  # a larger share of distinct values, and a fraction is not counted as itself
COARSE = BINS[1]  # beside dense estimators, finer bins add nothing
PAIRABLE = {EXACT, COARSE, grains.HOUR, grains.WEEKDAY, grains.DAY}


class Numbers(NamedTuple):
    """What the sample shows of a field's numbers."""

    size: int = 0
    distinct: int = 0
    are_whole: bool = True


def plan(families: Families, space: Space, is_alone: bool) -> list[Family]:
    """The families to count from now on, with the most needed first."""
    numbers = _study_numbers(space)
    is_wide = len(numbers) > MANY_NUMBERS
    known = {family: slot for slot, family in enumerate(families.listed())}
    singles, bins = [Family(0, tokens.OTHERS), Family(0, NOTHING)], list[Family]()
    for field, ready in enumerate(space.record.ready[: space.record.fields].tolist()):
        kinds = {kind for kind in range(cells.KINDS) if ready >> kind & 1}
        number, slot = numbers.get(field, Numbers()), known.get(Family(field, EXACT))
        is_repetitive = slot is not None and _is_repetitive(families, slot)
        singles += (Family(field, grain) for grain in _grains(kinds, is_repetitive))
        if _counts_values(kinds, number, is_wide):
            singles.append(Family(field, EXACT))
        if (
            field in numbers
            and not is_wide
            and not (1 < number.distinct <= FEW_VALUES < number.size / 2)
        ):
            bins += (Family(field, grain) for grain in (BINS if is_alone else [COARSE]))
    singles.sort(key=lambda family: family.grain > NOTHING)
    singles += (family for family in bins if family.grain == COARSE)
    pairs = _pairs(families, known, singles, space)
    finer = [family for family in bins if family.grain != COARSE]
    return [*singles, *pairs, *finer][: grains.MOST_FAMILIES]


def left_over(families: list[Family], record: Record, is_alone: bool) -> Array:
    """By field, whether its values join the bag of other names, for want of a family.

    Numbers do so only if no other member of the pool would see them.
    """
    is_left = is_alone | (record.ready & (1 << cells.CATEGORY | 1 << cells.PHRASE) > 0)
    is_left[[family.field for family in families if grains.takes_field(family.grain)]] = False
    return is_left


def _study_numbers(space: Space) -> dict[int, Numbers]:
    """Describe each field that has a column of numbers."""
    found = {}
    for feature, (field, aspect) in enumerate(space.columns()):
        if aspect != aspects.AMOUNT:
            continue
        column = np.sort(space.sample.raw[: space.sample.size, feature])
        column = column[: np.searchsorted(column, np.inf)]
        distinct = int(np.count_nonzero(column[1:] != column[:-1])) + 1
        found[field] = Numbers(len(column), distinct, bool((column == column.round()).all()))
    return found


def _is_repetitive(families: Families, slot: int) -> bool:
    return families.rows[slot] >= SETTLED_ROWS / 2 and families.novelty[slot] < REPETITIVE


def _grains(kinds: set[int], is_repetitive: bool) -> Iterator[int]:
    if cells.TEXT in kinds or (cells.PHRASE in kinds and not is_repetitive):
        yield from (tokens.WORDS, tokens.WORD_PAIRS, tokens.RUNS)
    if cells.LIST in kinds:
        yield tokens.ITEMS
    if cells.DATE in kinds or cells.TIME in kinds:
        yield from (grains.WEEKDAY, grains.MONTH, grains.DAY, grains.WEEK)
    if cells.TIME in kinds:
        yield from (grains.HOUR, grains.THREE_HOURS)


def _counts_values(kinds: set[int], number: Numbers, is_wide: bool) -> bool:
    """Whether a field's values may come again. Whole numbers are often ids."""
    if not kinds.isdisjoint({cells.CATEGORY, cells.PHRASE, cells.TEXT, cells.LIST}):
        return True
    if cells.NUMBER not in kinds:
        return False
    if is_wide:
        return number.are_whole and number.distinct > 256
    is_continuous = number.size >= SETTLED_ROWS and number.distinct > CONTINUOUS * number.size
    return number.are_whole or not is_continuous


def _pairs(
    families: Families,
    known: dict[Family, int],
    singles: list[Family],
    space: Space,
) -> list[Family]:
    """Pairs of the families whose evidence has most surely been on the side of the true class."""
    sureness = families.lead / np.sqrt(families.squares + 1e-9)
    merit = sureness.reshape(-1, 2).max(axis=1).clip(0) ** 2
    paired = {side for f in known if f.other_grain != NOTHING for side in (f[:2], f[2:])}
    ranked = sorted(
        (f for f in singles if f.grain in PAIRABLE and f in known and families.rows[known[f]]),
        key=lambda f: -merit[known[f]] * (TENURE if f[:2] in paired else 1),
    )
    chosen: dict[tuple[int, int], Family] = {}
    for family in ranked:  # a number takes part once: as itself, or as its bin
        chosen.setdefault((family.field, EXACT if family.grain == COARSE else family.grain), family)
    best = list(chosen.values())[:PAIRED]

    def is_measured(family: Family) -> bool:
        return family.grain == COARSE or families.novelty[known[family]] > CONTINUOUS

    name = space.record.name
    ordered = (
        sorted(pair, key=lambda f: (name[f.field], f.grain))
        for pair in sorted(itertools.combinations(best, 2), key=lambda p: best.index(p[1]))
        if not all(map(is_measured, pair))
    )
    return [Family(*first[:2], *second[:2]) for first, second in ordered]
