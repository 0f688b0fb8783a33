"""A bounded sample of the stream, for drawing class densities."""

from __future__ import annotations

import numpy as np

from streamkde.files import Batch
from streamkde.replay.baselines import earlier_of_same_class
from streamkde.replay.schedule import Steps

# Divided equally among the classes, so that a rare one has its curve too.
ROWS = 4000


def latest_of_each_class(sample: Batch, steps: Steps) -> Batch:
    """`sample`, brought up to date with the rows that `steps` learn."""
    learned = steps.learn & (steps.batch.weights > 0)
    if not learned.any():
        return sample
    classes = np.r_[sample.classes, np.maximum(steps.batch.classes, 0)]
    counts = np.r_[np.ones(sample.rows, bool), learned]
    later = earlier_of_same_class(classes[::-1], counts[::-1])[::-1]
    share = ROWS // np.count_nonzero(np.bincount(classes, counts))
    old, new = np.split(counts & (later < share), [sample.rows])
    return sample.take(np.flatnonzero(old)).followed_by(steps.batch.take(np.flatnonzero(new)))
