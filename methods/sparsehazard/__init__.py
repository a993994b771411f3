"""Sparse estimators for survival data, in scikit-learn's style."""

from typing import TYPE_CHECKING

from sparsehazard.lazy import import_on_first_use

if TYPE_CHECKING:
    from sparsehazard.errors import InputError
    from sparsehazard.estimators.auto.estimator import AutoCox
    from sparsehazard.estimators.bma import CoxBMA
    from sparsehazard.estimators.boosting.estimator import CoxBoost
    from sparsehazard.estimators.classical import CoxPH
    from sparsehazard.estimators.grouped import GroupCox, SparseGroupCox
    from sparsehazard.estimators.isis import CoxISIS
    from sparsehazard.estimators.lasso import CoxAdaptiveLasso, CoxElasticNet, CoxLasso, CoxMCP, CoxSCAD
    from sparsehazard.estimators.ridge.estimator import CoxRidge
    from sparsehazard.estimators.spike_slab import GroupSpikeSlabCox
    from sparsehazard.estimators.stability import StabilitySelection
    from sparsehazard.estimators.univariate import UnivariateCox
    from sparsehazard.estimators.weibull.classical import WeibullPH
    from sparsehazard.estimators.weibull.emvs import SurvEMVS
    from sparsehazard.inputs.target import Target, check_target
    from sparsehazard.likelihood.concordance import concordance
    from sparsehazard.likelihood.cox import partial_likelihood
    from sparsehazard.tuning.folds import make_folds
else:
    __getattr__, __dir__ = import_on_first_use(__name__)

__all__ = [
    "AutoCox",
    "CoxAdaptiveLasso",
    "CoxBMA",
    "CoxBoost",
    "CoxElasticNet",
    "CoxISIS",
    "CoxLasso",
    "CoxMCP",
    "CoxPH",
    "CoxRidge",
    "CoxSCAD",
    "GroupCox",
    "GroupSpikeSlabCox",
    "InputError",
    "SparseGroupCox",
    "StabilitySelection",
    "SurvEMVS",
    "Target",
    "UnivariateCox",
    "WeibullPH",
    "check_target",
    "concordance",
    "make_folds",
    "partial_likelihood",
]
