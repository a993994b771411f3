"""The EM of Duan et al. (2018), for every pair (v0, v1) in lockstep. Equation numbers are the paper's."""

import numpy as np
from scipy.special import logit

from sparsehazard.estimators.weibull.descent import Fits, Shortcuts, expect, sweep, sweep_large, update_baseline
from sparsehazard.estimators.weibull.likelihood import WeibullLikelihood
from sparsehazard.estimators.weibull.start import Start
from sparsehazard.estimators.weibull.tiles import Tiles
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix, padded
from sparsehazard.kernels.threads import in_parts

FULL_ITERATIONS = 4
"""The paper's k': partial updates begin once sigma^2 has fallen and the spike has emptied."""
_DEEP = 8
"""A coefficient is deep in the spike if its prior's precision is this many times its information."""
_QUICK_ITERATIONS = 12
"""A fit that needs more is an odd one, and goes on with the plain steps, which always descend."""
_RESTING_ITERATIONS, _RESTING_FREEDOM = (2, 3), 5.0
"""A spike with fewer degrees of freedom has emptied by then, and waits for the large coefficients to settle."""


class EM:
    """Posterior modes, one row or entry a pair. Coefficients are laid out as `start.coef` is."""

    def __init__(
        self, X: Matrix, likelihood: WeibullLikelihood, start: Start, v0: Floats, v1: Floats, tol: float
    ) -> None:
        self.likelihood, self.v0, self.v1 = likelihood, v0[:, None], v1[:, None]
        # Single precision doubles the speed of the full sweeps, and its error is far under the default tolerance.
        self.tol, self.tiles = tol, Tiles(X, likelihood, start, np.float32 if tol >= 1e-4 else np.float64)
        self.penalized, self.n_candidates = slice(start.n_unpenalized, None), start.n_candidates
        self.sigma2, self.theta = np.full(self.v0.shape, start.sigma2), np.full(self.v0.shape, start.theta)
        self.n_iter, self.violation = np.zeros(v0.size, dtype=np.intp), np.full(v0.size, np.inf)
        count, n = v0.size, likelihood.order.size
        self.fits = Fits(
            coef=np.tile(start.coef, (count, 1)),
            precision=np.zeros((count, start.coef.size)),
            shape=np.full(count, likelihood.first_shape),
            eta=padded(count, n),
            expected=padded(3 * count, n).reshape(count, 3, -1),
            levels=np.empty((count, likelihood.rows.events.size)),
            settled=np.zeros((count, n)),
        )
        used = self.tiles.read(np.flatnonzero(start.coef))
        self.fits.eta[:, :n] = likelihood.offset + start.coef[used.position] @ used.values[:, :n]
        self._sweep_large(np.zeros((1, start.coef.size), dtype=bool), np.arange(1), 1e-10)  # the first pair's baseline
        for shared in (self.fits.shape, self.fits.expected, self.fits.levels, self.fits.settled):
            shared[1:] = shared[0]

    def inclusion(self, which: Indices | slice = slice(None)) -> Floats:
        """The E-step (equation 3), for the penalised columns."""
        v0, v1 = self.v0[which, 0], self.v1[which, 0]
        gain = (1 / v0 - 1 / v1) / (2 * self.sigma2[which, 0])
        log_odds = logit(self.theta[which, 0]) + np.log(v0 / v1) / 2
        coef = self.fits.coef[:, self.penalized]
        inclusion = np.empty((v0.size, coef.shape[1]))
        for row, fit in enumerate(np.arange(len(coef))[which]):
            expect(coef[fit], gain[row], log_odds[row], inclusion[row])
        return inclusion

    def run(self, max_iter: int) -> Floats | None:
        """Iterate each pair until it converges. If there is only one, return its iterates as rows."""
        iterates = [self.fits.coef[0].copy()]
        for iteration in range(max_iter):
            running = np.flatnonzero((self.violation > self.tol) | (iteration <= FULL_ITERATIONS))
            if not running.size:
                break
            self._iterate(running, iteration)
            if self.n_iter.size == 1:
                iterates.append(self.fits.coef[0].copy())
        return np.array(iterates) if self.n_iter.size == 1 else None

    def _iterate(self, running: Indices, iteration: int) -> None:
        """One E-step and M-step of the pairs `running`, with the priors' a = b = nu = eta = 1."""
        fits, v0, v1, sigma2 = self.fits, self.v0[running], self.v1[running], self.sigma2[running]
        inclusion = self.inclusion(running)
        precision = (1 / v0 + inclusion * (1 / v1 - 1 / v0)) / sigma2  # equation 4
        fits.precision[running, self.penalized] = precision
        shortcuts, cost = self._shortcuts(iteration), inclusion.size * fits.eta.shape[1]
        in_parts(lambda part: self._sweep_all(running[part], shortcuts), running.size, cost)
        self.violation[running] = [update_baseline(self.likelihood.rows, fits, fit) for fit in running]
        self.violation[shortcuts.resting] = np.inf  # only a sweep of all columns can show convergence
        self.n_iter[running] += 1
        if iteration >= FULL_ITERATIONS:
            large = (fits.coef[running] ** 2 > sigma2 * v0) | (fits.precision[running] == 0)
            self._sweep_large(large, running, self.tol / 100)

        p = self.n_candidates
        squares = sigma2 * np.vecdot(fits.coef[running, self.penalized] ** 2, precision)[:, None]
        # A column that a screen dropped lies in the spike, with the ridge estimate that noise would have.
        width = sigma2 * v0 * self.likelihood.rows.events.sum()
        squares += (p - inclusion.shape[1]) * sigma2 * width / (1 + width) ** 2
        self.sigma2[running] = (squares + 1) / (p + 3)  # equation 8
        self.theta[running] = inclusion.sum(axis=1, keepdims=True) / max(p, 1)  # equation 9

    def _shortcuts(self, iteration: int) -> Shortcuts:
        """They go with single precision. Under a tighter tolerance every step is the paper's."""
        events = float(self.likelihood.rows.events.sum())
        is_quick = self.tiles.dtype is np.float32 and iteration < _QUICK_ITERATIONS
        freedom = (self.sigma2 * self.v0)[:, 0] * events * self.fits.coef.shape[1]
        resting = (freedom < _RESTING_FREEDOM) & (iteration in _RESTING_ITERATIONS)
        return Shortcuts(_DEEP * events if is_quick else np.inf, events, resting)

    def _sweep_all(self, running: Indices, shortcuts: Shortcuts) -> None:
        fits, n = self.fits, self.likelihood.order.size
        move, expected = padded(2 * running.size, n, self.tiles.dtype).reshape(2, running.size, -1)
        expected[:, :n] = fits.expected[running, 0, :n]
        for tile in self.tiles:
            sweep(tile, fits, running, shortcuts, move, expected)
        fits.eta[running, :n] += move[:, :n]

    def _sweep_large(self, large: Mask, running: Indices, tol: float) -> None:
        position = np.flatnonzero(large.any(axis=0))
        tile = self.tiles.read(position)
        sweep_large(self.likelihood.rows, tile, large.take(position, axis=1), self.fits, running, tol)
