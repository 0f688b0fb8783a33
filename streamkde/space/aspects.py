"""The aspects of a field's value that dense estimators see, each as a feature of its own."""

import math

from streamkde.compiled import helper
from streamkde.schema import cells
from streamkde.schema.cells import CATEGORY, DATE, NUMBER, PHRASE, TEXT, TIME

AMOUNT, CODE, HOUR, WEEKDAY = range(4)  # a time's amount is its Unix seconds
SUFFIXES = {HOUR: "hour", WEEKDAY: "weekday"}
BY_KIND = {
    NUMBER: (AMOUNT,),
    CATEGORY: (CODE,),
    PHRASE: (CODE,),
    DATE: (AMOUNT, WEEKDAY),
    TIME: (AMOUNT, HOUR, WEEKDAY),
}
# By aspect, the kinds whose coming has settled whether a field has it, as bits.
SETTLED_BY = {
    AMOUNT: 1 << NUMBER | 1 << DATE | 1 << TIME,
    CODE: 1 << CATEGORY | 1 << PHRASE | 1 << TEXT,
    HOUR: 1 << TIME,
    WEEKDAY: 1 << DATE | 1 << TIME,
}
CODE_MASK = 2**24 - 1  # a float32 holds every such integer
DAY = 86_400.0
THURSDAY = 3  # the first day of Unix time, with Monday as 0


@helper
def take(aspect: int, bits: int, kind: int) -> float:
    """One aspect of a cell, or NaN if it has none such. Code 0 is left for "absent"."""
    number = cells.number_of(bits, kind)
    if aspect == AMOUNT:
        return number
    if aspect == CODE:
        return float(max(bits & CODE_MASK, 1)) if CATEGORY <= kind <= TEXT else math.nan
    if kind != DATE and kind != TIME:
        return math.nan
    day = math.floor(number / DAY)
    return (number - day * DAY) / 3600 if aspect == HOUR else float((day + THURSDAY) % 7)
