"""Sparse estimators for survival data, in scikit-learn's style."""

from sparsehazard.bma import CoxBMA
from sparsehazard.classical import CoxPH
from sparsehazard.concordance import concordance
from sparsehazard.folds import make_folds
from sparsehazard.grouped import GroupCox, SparseGroupCox
from sparsehazard.inputs import InputError
from sparsehazard.lasso import CoxAdaptiveLasso, CoxElasticNet, CoxLasso, CoxMCP, CoxSCAD
from sparsehazard.likelihood import partial_likelihood
from sparsehazard.spike_slab import GroupSpikeSlabCox
from sparsehazard.stability import StabilitySelection
from sparsehazard.univariate import UnivariateCox
from sparsehazard.weibull.classical import WeibullPH
from sparsehazard.weibull.emvs import SurvEMVS

__all__ = [
    "CoxAdaptiveLasso",
    "CoxBMA",
    "CoxElasticNet",
    "CoxLasso",
    "CoxMCP",
    "CoxPH",
    "CoxSCAD",
    "GroupCox",
    "GroupSpikeSlabCox",
    "InputError",
    "SparseGroupCox",
    "StabilitySelection",
    "SurvEMVS",
    "UnivariateCox",
    "WeibullPH",
    "concordance",
    "make_folds",
    "partial_likelihood",
]
