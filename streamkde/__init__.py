"""Classify a stream while learning from it."""
