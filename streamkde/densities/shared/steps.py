"""The gradient step that estimators tune themselves by: AdaGrad's, with a sum that slowly fades."""

import math

from streamkde.compiled import helper


@helper
def paced(slope: float, squares: float, memory: float, floor: float) -> tuple[float, float]:
    """A slope over the usual size of its kind, and the new sum of their squares."""
    squares = squares * memory + slope * slope
    return slope / math.sqrt(squares + floor), squares
