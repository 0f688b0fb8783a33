"""The one reader of recorded streams, and the writer of predictions.

source -> cells (one module a format) -> typed columns -> batches
"""

from streamkde.files.batch import Batch
from streamkde.files.cells import Spelling
from streamkde.files.reader import Reader

__all__ = ["Batch", "Reader", "Spelling"]
