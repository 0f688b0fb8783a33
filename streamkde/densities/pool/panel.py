"""A pool's members and their votes, as they are now and as they were a while ago."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import numpy as np

from streamkde.compiled import (
    CLASSES,
    VIEWS,
    Array,
    Group,
    Sizes,
    State,
    array,
    compiled,
    flat,
    part,
    scratch,
)
from streamkde.compiled.fields import GROWING_AXES
from streamkde.compiled.maths import fill, rough_log
from streamkde.densities.base import Density, Estimate
from streamkde.densities.plain import PlainEstimate
from streamkde.densities.pool.mixer import LastingMixer
from streamkde.space import Row, Space

SOFT_CLIP = np.float32(4)  # nats, beyond which a view's certainty counts for less and less


class Panel(State):
    """View 0 stands for the class shares. The views that come and go follow the fixed ones."""

    members: Group = part()
    votes: Array = scratch(array(np.float32, CLASSES, VIEWS))
    deficit: Array = scratch(array(np.float32, "fixed", CLASSES))  # behind the view's best class

    def __init__(self, members: Mapping[str, Density]) -> None:
        estimates, self.fixed = {}, 1
        for name, member in members.items():
            estimate = estimates[name] = member.build(is_pooled=True)
            estimate.first_view = self.fixed
            estimate.is_beside_counts = any(other.reads_tokens for other in members.values())
            self.fixed += len(member.views())
        for name, member in members.items():
            if member.reads_tokens:
                estimates[name].first_view = self.fixed
        super().__init__(members=Group(estimates))

    def estimates(self) -> list[Estimate]:
        return [state for state in self.members.parts().values() if isinstance(state, Estimate)]

    @compiled
    def poll(self, row: Row) -> None:
        """Fill `votes`. A fixed view's is its log-posterior, softly clipped."""
        space, fixed = row.space, self.deficit.shape[0]
        if space.features:
            self.members.score(row)
        else:
            fill(flat(row.scores), 0)
        for view in range(1, fixed):
            scores, top = row.scores[view], -np.inf
            for label in range(space.classes):
                top = max(top, scores[label] + space.log_share[label])
            for label in range(space.classes):
                self.deficit[view, label] = min(top - scores[label] - space.log_share[label], 1e30)
        deficit = flat(self.deficit)
        for index in range(deficit.size):
            deficit[index] = SOFT_CLIP * rough_log(np.float32(1) + deficit[index] / SOFT_CLIP)
        for label in range(space.classes):
            self.votes[label, 0] = space.log_share[label]
            for view in range(1, fixed):
                self.votes[label, view] = -self.deficit[view, label]
        self.members.vote(row, self.votes)

    @compiled
    def tune(self, row: Row) -> None:
        if row.space.features:
            self.members.tune(row)
        self.members.tune_tokens(row)

    @compiled
    def learn(self, row: Row) -> None:
        if row.space.features:
            self.members.learn(row)
        self.members.learn_tokens(row)

    def reorder(self, axis: str, order: Array) -> None:
        super().reorder(axis, order)
        self.votes[:] = 0


class Snapshot(State):
    """A copy of the members that learns nothing. It keeps its size until it is taken again."""

    row: Row = part()
    panel: Panel = part()
    mixer: LastingMixer = part()

    # Its own lengths of the growing axes.
    row_room: int = 0
    field_room: int = 0
    feature_room: int = 0
    number_room: int = 0
    level_room: int = 0
    class_room: int = 0
    view_room: int = 0

    def __init__(self, members: Mapping[str, Density]) -> None:
        panel = Panel(members)
        super().__init__(
            row=Row(Space(sample_rows=0), panel.fixed), panel=panel, mixer=LastingMixer()
        )
        self.row.space.sample.omit("raw", "warped", "label", "weight", "serial")
        for _, state in panel.walk():
            state.omit(*state.unused_in_scoring)

    def take(self, space: Space, panel: Panel, mixer: LastingMixer) -> None:
        with self.atomically():
            if any(self.size_of(axis) != panel.size_of(axis) for axis in GROWING_AXES):
                for axis in GROWING_AXES:
                    setattr(self, axis, panel.size_of(axis))
                self.allocate()
            self.panel.copy_from(panel)
            self.mixer.copy_from(mixer)
            self.row.space.copy_from(space)
        self.row.space.names, self.panel.votes[:] = space.names, 0
        for mine, theirs in zip(self.panel.estimates(), panel.estimates(), strict=True):
            if isinstance(mine, PlainEstimate) and isinstance(theirs, PlainEstimate):
                mine.statistics = copy.deepcopy(theirs.statistics)

    def fit(self, sizes: Sizes) -> Sizes:
        """New fields, classes and views are none of its business."""
        return {axis: getattr(self, axis) for axis in GROWING_AXES}

    def reorder(self, axis: str, order: Array) -> None:
        """Its numbering no longer holds, so it is of no use until it is taken again."""
        self.row.space.rows = 0
