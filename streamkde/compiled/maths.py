"""Small numerical routines for compiled loops.

`math.log` and `math.exp` are library calls, which stop a loop from vectorising. The polynomials
here are inlined, and good to nine digits.
"""

import math
from typing import Any

import numpy as np

from streamkde.compiled import Array, helper

LOG_TWO = math.log(2)
LOG_TWO_PI = math.log(2 * math.pi)
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
SHORT_MANTISSA_BITS = 23
SHORT_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))
EXP_LIMIT = 700.0  # a float64 holds e^-700 and e^700


@helper
def log(x: float) -> float:
    """The natural logarithm, by the series of atanh. log(0) is -709, so sums stay finite."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - ROOT_HALF_BITS) >> MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << MANTISSA_BITS)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9))))
    return np.float64(np.int32(exponent)) * LOG_TWO + ratio * series


@helper
def rough_log(x: Any) -> Any:
    """The same for a float32, to six digits and three times as fast."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - SHORT_ROOT_HALF_BITS) >> SHORT_MANTISSA_BITS
    mantissa = np.int32(bits - (exponent << SHORT_MANTISSA_BITS)).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = ratio * ratio
    series = np.float32(2) + square * (np.float32(2 / 3) + square * np.float32(0.41))
    return np.float32(np.int32(exponent)) * np.float32(LOG_TWO) + ratio * series


@helper
def exp(x: float) -> float:
    """The exponential, by Taylor's series. It never reaches zero or infinity."""
    x = clip(x, -EXP_LIMIT, EXP_LIMIT)
    exponent = np.floor(x * (1 / LOG_TWO) + 0.5)
    rest = x - exponent * LOG_TWO
    tail = 1 / 24 + rest * (1 / 120 + rest * (1 / 720 + rest * (1 / 5040 + rest * (1 / 40320))))
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * tail)))
    return series * np.int64((np.int32(exponent) + EXPONENT_BIAS) << MANTISSA_BITS).view(np.float64)


@helper
def bits_of(x: float) -> Any:
    """A float64's bits, as an int64."""
    return np.float64(x).view(np.int64)


@helper
def clip(x: Any, low: Any, high: Any) -> Any:
    """`x` kept within bounds. NaN passes through."""
    x = low if x < low else x
    return high if x > high else x


@helper
def softmax(values: Array, size: int) -> float:
    """Turn the first `size` log-weights into shares, in place, and return the log of their sum."""
    top = values[0]
    for index in range(size):
        top = max(top, values[index])
    total = 0.0
    for index in range(size):
        values[index] = exp(values[index] - top)
        total += values[index]
    for index in range(size):
        values[index] /= total
    return top + log(total)


@helper
def select(values: Array, size: int, rank: int) -> float:
    """The value of a given rank among the first `size`, which are reordered (Hoare's method)."""
    low, high = 0, size - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        low = left if right < rank else low
        high = right if rank < left else high
    return values[rank]


@helper
def mix(first: int, second: int) -> int:
    """A hash of two integers, of 64 bits (SplitMix64's mix)."""
    bits = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second) + np.uint64(1)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64((bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB))  # type: ignore[return-value]


@helper
def chance(first: int, second: int) -> float:
    """A number in [0, 1) that looks random but depends on two integers alone.

    Seeding each draw with counts that a model already holds leaves no generator to save.
    """
    return np.int64(np.uint64(mix(first, second)) >> np.uint64(11)) * 2.0**-53


@helper
def short_hash(first: int, second: int) -> int:
    """A hash of 32 bits that is never 0, which marks an empty place in a table."""
    return max((mix(first, second) >> 32) & 0xFFFFFFFF, 1)


@helper
def dot(first: Array, second: Array, size: int) -> float:
    """The dot product of the first `size` values of two float32 arrays."""
    total = np.float32(0)
    for index in range(size):
        total += first[index] * second[index]
    return float(total)


@helper
def fill(values: Array, value: Any) -> None:
    """`values[:] = value`, which numba takes several times as long to compile."""
    for index in range(values.size):
        values[index] = value
