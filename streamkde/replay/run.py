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
from streamkde.replay.baselines import MajorityClass, PreviousLabel
from streamkde.replay.player import Player
from streamkde.replay.result import BASELINES, MODEL, Result
from streamkde.replay.sample import latest_of_each_class
from streamkde.replay.schedule import Steps, schedule
from streamkde.replay.scores import Answers, Scores

if TYPE_CHECKING:
    from streamkde import DensityClassifier


class Contestant(Protocol):
    def answer(self, steps: Steps) -> Answers:
        """Go through `steps`, and answer those that are predicted."""


def replay(
    model: DensityClassifier,
    source: Reader | str,
    *,
    delay: int = 0,
    learn: bool = True,
    compare: bool = False,
    predictions: Predictions | None = None,
    progress: Callable[[Result], None] | None = None,
) -> Result:
    """Predict each row of `source`, and learn it after `delay` more rows have been predicted.

    Rows without a label are only predicted. `compare` adds river's usual classifiers, and
    `progress` is called after each batch.

    >>> from streamkde import DensityClassifier
    >>> summary = replay(DensityClassifier(), "river:Phishing").summary()
    >>> summary["rows"], summary["accuracy"] > summary["baselines"]["majority class"]["accuracy"]
    (1250, True)
    """
    if delay < 0:
        raise ValueError(f"the delay is a number of rows, and cannot be {delay}")
    reader = source if isinstance(source, Reader) else Reader(source)
    player = Player(model, reader.labels)
    simple: list[Contestant] = [MajorityClass(), PreviousLabel()]
    baselines = dict(zip(BASELINES, simple, strict=True))
    peers = _peers() if compare else {}
    scores = {name: Scores() for name in (MODEL, *baselines, *peers)}
    result = Result(model, reader, delay, scores, player.calibration)
    pa.array([])  # Its first call imports pandas, if that is installed: keep it off the clock.
    with _stopwatch(result):
        for steps in schedule(reader, delay, learn):
            answers = _play(player, steps, scores[MODEL])
            if predictions:
                predictions.add(steps.batch.classes[steps.predict], answers.classes, player.proba)
            for name, baseline in baselines.items():
                _play(baseline, steps, scores[name])
            _play_peers(peers, steps, result)
            result.sample = latest_of_each_class(result.sample, steps)
            if progress:
                progress(result)
    return result


def _play(contestant: Contestant, steps: Steps, scores: Scores) -> Answers:
    with _stopwatch(scores):
        answers = contestant.answer(steps)
    scores.add(steps.batch.classes[steps.predict], answers)
    return answers


def _peers() -> dict[str, Contestant]:
    from streamkde.replay.peers import usual_peers  # Slow to import.

    return dict(usual_peers())


def _play_peers(peers: dict[str, Contestant], steps: Steps, result: Result) -> None:
    for name, peer in list(peers.items()):
        start = time.perf_counter()
        try:
            _play(peer, steps, result.scores[name])
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            result.failures[name] = repr(error)
            del peers[name], result.scores[name]
        result.seconds -= time.perf_counter() - start


@contextlib.contextmanager
def _stopwatch(account: Result | Scores) -> Iterator[None]:
    """Add the time taken to `account`, less any that numba spent compiling or loading code."""
    compiling: list[float] = []
    start = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        yield
    account.seconds += time.perf_counter() - start - sum(compiling)
