"""How states keep their values when they are resized and copied, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamkde.compiled import CLASSES, FEATURES, Array, State, array, part
from streamkde.compiled.tree import Template

lengths = st.sampled_from([0, 1, 2, 5, 40])  # the last makes some arrays large
shapes = st.lists(st.tuples(lengths, lengths), min_size=2, max_size=5)


class Leaf(State):
    rate: float = 0.5
    flag: Array = array(np.bool_, CLASSES, fill=True)
    cube: Array = array(np.float32, CLASSES, 3, FEATURES, FEATURES, fill=-1)


class Branch(State):
    left: Leaf = part()
    table: Array = array(np.int16, FEATURES, CLASSES)
    right: Leaf = part()

    def __init__(self):
        super().__init__(left=Leaf(), right=Leaf(rate=2.0))


def scribble(state, seed):
    rng = np.random.default_rng(seed)
    for values in state.arrays().values():
        if values.ndim:
            values[...] = rng.integers(9, size=values.shape)
    return contents(state)


def contents(state):
    return {name: values.copy() for name, values in state.arrays().items()}


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(shapes)
def test_a_resize_keeps_what_fits_and_fills_the_rest(sizes):
    state = Branch()
    for seed, (classes, features) in enumerate(sizes):
        before = scribble(state, seed)
        state.resize({CLASSES: classes, FEATURES: features})
        assert state.left.cube.shape == (classes, 3, features, features)
        for name, values in state.arrays().items():
            expected = np.full_like(values, {"flag": 1, "cube": -1}.get(name.split(".")[-1], 0))
            kept = tuple(map(slice, map(min, values.shape, before[name].shape)))
            expected[kept] = before[name][kept]
            np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("size", [2, 40])
def test_copies_are_equal_and_share_nothing(size):
    original = Branch()
    original.resize({CLASSES: size, FEATURES: size})
    expected, assigned = scribble(original, 0), Branch()
    assigned.copy_from(original)
    for copy in (Template(original).copy(), assigned):
        np.testing.assert_equal(contents(copy), expected)
        scribble(copy, 1)
        copy.right.rate = 7.0
        np.testing.assert_equal(contents(original), expected)


def test_a_failed_change_is_undone():
    state = Branch()
    state.resize({CLASSES: 3, FEATURES: 40})
    expected = scribble(state, 0)

    def fail():
        with state.atomically():
            state.reorder(CLASSES, np.array([2, 0]))
            state.left.rate = 9.0
            state.resize({CLASSES: 8})
            raise MemoryError

    with pytest.raises(MemoryError):
        fail()
    state.allocate()
    np.testing.assert_equal(contents(state), expected)
