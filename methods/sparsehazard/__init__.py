"""Sparse estimators for survival data, in scikit-learn's style."""

from sparsehazard.concordance import concordance
from sparsehazard.folds import make_folds
from sparsehazard.inputs import InputError
from sparsehazard.likelihood import partial_likelihood

__all__ = ["InputError", "concordance", "make_folds", "partial_likelihood"]
