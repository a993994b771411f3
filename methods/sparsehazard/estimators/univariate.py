"""Selection by one Cox model for each column."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import false_discovery_control

from sparsehazard.estimators.refit import RefittedCox
from sparsehazard.inputs.checks import check_choice, check_number
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Mask
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening import TESTS, screen_data


@dataclass(repr=False, eq=False, kw_only=True)
class UnivariateCox(RefittedCox):
    """Tests each column beside the `unpenalized` ones, and selects by Benjamini and Hochberg's rule.

    The hypotheses are marginal: a column that is only correlated with a true effect is a true discovery here.

    It also has the parameters of `RefittedCox`, which gives it `coef_`.

    Parameters
    ----------
    fdr : float
        The false discovery rate to select at.
    test : {"likelihood-ratio", "wald", "score"}
        The test of each column.
    n_candidates : int
        After a screen, the number of penalised columns that it saw. Those that it dropped count as p = 1.

    Attributes
    ----------
    marginal_coef_, p_value_, q_value_ : array
        One entry per column. A constant or unpenalised column is not tested, and has 0, 1 and 1.
    """

    fdr: float = 0.05
    test: str = "likelihood-ratio"
    n_candidates: int | None = None

    def _select(self, data: Data) -> tuple[Mask, bool]:
        check_number("fdr", self.fdr, 0, 1)
        check_choice("test", self.test, TESTS)
        fits = screen_data(CoxLikelihood(data.target, self.ties), data)
        tested = fits.tested
        self.marginal_coef_, self.p_value_, self.q_value_ = fits.coef, fits.p_value(self.test), np.ones(tested.size)
        stands_for = 1 + data.n_screened_out / max(tested.sum(), 1)
        self.q_value_[tested] = np.minimum(false_discovery_control(self.p_value_[tested]) * stands_for, 1)
        return tested & (self.q_value_ <= self.fdr), bool(fits.converged.all())
