"""Turns dicts, frames and labels into the rows of numbers that compiled code works on."""
