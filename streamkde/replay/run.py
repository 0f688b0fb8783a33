"""The loop of a replay."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa
from numba.core import event

from streamkde.files import Reader
from streamkde.files.predictions import Predictions
from streamkde.replay.baselines import BASELINES, MajorityClass, PreviousLabel
from streamkde.replay.player import Player
from streamkde.replay.result import MODEL, Result
from streamkde.replay.sample import update_sample
from streamkde.replay.schedule import Delay, Schedule, Steps
from streamkde.replay.scores import Answers, Scores
from streamkde.replay.staleness import Staleness

if TYPE_CHECKING:
    from streamkde import DensityClassifier


class Classifier(Protocol):
    def answer(self, steps: Steps) -> Answers:
        """Go through `steps`, and answer those that are predicted."""


def replay(
    model: DensityClassifier,
    source: Reader | str,
    *,
    delay: Delay = None,
    learn: bool = True,
    compare: bool = False,
    staleness: bool = False,
    predictions: Predictions | None = None,
    progress: Callable[[Result], None] | None = None,
) -> Result:
    """Predict each row of `source`, and learn it when its label has come.

    Parameters
    ----------
    model
        It is changed in place, and takes on the kinds that the reader's roles declare.
    source
        A reader, or the name of one of river's datasets. A row without a label is only predicted.
    delay
        How late a label is: a number of rows, or a `timedelta` on the reader's time. Where the
        reader has a `label_time`, this is for the rows that leave it empty.
    learn
        If false, the model is paused, and a row's answer does not depend on other rows.
    compare
        Whether to run river's usual classifiers too.
    staleness
        Whether to score a frozen copy of the model too.
    predictions
        Collects each row's prediction.
    progress
        Called with the result so far, after each block of rows.

    Returns
    -------
    The scores. `Result.summary` gives them as plain values.

    Examples
    --------
    >>> from streamkde import DensityClassifier
    >>> summary = replay(DensityClassifier(), "river:Phishing").summary()
    >>> summary["rows"], summary["accuracy"] > summary["baselines"]["majority class"]["accuracy"]
    (1250, True)
    """
    reader = source if isinstance(source, Reader) else Reader(source)
    schedule, player, roles = Schedule(reader, delay, learn), Player(model, reader), reader.roles
    model.declare(categorical=roles.categorical, numeric=roles.numeric, text=roles.text)
    if not learn:
        model.pause()
    simple: list[Classifier] = [MajorityClass(), PreviousLabel()]
    baselines = dict(zip(BASELINES, simple, strict=True))
    scores = {name: Scores() for name in (MODEL, *baselines)}
    result = Result(model, reader, schedule, scores, player.calibration, changes=player.changes)
    peers = Peers(result) if compare else None
    result.staleness = Staleness(model, reader, scores[MODEL]) if staleness else None
    pa.array([])  # Its first call imports pandas, if that is installed: keep it off the clock.
    aside = Scores()  # Only for its seconds.
    with _stopwatch(result):
        for steps in schedule:
            rows, asked = steps.rows, steps.predict
            answers = _play(player, steps, scores[MODEL])
            if predictions:
                predictions.add(rows.classes[asked], answers.classes, player.proba, rows.ids[asked])
            for name, baseline in baselines.items():
                _play(baseline, steps, scores[name])
            result.sample = update_sample(result.sample, steps)
            result.timeline.add(rows.numbers[asked], rows.times[asked])
            with _stopwatch(aside):
                if peers:
                    peers.follow(steps)
                if result.staleness:
                    result.staleness.follow(steps)
            if progress:
                progress(result)
    result.seconds -= aside.seconds
    return result


class Peers:
    """river's classifiers. One that fails drops out."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._peers: dict[str, Classifier] | None = None

    def follow(self, steps: Steps) -> None:
        """Take each through `steps`, from which the model has just learned what its fields are."""
        result = self._result
        if self._peers is None:
            from streamkde.replay.peer_features import free_texts
            from streamkde.replay.peers import usual_peers  # Both are slow to import.

            texts = free_texts(steps.rows, result.kinds)
            self._peers = dict(usual_peers(lambda: result.kinds | texts))
            result.scores.update({name: Scores() for name in self._peers})
        for name, peer in list(self._peers.items()):
            try:
                _play(peer, steps, result.scores[name])
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                result.failures[name] = repr(error)
                del self._peers[name], result.scores[name]


def _play(classifier: Classifier, steps: Steps, scores: Scores) -> Answers:
    with _stopwatch(scores):
        answers = classifier.answer(steps)
    scores.add(steps.rows.classes[steps.predict], answers)
    return answers


@contextlib.contextmanager
def _stopwatch(account: Result | Scores) -> Iterator[None]:
    """Add the time taken to `account`, less any that numba spent compiling or loading code."""
    compiling: list[float] = []
    start = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        yield
    account.seconds += time.perf_counter() - start - sum(compiling)
