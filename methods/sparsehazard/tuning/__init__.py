"""Folds, and the path that they score."""
