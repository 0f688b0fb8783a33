"""A family is one way to make a token of a row: a field's value at some grain, or two such."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from streamkde.compiled import FIELDS, VIEWS, Array, State, array, compiled, helper, scratch
from streamkde.compiled.maths import bits_of, clip, mix, short_hash
from streamkde.schema.cells import DATE, NUMBER, PHRASE, TIME, number_of
from streamkde.schema.record import Record
from streamkde.schema.tokens import WORDS
from streamkde.space import Space
from streamkde.space.aspects import AMOUNT
from streamkde.space.warp import asinh

MOST_FAMILIES = 96
LEAD_MEMORY, NOVELTY_MEMORY = 2**15, 256  # rows

# Grains. The first five stand for the sorts of bag in schema/tokens.py.
GRAIN_NAMES = (
    *("words", "word pairs", "runs of characters", "items", "other names"),
    *("", "value", "hour", "weekday", "month", "three hours", "day", "week"),
    *(f"bin {width}" for width in range(1, 6)),
)
NOTHING, EXACT, HOUR, WEEKDAY, MONTH, THREE_HOURS, DAY, WEEK, *BINS = range(5, len(GRAIN_NAMES))
FIRST_BIN = BINS[0]
# By grain from HOUR on: its steps to a day or to a unit of asinh scale, and when they wrap around.
STEPS = np.array([24, 1, 12 / 365.2425, 8, 1, 1 / 7, 1, 2, 4, 10, 30])
PERIODS = np.array([24, 7, 12] + [2**40] * 8)
SHIFT = 0.382  # of each finer grid, so that their edges differ
GRID_ROWS = 24  # that a grid is first laid on
GRID_DRIFT = 4.0  # a ratio of scales, and a distance in scales: more, and a grid is laid again
FARTHEST = 1e12  # in units of a grid


class Family(NamedTuple):
    field: int
    grain: int
    other_field: int = 0
    other_grain: int = NOTHING

    def is_pair(self) -> bool:
        return self.other_grain != NOTHING


@helper
def token_of(identity: int, first: int, second: int) -> int:
    return short_hash(mix(identity, first), second)


class Families(State):
    count: int = 0
    room: int = 0
    identity: Array = array(np.int64, "room")  # a hash of its names and grains
    field: Array = array(np.int64, "room", 2, holds=FIELDS)
    grain: Array = array(np.int64, "room", 2)
    side: Array = array(np.uint32, "room", 2)  # the families of one field that it is made of
    # A field's grid of bins. It stays put while the space's scale moves, or counts would go astray.
    center: Array = array(np.float64, FIELDS)
    scale: Array = array(np.float64, FIELDS)

    # What each has shown.
    novelty: Array = array(np.float32, "room")  # the share of recent tokens that were new
    rows: Array = array(np.int64, "room")  # without repeats
    distinct: Array = array(np.int64, "room")
    lead: Array = array(np.float32, VIEWS)  # by view: the true class's, summed
    squares: Array = array(np.float32, VIEWS)  # the same, squared

    token: Array = scratch(array(np.uint32, "room"))  # of the row last scored; 0 for a bag
    key: Array = scratch(array(np.int64, "room"))  # of a family of one field

    def listed(self) -> list[Family]:
        both = np.stack([self.field, self.grain], axis=2)[: self.count].reshape(-1, 4)
        return [Family(*line) for line in both.tolist()]

    def spreads(self, weights: Array) -> Iterator[tuple[list[int], float]]:
        """Each family's fields, and the usual size of its evidence under a pool's weights."""
        for slot, family in enumerate(self.listed()):
            views, rows = slice(2 * slot, 2 * slot + 2), min(max(self.rows[slot], 1), LEAD_MEMORY)
            fields = {field for field, grain in (family[:2], family[2:]) if takes_field(grain)}
            yield list(fields), float(weights[views] @ np.sqrt(self.squares[views] / rows))

    def staying(self, wanted: Mapping[int, Family]) -> Array:
        """The slots of the families that are wanted, given by their identities."""
        return np.flatnonzero([key in wanted for key in self.identity[: self.count].tolist()])

    def keep(self, slots: Array) -> None:
        self.reorder("room", slots)
        self.reorder(VIEWS, np.c_[2 * slots, 2 * slots + 1].ravel())
        self.count = len(slots)

    def add(self, wanted: Mapping[int, Family]) -> None:
        """Add those that are not here yet, for which there must be `room`."""
        held = self.identity[: self.count].tolist()
        identities = [*held, *(key for key in wanted if key not in held)]
        listed, count = [wanted[key] for key in identities], len(identities)
        slots = {family[:2]: slot for slot, family in enumerate(listed) if not family.is_pair()}
        self.identity[:count], self.count = identities, count
        self.field[:count] = [family[::2] for family in listed]
        self.grain[:count] = [family[1::2] for family in listed]
        self.side[:count] = [(slots[family[:2]], slots[family[2:]]) for family in listed]

    @compiled
    def make_tokens(self, record: Record) -> None:
        for family in range(self.count):
            if self.side[family, 0] == family:
                self.key[family] = self._key(record, self.field[family, 0], self.grain[family, 0])
        for family in range(self.count):
            first, second = self.key[self.side[family, 0]], self.key[self.side[family, 1]]
            token = token_of(self.identity[family], first, second)
            self.token[family] = token if self.grain[family, 0] >= NOTHING else 0

    @compiled
    def note(self, first: int, totals: Array) -> None:
        """Count a row, given how often the tokens of the families from `first` on had been seen."""
        rows, distinct, novelty = self.rows[first:], self.distinct[first:], self.novelty[first:]
        for index in range(totals.size):
            rows[index] += 1
            distinct[index] += totals[index] == 0
            novelty[index] += ((totals[index] == 0) - novelty[index]) / min(
                rows[index], NOVELTY_MEMORY
            )

    def wordless(self, record: Record) -> Array:
        """By field, whether it has had phrases and their words are not counted."""
        is_wordless = record.ready >> PHRASE & 1 > 0
        is_wordless[self.field[: self.count, 0][self.grain[: self.count, 0] == WORDS]] = False
        return is_wordless

    def varied_phrases(self) -> set[int]:
        """The fields whose words are counted, and whose values are mostly new."""
        listed = self.listed()
        worded = {family.field for family in listed if family.grain == WORDS}
        new = (f for f, share in zip(listed, self.novelty, strict=False) if share > 0.5)
        return worded & {family.field for family in new if family == Family(family.field, EXACT)}

    @compiled
    def _key(self, record: Record, field: int, grain: int) -> int:
        """A cell at a grain. One that the grain does not apply to, such as a gap, stays whole."""
        if grain <= NOTHING:
            return 0
        bits, kind = record.cell[field], record.kind[field]
        is_time = DATE <= kind <= TIME
        if grain == EXACT or not (is_time or (kind == NUMBER and grain >= FIRST_BIN)):
            return bits
        value, step = number_of(bits, kind), grain - HOUR
        if grain < FIRST_BIN:
            return math.floor(value / 86_400 * STEPS[step]) % PERIODS[step]
        return self.bin_key(field, grain, value)

    @compiled
    def bin_key(self, field: int, grain: int, value: float) -> int:
        """It differs from grid to grid. Until there is one, all values share a bin."""
        grid = bits_of(self.center[field] + self.scale[field])
        return grid + self.bin_of(field, grain, value) if self.scale[field] else 0

    @compiled
    def bin_of(self, field: int, grain: int, value: float) -> int:
        standard = clip((value - self.center[field]) / self.scale[field], -FARTHEST, FARTHEST)
        return math.floor(asinh(standard) * STEPS[grain - HOUR] + SHIFT * (grain - HOUR))

    @compiled
    def value_at(self, field: int, grain: int, place: float) -> float:
        """The value at a place on a grid, where a whole number is the start of a bin."""
        standard = math.sinh((place - SHIFT * (grain - HOUR)) / STEPS[grain - HOUR])
        return self.center[field] + self.scale[field] * standard

    @compiled
    def lay_grids(self, space: Space) -> None:
        """Give each field of numbers a grid, and a new one once its scale has moved far away."""
        for feature in range(space.features):
            if space.aspect[feature] == AMOUNT and space.varied[feature] >= GRID_ROWS:
                field = space.source[feature]
                center, scale = space.scaling.center[feature], space.scaling.scale[feature]
                reach = max(scale, self.scale[field], abs(center - self.center[field]))
                if reach > GRID_DRIFT * min(scale, self.scale[field]):
                    self.center[field], self.scale[field] = center, scale

    def adopt_grids(self, other: Families) -> None:
        """For the fields that have none here."""
        lacking = self.scale == 0
        self.center[lacking], self.scale[lacking] = other.center[lacking], other.scale[lacking]

    @compiled
    def differs(self, other: Families, field: int) -> bool:
        """Whether another has a grid for a field, and not this one."""
        is_same = (
            self.center[field] == other.center[field] and self.scale[field] == other.scale[field]
        )
        return other.scale[field] > 0 and not is_same

    @compiled
    def is_bins_of(self, family: int, field: int) -> bool:
        grain = self.grain[family]
        return self.field[family, 0] == field and grain[0] >= FIRST_BIN and grain[1] == NOTHING

    @compiled
    def of_bag(self, record: Record, bag: int) -> int:
        """The family that counts a bag of tokens, or -1."""
        tokens = record.tokens
        identity = int(tokens.bag_name[bag]) << 8 | tokens.bag_sort[bag]
        found = -1
        for family in range(self.count):
            found = max(found, family if self.identity[family] == identity else -1)
        return found


def identify(family: Family, record: Record) -> int:
    """A number for a family that does not depend on the order of the fields."""
    first, second = (
        int(record.name[field]) << 8 | grain if takes_field(grain) else grain
        for field, grain in (family[:2], family[2:])
    )
    return (first * 0x9E3779B97F4A7C15 + second) % 2**63 if family.is_pair() else first


def takes_field(grain: int) -> bool:
    return grain not in (NOTHING - 1, NOTHING)
