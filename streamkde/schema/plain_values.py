"""Writes the plain values of a dict to a line: numbers, gaps, and strings that were read before.

A loop in Python would take as long as all the learning. What is not plain is left to `fields.py`.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from streamkde.compiled import Array, State, array, compiled, objects, scratch
from streamkde.compiled.maths import bits_of
from streamkde.compiled.objects import KEY, POSITION, VALUE
from streamkde.schema.cells import ABSENT_CELL, MISSING_CELL, PHRASE, kind_of
from streamkde.schema.lines import ACTION, CELLS, LABEL, STOP, WEIGHT
from streamkde.schema.values import LARGEST_WHOLE, READINGS

NUMPY_NUMBERS = {np.dtype(code).type for code in "?efd" + np.typecodes["AllInteger"]}
NUMBER_TYPES = dict.fromkeys({float, int, bool} | NUMPY_NUMBERS, True)
ABSENT_BITS, MISSING_BITS = np.array([ABSENT_CELL, MISSING_CELL]).view(np.int64).tolist()
NAME, NEXT, READINGS_OF, TAKES_NUMBERS, IS_WORDLESS = range(5)


class PlainValues(State):
    # Objects, by their ids.
    places: int = id(None)
    rest: int = id(None)
    number_types: int = id(NUMBER_TYPES)
    float_type: int = id(float)
    int_type: int = id(int)
    string_type: int = id(str)
    none: int = id(None)

    line: Array = scratch(array(np.float64, 0))
    field: Array = scratch(array(np.intp, 0, 0))  # by place, how its values are read
    cursor: Array = scratch(array(np.intp, 3))

    def arrange(
        self,
        line: Array,
        places: Mapping[Hashable, int],
        kinds: Sequence[str | None],
        are_wordless: Sequence[bool],
        rest: list[Hashable],
    ) -> None:
        facts = [
            (id(name), 0, id(READINGS[kind]), kind in (None, "numeric"), is_wordless)
            for name, kind, is_wordless in zip(places, kinds, are_wordless, strict=True)
        ]
        self.line, self.field = line, np.array([(0, 0, 0, 0, 0)] * CELLS + facts)
        self.kept_alive, self.places, self.rest = (places, rest), id(places), id(rest)

    @compiled
    def write(self, x: int, action: int, label: int, weight: float) -> None:
        """Fill the line from the dict with the id `x`, and put the names left over in `rest`."""
        line, cursor, absent = self.line, self.cursor, np.int64(ABSENT_BITS).view(np.float64)
        for place in range(CELLS, line.size):
            line[place] = absent
        line[ACTION], line[LABEL], line[WEIGHT], line[STOP] = action, label, weight, 0
        cursor[POSITION] = place = 0
        objects.clear(self.rest)
        while objects.next_item(x, cursor):
            place = self._place_of(cursor[KEY], place)
            if not (place and self._write_value(place, cursor[VALUE])):
                objects.append(self.rest, cursor[KEY])

    @compiled
    def _place_of(self, name: int, previous: int) -> int:
        """0 if it has none. Records mostly use the same objects as names, in the same order."""
        place = self.field[previous, NEXT]
        if self.field[place, NAME] != name:
            found = objects.get(self.places, name)
            place = self.field[previous, NEXT] = objects.as_int(found) if found else 0
        return place

    @compiled
    def _write_value(self, place: int, value: int) -> bool:
        kind, field = objects.type_of(value), self.field[place]
        if kind == self.string_type:
            reading = objects.get(field[READINGS_OF], value)
            if not reading:
                return False
            self.line[place] = objects.as_float(objects.item(reading, 0), False)
            is_phrase = kind_of(bits_of(self.line[place])) == PHRASE
            return (is_phrase and field[IS_WORDLESS]) or not objects.length(
                objects.item(reading, 1)
            )
        is_number = kind in (self.float_type, self.int_type) or objects.get(self.number_types, kind)
        if value != self.none and not (is_number and field[TAKES_NUMBERS]):
            return False
        number = objects.as_float(value, kind == self.int_type) if is_number else math.nan
        # A caller's NaN may have any spare bits, which must not pass for a kind.
        self.line[place] = number if number == number else np.int64(MISSING_BITS).view(np.float64)
        return not abs(number) >= LARGEST_WHOLE
