"""Pieces that several estimators are made of."""
