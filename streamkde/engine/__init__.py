"""A model at work: the compiled loop, batches, decisions, explanations and merging."""
