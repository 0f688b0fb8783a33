"""Two classifiers that ignore the features. A model is of use only where it beats both."""

from __future__ import annotations

import numpy as np

from streamkde.replay.schedule import Steps
from streamkde.replay.scores import NO_ANSWER, Answers

BASELINES = ("majority class", "previous label")


class PreviousLabel:
    """Answers the last label learned."""

    def __init__(self) -> None:
        self._last = NO_ANSWER

    def answer(self, steps: Steps) -> Answers:
        answers, self._last = _latest(steps.rows.classes, steps.learn, self._last)
        return Answers(answers[steps.predict])


class MajorityClass:
    """Answers the class that first reached the highest count, and the classes' shares."""

    def __init__(self) -> None:
        self._counts = np.zeros(0, int)
        self._leader = NO_ANSWER

    def answer(self, steps: Steps) -> Answers:
        classes, learn = np.maximum(steps.rows.classes, 0), steps.learn
        added = np.bincount(classes[learn], minlength=max(classes.max() + 1, len(self._counts)))
        counts = np.pad(self._counts, (0, len(added) - len(self._counts)))
        own = counts[classes] + earlier_of_same_class(classes, learn)
        total = counts.sum() + learn.cumsum() - learn
        highest = np.maximum.accumulate(np.r_[counts.max(), (own + 1) * learn])
        answers, self._leader = _latest(classes, np.diff(highest) > 0, self._leader)
        self._counts = counts + added
        return Answers(answers[steps.predict], (own / np.maximum(total, 1))[steps.predict])


def _latest(values: np.ndarray, chosen: np.ndarray, first: int) -> tuple[np.ndarray, int]:
    """The last chosen value before each step, and after them all."""
    history = np.r_[first, values[chosen]]
    return history[chosen.cumsum() - chosen], int(history[-1])


def earlier_of_same_class(classes: np.ndarray, learn: np.ndarray) -> np.ndarray:
    """For each step, how many earlier steps learned its class."""
    # NumPy sorts types of up to 16 bits in linear time.
    order = np.argsort(classes.astype(np.min_scalar_type(classes.max())), kind="stable")
    of_lower_classes = np.r_[0, np.bincount(classes, learn).cumsum()].astype(int)
    earlier = np.empty_like(classes)
    earlier[order] = learn[order].cumsum() - learn[order]
    return earlier - of_lower_classes[classes]
