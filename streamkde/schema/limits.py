"""What a model refuses to grow past. Its largest arrays hold features x classes x 64 numbers."""

MAX_FEATURES = 4096
MAX_CLASSES = 1000
