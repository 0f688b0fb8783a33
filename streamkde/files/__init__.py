"""The one reader of recorded streams, and the writer of predictions.

source -> cells or records (formats/) -> plain values -> rows

Files are only decoded here. What a value means is for the model's schema to say.
"""

from streamkde.files.cells import Spelling
from streamkde.files.predictions import Predictions
from streamkde.files.reader import Reader
from streamkde.files.rows import Rows

__all__ = ["Predictions", "Reader", "Rows", "Spelling"]
