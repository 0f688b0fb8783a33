"""A bounded sample of the stream, for what the summary and the report say of its columns."""

from __future__ import annotations

import numpy as np

from streamkde.files import Rows
from streamkde.replay.baselines import earlier_of_same_class
from streamkde.replay.schedule import Steps

# Divided equally among the classes, so that a rare one is seen too.
ROWS = 4000
LONGEST_TEXT = 2000
# The two odd multipliers of a 64-bit hash.
MIXERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9)


def update_sample(sample: Rows, steps: Steps) -> Rows:
    """`sample`, brought up to date with the rows that `steps` learn.

    Each class keeps its rows whose numbers have the least hashes. So all are drawn evenly from the
    same period, the whole stream.
    """
    learned = np.flatnonzero(steps.learn & (steps.rows.weights > 0))
    if not len(learned):
        return sample
    classes = np.r_[sample.classes, steps.rows.classes[learned]]
    order = np.argsort(_hash(np.r_[sample.numbers, steps.rows.numbers[learned]]))
    ranks = earlier_of_same_class(classes[order], np.ones(len(order), bool))
    kept = np.sort(order[ranks < max(ROWS // np.count_nonzero(np.bincount(classes)), 1)])
    old, new = kept[kept < sample.size], learned[kept[kept >= sample.size] - sample.size]
    return sample.take(old).followed_by(steps.rows.take(new).shortened(LONGEST_TEXT))


def _hash(numbers: np.ndarray) -> np.ndarray:
    mixed = numbers.astype(np.uint64)
    for mixer in MIXERS:
        mixed *= np.uint64(mixer)
        mixed ^= mixed >> np.uint64(31)
    return mixed
