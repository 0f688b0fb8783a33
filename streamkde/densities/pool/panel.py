"""A pool's members and their votes, as they are now and as they were a while ago."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamkde.compiled import (
    CLASSES,
    VIEWS,
    Array,
    Group,
    State,
    array,
    compiled,
    flat,
    part,
    scratch,
)
from streamkde.compiled.fields import GROWING_AXES
from streamkde.compiled.maths import log
from streamkde.densities.base import Density, Estimate
from streamkde.densities.pool.mixer import LastingMixer
from streamkde.space import Row, RowStore, Space

SOFT_CLIP = 4.0  # nats, beyond which a view's certainty counts for less and less


class Panel(State):
    """View 0 stands for the class shares. The views that come and go follow the fixed ones."""

    members: Group = part()
    votes: Array = scratch(array(np.float32, CLASSES, VIEWS))
    deficit: Array = scratch(array(np.float64, "fixed", CLASSES))  # behind the view's best class
    clipped: Array = scratch(array(np.float32, "fixed", CLASSES))

    def __init__(self, members: Mapping[str, Density]) -> None:
        estimates, self.fixed = {}, 1
        for name, member in members.items():
            estimate = estimates[name] = member.build(is_pooled=True)
            estimate.first_view = self.fixed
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
        self.members.score(row)
        space, fixed = row.space, self.deficit.shape[0]
        for view in range(1, fixed):
            scores, top = row.scores[view], -np.inf
            for label in range(space.classes):
                top = max(top, scores[label] + space.log_share[label])
            for label in range(space.classes):
                self.deficit[view, label] = top - scores[label] - space.log_share[label]
        clipped, deficit = flat(self.clipped), flat(self.deficit)
        for index in range(deficit.size):
            clipped[index] = -SOFT_CLIP * log(1 + deficit[index] / SOFT_CLIP)
        for label in range(space.classes):
            self.votes[label, 0] = space.log_share[label]
            for view in range(1, fixed):
                self.votes[label, view] = self.clipped[view, label]
        self.members.vote(row, self.votes)

    def reorder(self, axis: str, order: Array) -> None:
        super().reorder(axis, order)
        self.votes[:] = 0


class Snapshot(State):
    """A copy of the members that learns nothing. It keeps its size until it is taken again."""

    row: Row = part()
    panel: Panel = part()
    mixer: LastingMixer = part()

    # Its own lengths of the growing axes.
    field_room: int = 0
    feature_room: int = 0
    number_room: int = 0
    level_room: int = 0
    class_room: int = 0
    view_room: int = 0

    def __init__(self, members: Mapping[str, Density]) -> None:
        panel = Panel(members)
        for _, state in panel.walk():
            if isinstance(state, RowStore):
                state.omit("raw")  # only learning needs it
        super().__init__(
            row=Row(Space(sample_rows=0), panel.fixed), panel=panel, mixer=LastingMixer()
        )

    def take(self, space: Space, panel: Panel, mixer: LastingMixer) -> None:
        with self.atomically():
            for axis in GROWING_AXES:
                setattr(self, axis, panel.size_of(axis))
            self.allocate()
            self.panel.copy_from(panel)
            self.mixer.copy_from(mixer)
        self.row.space.copy_without_sample(space)
        self.panel.votes[:] = 0

    def allocate(self) -> None:
        sizes = {axis: getattr(self, axis) for axis in GROWING_AXES}
        if sizes != self.panel._sizes:
            for child in self.parts().values():
                child.resize(sizes)

    def resize(self, sizes: Mapping[str, int]) -> None:
        """New fields, classes and views are none of its business."""

    def reorder(self, axis: str, order: Array) -> None:
        """Its numbering no longer holds, so it is of no use until it is taken again."""
        self.row.space.rows = 0
