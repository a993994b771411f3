"""Bayesian model averaging for the Cox model."""

from sparsehazard.bma.estimator import CoxBMA

__all__ = ["CoxBMA"]
