"""gsslasso Cox: the group spike-and-slab lasso of Tang et al. (2019). Equation numbers are the paper's."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sparsehazard.errors import require
from sparsehazard.estimators.penalized import TunedCox
from sparsehazard.estimators.spike_slab_em import Prior, SpikeSlabEM
from sparsehazard.inputs.checks import check_choice, check_number, check_vector
from sparsehazard.inputs.columns import in_column_order
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats
from sparsehazard.tuning.path import Path

PAPER_GRID = np.arange(1, 10) / 100
_EXTENSION = 1.25  # the ratio of the values that extend the grid
_MOST_EXTENSIONS = 20
_HOPELESS_FALL = 500.0  # with many rows the grid's wide spikes fall this far in CVPL, and are slow


@dataclass(repr=False, eq=False)
class GroupSpikeSlabCox(TunedCox):
    """gsslasso Cox, the group spike-and-slab lasso of Tang et al. (2019).

    It finds the posterior mode of a Cox model whose coefficients are Laplace with scale `s1` (the slab) or `s0` (the
    spike). A coefficient of group g is in the slab with probability theta_g.

    It also has the parameters and attributes of `TunedCox`.

    Parameters
    ----------
    groups : array or mapping
        One label per column, or a mapping from a name to columns, which may overlap. Without groups there is one: the
        plain spike-and-slab lasso.
    s0 : float or array
        The spike's scale, or a grid that CVPL chooses from. The default grid is 0.01 to 0.09, extended downward while
        its edge wins, and upward until CVPL has clearly fallen.
    s1 : float
        The slab's scale.
    init : {"lasso", "zero"} or array
        Where the EM starts, beside theta = 0.5. "lasso" is each fold's own lasso with the spike's penalty, and "zero"
        is the paper's example. An array of log hazard ratios may have seen every row, so it starts the fit on all rows
        only, and the folds start from their lasso.
    theta_prior : pair of float
        The two parameters of theta's beta prior.
    theta_bounds : pair of float
        Theta is kept between these.

    Attributes
    ----------
    s0_, s0_grid_
        The chosen scale of the spike, and those that were tried.
    group_names_, theta_
        Each group's name and its theta.
    inclusion_probability_, prior_scale_ : array
        For each column, the probability of the slab and the scale of its prior (the paper's equations 7 and 8).
    """

    groups: Any = None
    _: KW_ONLY
    s0: Any = None
    s1: float = 1.0
    init: Any = "lasso"
    theta_prior: tuple[float, float] = (1.0, 1.0)
    theta_bounds: tuple[float, float] = (0.01, 0.99)

    def _prior(self) -> Prior:
        check_number("s1", self.s1, 1e-12)
        a, b = check_vector("theta_prior", self.theta_prior, 2, low=1)
        low, high = check_vector("theta_bounds", (0, 1) if self.theta_bounds is None else self.theta_bounds, 2, low=0)
        require(low <= high <= 1, f"theta_bounds must be in order and within (0, 1), not {self.theta_bounds}")
        return Prior(float(self.s1), a, b, low, high)

    def _grid(self) -> Floats:
        grid = PAPER_GRID if self.s0 is None else np.unique(check_vector("s0", self.s0, low=1e-12))
        require(grid[-1] <= self.s1, f"s0 reaches {grid[-1]:g}, above s1 = {self.s1:g}: the spike must be narrower")
        return grid

    def _start(self, data: Data) -> Floats | str:
        if isinstance(self.init, str):
            check_choice("init", self.init, ("lasso", "zero"))
            return self.init
        return check_vector("init", in_column_order("init", self.init, data.names), data.X.shape[1])

    def _fit(self, data: Data) -> None:
        prior, grid, start = self._prior(), self._grid(), self._start(data)
        likelihood, groups = self._likelihood(data), make_layout(data, self.groups)
        design = self._design(data, likelihood, make_layout(data))
        em = SpikeSlabEM(likelihood, design, groups, prior, start, self.tol, self.max_iter)
        path, posteriors = Path(likelihood, data.X.shape[1], self.criterion), {}

        def visit(s0: float) -> None:
            posteriors[s0] = em.run(s0)
            path.record(s0, em.solver, at=int(np.searchsorted(path.values, s0)))

        for s0 in grid:
            visit(float(s0))
            if self.s0 is None and path.has_fallen(em.solver, _HOPELESS_FALL):
                break
        for _ in range(_MOST_EXTENSIONS if self.s0 is None and path.tuned else 0):
            best, cvpl = path.choose(), path.cvpl
            if best == 0 and cvpl[0] > cvpl[1] + 1e-3:  # at a tie the model is empty, and can get no sparser
                visit(path.values[0] / _EXTENSION)
            elif path.values[-1] < self.s1 and not path.has_fallen(em.solver):
                visit(min(path.values[-1] * _EXTENSION, self.s1))
            else:
                break

        self._keep_path(path, design.mean)
        step = path.choose()
        self._set(self._model_at(step, path, data))
        self.s0_, self.s0_grid_ = path.values[step], np.array(path.values)
        self.inclusion_probability_, self.prior_scale_, self.theta_ = posteriors[self.s0_]
        self.group_names_, self.n_iter_ = groups.names, int(em.solver.state.sweeps.sum())
