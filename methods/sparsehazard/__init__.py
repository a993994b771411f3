"""Sparse estimators for survival data."""
