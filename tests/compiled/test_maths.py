import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from streamkde.compiled import maths

seeded = settings(derandomize=True, deadline=None, database=None)
samples = st.lists(st.floats(-50, 50), min_size=1, max_size=40).map(np.array)


@seeded
@given(st.floats(1e-300, 1e300))
def test_log(x):
    assert maths.log(x) == pytest.approx(math.log(x), abs=2e-9)


@seeded
@given(st.floats(-700, 700))
def test_exp(x):
    assert maths.exp(x) == pytest.approx(math.exp(x), rel=1e-9, abs=0)


@seeded
@given(samples)
def test_softmax(values):
    shares = values.copy()
    assert maths.softmax(shares, len(shares)) == pytest.approx(special.logsumexp(values), abs=1e-8)
    np.testing.assert_allclose(shares, special.softmax(values), rtol=1e-8)


@seeded
@given(samples, st.integers(0, 39))
def test_select(values, rank):
    rank %= len(values)
    assert maths.select(values.round(), len(values), rank) == np.sort(values.round())[rank]


def test_chance_is_uniform():
    draws = [maths.chance(first, second) for first in range(50) for second in range(50)]
    assert stats.kstest(draws, "uniform").pvalue > 0.01


@seeded
@given(st.floats(2.0**-100, 2.0**100, width=32))
def test_rough_log(x):
    assert maths.rough_log(x) == pytest.approx(math.log(x), rel=1e-6, abs=2e-6)
