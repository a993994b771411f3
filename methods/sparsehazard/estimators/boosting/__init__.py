"""Likelihood-based boosting."""
