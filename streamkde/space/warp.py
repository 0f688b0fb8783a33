"""The warp that tames a feature's tails and, if it has one, its skew.

    warped = gain * (asinh(lean + squeeze * standard) - asinh(lean))

Usually that is 2 asinh(standard / 2): nearly linear within two deviations, and logarithmic beyond.
For a strongly skewed feature it is close to the logarithm of the distance from a bound, which is
placed so that the outer deciles end up equally far from the median.
"""

import math
from typing import Any

from streamkde.compiled import Array, helper
from streamkde.compiled.maths import log

LEAN, SQUEEZE, GAIN, ORIGIN = range(4)  # a shape's entries; the origin is asinh(lean)
SHAPE_SIZE = 4
SKEWED = 3.5  # the ratio of the outer deciles' distances from the median
NORMAL_DECILE = 1.28
KNEE = 1.5  # times the near decile's distance from the bound; nearer still, the warp is linear
WIDEST = (
    1e15  # a decile counts as no farther, and no nearer than its inverse, so squares stay finite
)
TOLERANCE = 0.2  # a smaller relative change of gain is not worth following


@helper
def asinh(x: float) -> float:
    return math.copysign(log(abs(x) + math.sqrt(1 + x * x)), x)


@helper
def unpacked(shapes: Array, first: int) -> tuple[float, float, float, float]:
    """A shape as plain numbers, with which a loop can be vectorised."""
    return shapes[first], shapes[first + 1], shapes[first + 2], shapes[first + 3]


@helper
def warp(shape: Any, standard: float) -> float:
    return shape[GAIN] * (asinh(shape[LEAN] + shape[SQUEEZE] * standard) - shape[ORIGIN])


@helper
def unwarp(shape: Array, warped: float) -> float:
    inner = math.sinh(warped / shape[GAIN] + shape[ORIGIN])
    return (inner - shape[LEAN]) / shape[SQUEEZE] if shape[GAIN] else 0.0


@helper
def slope(shape: Any, standard: float) -> float:
    """The derivative of the warp. It is 1 for a feature that has no shape yet."""
    inner = shape[LEAN] + shape[SQUEEZE] * standard
    return shape[GAIN] * shape[SQUEEZE] / math.sqrt(1 + inner * inner) if shape[GAIN] else 1.0


@helper
def fit(shape: Array, down: float, up: float, anyway: bool) -> bool:
    """Fit a shape to the deciles' distances from the median, and tell whether it was changed."""
    lean, squeeze, gain = 0.0, 0.5, 2.0
    near, far = min(down, up), max(down, up)
    near, far = max(near, 1 / WIDEST) if near > 0 else 0.0, min(far, WIDEST)
    if far > SKEWED * near > 0:
        to_bound = near * far / (far - near)
        knee = KNEE * near * near / (far - near)
        lean, squeeze = math.copysign(to_bound / knee, up - down), 1 / knee
        gain = NORMAL_DECILE / log(far / near)
    if not anyway and abs(gain - shape[GAIN]) <= TOLERANCE * gain:
        return False
    shape[LEAN], shape[SQUEEZE], shape[GAIN], shape[ORIGIN] = lean, squeeze, gain, asinh(lean)
    return True
