"""Bayesian model averaging for the Cox model."""

from sparsehazard.estimators.bma.estimator import CoxBMA

__all__ = ["CoxBMA"]
