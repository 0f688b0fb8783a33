"""What every estimator shares: the counts, the scaling, and the current row."""

from streamkde.space.row import Row
from streamkde.space.space import Space
from streamkde.space.store import RowStore

__all__ = ["Row", "RowStore", "Space"]
