"""What a model refuses to grow past. Its largest arrays hold features x classes x 64 numbers."""

MAX_FEATURES = 4096  # with a place of their own; `Counts` takes any number of rarer names
MAX_CLASSES = 1000
LONGEST_TEXT = 10_000  # characters of a text that are read
DEEPEST_NESTING = 64
