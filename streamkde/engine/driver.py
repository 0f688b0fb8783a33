"""The one loop that scores rows and learns from them, for every estimator and every interface."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import Array, State, array, compiled, gil, part, scratch
from streamkde.compiled.maths import chance, log, softmax
from streamkde.compiled.tree import blank
from streamkde.densities.base import SETTLING_ROWS, Estimate
from streamkde.engine.changes import Changes
from streamkde.engine.lineage import OPENING_ROWS
from streamkde.engine.priors import NO_PRIOR, Priors
from streamkde.engine.sets import Sets
from streamkde.engine.support import Support
from streamkde.engine.transcript import Transcript
from streamkde.schema.lines import (
    ACTION,
    CELLS,
    INSPECT,
    LABEL,
    LEARN,
    MEASURE,
    PREDICT,
    START,
    STOP,
    WEIGHT,
    Lines,
)
from streamkde.schema.record import Record
from streamkde.space import Row

# Why a run ends: it is through; upkeep is due; or the next row was not learned for want of room, as
# when a field has its first value of some kind.
DONE, UPKEEP, UNREADY = range(3)

# A run of one label means a sorted stream if it is more surprising than this, in nats, and longer
# than a share of its class's rows. Shorter ones come of a state that wanders.
ODD_RUN = 20.0
RUN_SHARE, LONG_RUN, LONGEST_USUAL_RUN = 0.25, 16.0, 512.0
REHEARSALS = 2  # stored rows to tune on, in place of each row of such a run
LARGEST_EMPHASIS = 20.0


class Driver(State):
    record: Record = part()
    row: Row = part()
    estimate: Estimate = part()
    priors: Priors = part()
    support: Support = part()
    changes: Changes = part()
    sets: Sets = part()
    transcript: Transcript = part()
    rehearses: bool = False
    confines: bool = False  # values out of range; if not, they count as a thin region

    row_limit: int = 0  # how many rows its stores have room for
    opening: Array = array(np.int64, OPENING_ROWS)  # the fingerprints of the first rows
    last_fingerprint: int = 0
    last_label: int = -1
    run_length: int = 0
    run_surprise: float = 0.0

    is_scored: bool = scratch(False)  # whether the estimate's scratch fields describe `row`
    is_reshaped: bool = scratch(False)  # features or classes were dropped or renumbered
    position: int = scratch(0)  # of the first line that the last run left

    @compiled
    def run(self, lines: Lines, start: int, stop: int) -> int:
        """Carry out each line's action, and return why it ends."""
        token = gil.release() if stop - start > 1 else 0
        if self.is_reshaped:
            self.follow_scale()
        index, outcome, self.is_reshaped = start, DONE, False
        while index < stop and outcome == DONE:
            if lines.rows[index, ACTION]:
                outcome = self._take(lines, index)
            index += outcome <= UPKEEP
        if stop - start > 1:
            gil.acquire(token)
        self.position = index
        return outcome

    def follow_layout(self) -> None:
        """It goes through `run`, so that no stream has to stop halfway while more is compiled."""
        space, self.is_reshaped = self.row.space, True
        space.scaling.moved[:] = space.forgotten[:] = space.rebuilding = False
        self.run(blank(Lines), 0, 0)

    @compiled
    def _take(self, lines: Lines, index: int) -> int:
        record, row, line = self.record, self.row, lines.rows[index]
        action, chunks = int(line[ACTION]), lines.chunks[int(line[START]) : int(line[STOP])]
        before = record.spelling
        record.load(line[CELLS:], chunks)
        if action & MEASURE or not self.is_scored or record.spelling != before:
            record.tokenize(chunks)
            row.read(self.confines and not action & MEASURE)
            row.is_repeat = row.space.rows > 0 and record.fingerprint == self.last_fingerprint
            self.estimate.score(row)
            self.is_scored = not action & MEASURE
        if action & (PREDICT | INSPECT | MEASURE):
            self.estimate.answer(row, action & PREDICT != 0)
            self._predict(lines.proba[index])
        if action & PREDICT:
            self.sets.note_prediction(row, lines.proba[index])
        if not action & LEARN:
            return DONE
        row.lacks_room = not record.is_ready() or row.space.rows >= self.row_limit
        self.estimate.check_room(row)
        if row.lacks_room:
            return UNREADY
        row.label, row.weight = int(line[LABEL]), line[WEIGHT]
        if row.space.rows < self.opening.size:
            self.opening[row.space.rows] = record.fingerprint
        if self.transcript.is_open:
            self.transcript.keep(row, chunks)
        self._learn()
        return UPKEEP if row.space.rows >= row.space.next_upkeep else DONE

    @compiled
    def _predict(self, proba: Array) -> None:
        """The Bayes rule, falling back on the priors where the data do not reach."""
        classes, prior = self.row.space.classes, self.priors.value
        self.priors.work_out(classes)
        total = 0.0
        for label in range(classes):
            is_possible = prior[label] > NO_PRIOR
            proba[label] = self.row.scores[0, label] + log(prior[label]) if is_possible else -1e300
            total += prior[label]
        softmax(proba, classes)
        trust = self.trust()
        for label in range(classes):
            proba[label] = min(trust * proba[label] + (1 - trust) * (prior[label] / total), 1.0)

    @compiled
    def trust(self) -> float:
        """The posterior's share of the prediction."""
        return 1.0 - self.row.is_lost if self.confines else self.support.trust(self.row)

    @compiled
    def _learn(self) -> None:
        record, row, space, estimate = self.record, self.row, self.row.space, self.estimate
        self.is_scored = False
        self._follow_run()
        self.sets.note_label(row)
        estimate.expect(row)
        if space.class_rows[row.label] and record.fingerprint != self.last_fingerprint:
            self.support.note(row)
        self.last_fingerprint = record.fingerprint
        if not row.in_long_run:
            self._tune()
        if row.is_confined:
            row.read(False)
        record.learn(row.label)
        space.learn(row)
        self.priors.learn(row)
        estimate.learn(row)
        if space.watch(row) and space.rescale():
            self.follow_scale()
        estimate.reflect(row)
        if row.in_long_run and self.rehearses:
            self._rehearse()

    @compiled
    def _rehearse(self) -> None:
        """Tune on random rows of the sample, each scored as if it had not been learned."""
        row, space = self.row, self.row.space
        for turn in range(1, REHEARSALS + 1):
            row.recall(space.sample, int(chance(space.rows, turn) * space.sample.size))
            self.estimate.score(row)
            self.estimate.expect(row)
            self._tune()

    @compiled
    def _follow_run(self) -> None:
        row, space = self.row, self.row.space
        if row.label != self.last_label:
            self.last_label, self.run_length, self.run_surprise = row.label, 0, 0.0
        else:
            self.run_surprise -= log((space.class_rows[row.label] + 1) / (space.rows + 2))
        self.run_length += 1
        row.in_long_run = self.run_surprise >= ODD_RUN and self.run_length > self._usual_run()

    @compiled
    def _usual_run(self) -> float:
        """In proportion to its class, so that what is tuned on before then is a fair mix."""
        space, largest = self.row.space, 1
        for label in range(space.classes):
            largest = max(largest, space.class_rows[label])
        share = min(RUN_SHARE, LONGEST_USUAL_RUN / largest)
        return max(share * space.class_rows[self.row.label], LONG_RUN)

    @compiled
    def _tune(self) -> None:
        row, space = self.row, self.row.space
        if space.classes > 1 and space.class_rows[row.label] >= SETTLING_ROWS:
            row.emphasis = min(row.weight / space.mean_weight(), LARGEST_EMPHASIS)
            self.estimate.tune(row)
            self.changes.watch(row)
            weight = self.estimate.hold_out(row, self.sets.held_out)
            if weight:
                self.priors.work_out(space.classes)
                self.sets.note_held_out(row, self.priors.value, weight)

    @compiled
    def follow_scale(self) -> None:
        """Bring the sample and the estimate onto the scale that the space has just taken."""
        row, space = self.row, self.row.space
        space.sample.rescale(space)
        self.estimate.rescale(row)
        if space.rebuilding:
            for slot in range(space.sample.size):
                row.recall(space.sample, slot)
                self.estimate.relearn(row)
