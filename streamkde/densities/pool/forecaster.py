"""From votes to a forecast. Members are judged only on what a prediction could have known.

Scoring a row just before it is learned flatters any member that leans on the latest rows, since
those are the row's neighbours in time. So there are two sets of weights:

- The *lasting* weights are tuned on the votes of a snapshot of the members. They suit any delay,
  and a model that has stopped learning.
- The *live* weights are tuned on the votes that each prediction had, when its label comes. They are
  used while labels keep up (pending.py).

Nothing but the live weights depends on which predictions were made.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streamkde.compiled import CLASSES, VIEWS, Array, State, array, compiled, part, scratch
from streamkde.compiled.maths import softmax
from streamkde.densities.base import View
from streamkde.densities.pool.calibrator import LASTING, LIVE, SHARE, STEADY, TERMS, Calibrators
from streamkde.densities.pool.kalman import Kalman
from streamkde.densities.pool.mixer import LastingMixer, LiveMixer
from streamkde.densities.pool.pending import Pending
from streamkde.space import Row

FIRST_VARIANCE = 0.15
STALE_VARIANCE = 0.01  # what is left of that, in the lasting weights, for a view of recent rows
WITHIN_NOISE = 3e-4  # a step, as a share of the first variance
LOOSENING = 0.05  # of the first variances, for weights that were tuned among other members


class Forecaster(State):
    lasting: LastingMixer = part()
    live: LiveMixer = part()
    lasting_calibrators: Calibrators = part()
    live_calibrators: Calibrators = part()
    within: Kalman = part()  # for rows from a part of a sorted stream that has gone by
    pending: Pending = part()

    steady_view: int = scratch(0)  # 0, the class shares, if no member has one
    terms: Array = scratch(array(np.float32, CLASSES, TERMS))
    slot: int = scratch(-1)  # of the current row's prediction, once it has a label

    def __init__(self, steady_view: int) -> None:
        super().__init__(
            lasting=LastingMixer(),
            live=LiveMixer(),
            lasting_calibrators=Calibrators(live_share=0.0),
            live_calibrators=Calibrators(live_share=0.5),
            within=Kalman(),
            pending=Pending(),
            steady_view=steady_view,
        )

    def start(self, first: int, views: Sequence[View]) -> None:
        """Set what the views from `first` on begin with."""
        weights = np.array([view.weight for view in views])
        variances = FIRST_VARIANCE * np.array([view.variance for view in views])
        is_recent = np.array([view.is_recent for view in views], bool)
        self.live.start(first, weights, variances)
        weights, variances = (
            weights * ~is_recent,
            variances * np.where(is_recent, STALE_VARIANCE, 1),
        )
        self.lasting.start(first, weights, variances)
        self.within.start(first, weights, variances)

    def resume_from(self, old_views: Array, weight: Array, covariance: Array) -> None:
        """Start from the weights of a pool with other members. A new view (-1) gets 0."""
        mine, lasting = np.flatnonzero(old_views >= 0), self.lasting.new
        theirs = old_views[mine]
        old, is_dropped = Kalman(), covariance.diagonal() > 0
        old.resize({VIEWS: len(weight)})
        old.weight, old.covariance, is_dropped[theirs] = weight, covariance, False
        old.hand_over(is_dropped)
        lasting.weight[:] = 0
        lasting.weight[mine] = old.weight[theirs]
        looser = np.diag(LOOSENING * self.live.new.first_variance[mine])
        lasting.covariance[np.ix_(mine, mine)] = old.covariance[np.ix_(theirs, theirs)] + looser
        self.live.start_from(self.lasting)

    @compiled
    def forecast(self, row: Row, votes: Array, logits: Array, is_prediction: bool) -> None:
        """Write each class's logit, by the weights that are trusted now."""
        pending, terms = self.pending, self.terms
        is_trusted = pending.is_trusted(row.space.record.fingerprint)
        self._sum_up(votes, self.lasting, row.is_repeat)
        for label in range(len(votes)):
            terms[label, LIVE] = self.live.weigh(votes[label], row.is_repeat) - terms[label, SHARE]
        calibrators = self.live_calibrators if is_trusted else self.lasting_calibrators
        for label in range(len(votes)):
            logits[label] = calibrators.of(row.is_repeat).weigh(terms[label])
        if is_prediction:
            pending.keep(row, votes, terms)

    @compiled
    def forecast_lasting(self, row: Row, votes: Array, logits: Array) -> None:
        self._sum_up(votes, self.lasting, row.is_repeat)
        for label in range(len(votes)):
            logits[label] = self.lasting_calibrators.of(row.is_repeat).weigh(self.terms[label])

    @compiled
    def forecast_within(self, votes: Array, logits: Array, is_by_class: bool) -> None:
        """The lasting weights err in other ways, so they help, if they have met classes mixed."""
        other = self.within if is_by_class else self.lasting.new
        for label in range(len(votes)):
            logits[label] = (self.within.weigh(votes[label]) + other.weigh(votes[label])) / 2

    @compiled
    def tune_within(self, row: Row, votes: Array) -> None:
        posterior = row.posterior[: len(votes)]
        for label in range(len(votes)):
            posterior[label] = self.within.weigh(votes[label])
        softmax(posterior, len(votes))
        self.within.loosen(WITHIN_NOISE)
        self.within.step(votes, posterior, row.label, row.weight / row.space.mean_weight())

    @compiled
    def _sum_up(self, votes: Array, mixer: LastingMixer, is_repeat: bool) -> None:
        for label in range(len(votes)):
            terms, share = self.terms[label], votes[label, 0]
            terms[SHARE], terms[LIVE] = share, 0
            terms[STEADY] = votes[label, self.steady_view] - share
            terms[LASTING] = mixer.weigh(votes[label], is_repeat) + mixer.level[label] - share

    @compiled
    def tune_live(self, label: int, emphasis: float) -> None:
        pending, slot = self.pending, self.slot
        if slot >= 0 and label < pending.classes[slot]:
            classes = pending.classes[slot]
            emphasis /= max(1 - pending.lateness[label], 0.5)  # it stands for the late ones too
            self.live_calibrators.of(pending.is_repeat[slot]).tune(
                pending.terms[slot, :classes], label, emphasis
            )
            self.live.tune(pending.votes[slot, :classes], pending.is_repeat[slot], label, emphasis)

    @compiled
    def calibrate(
        self, row: Row, old_votes: Array, old_mixer: LastingMixer, emphasis: float
    ) -> None:
        """Learn from what a snapshot, with its own weights, made of a row."""
        self._sum_up(old_votes, old_mixer, row.is_repeat)
        self.lasting_calibrators.of(row.is_repeat).tune(
            self.terms[: len(old_votes)], row.label, emphasis
        )

    @compiled
    def tune_lasting(self, row: Row, votes: Array, emphasis: float) -> None:
        self._sum_up(votes, self.lasting, row.is_repeat)
        calibrator = self.lasting_calibrators.of(row.is_repeat)
        calibrator.conclude(self.terms[: len(votes)])
        self.lasting.follow_level(votes, calibrator.posterior, row.label, emphasis)
        self.lasting.tune(votes, row.is_repeat, row.label, emphasis)

    def merge(self, other: Forecaster, views: int, share: float) -> None:
        """`share` is the other's part of the rows."""
        self.lasting.merge(other.lasting, views, share)
        self.lasting_calibrators.new.merge(other.lasting_calibrators.new, TERMS, share)
        self.live.start_from(self.lasting)
        self.pending.clear()
