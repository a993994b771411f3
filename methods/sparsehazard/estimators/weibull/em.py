"""The EM of Duan et al. (2018), for every pair (v0, v1) in lockstep. Equation numbers are the paper's."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from sparsehazard.estimators.weibull.descent import Fits, Tile, sweep, sweep_large, update_baseline
from sparsehazard.estimators.weibull.likelihood import WeibullLikelihood
from sparsehazard.estimators.weibull.start import Start
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix, dense_columns, padded
from sparsehazard.kernels.threads import in_parts

FULL_ITERATIONS = 4
"""The paper's k': partial updates begin once sigma^2 has fallen and the spike has emptied."""


class Tiles:
    """X standardised, in the order of the sweep. It is kept if that takes no more memory than X, else read anew."""

    def __init__(self, X: Matrix, likelihood: WeibullLikelihood, start: Start, dtype: type) -> None:
        self.X, self.likelihood, self.start, self.dtype = X, likelihood, start, dtype
        affordable = X.dtype.itemsize >= np.dtype(dtype).itemsize and not sparse.issparse(X)
        self._kept = list(self._read_all()) if affordable else None

    def __iter__(self) -> Iterator[Tile]:
        return self._read_all() if self._kept is None else iter(self._kept)

    def _read_all(self) -> Iterator[Tile]:
        positions, width = np.arange(self.start.column.size), max(8, 2**16 // self.X.shape[0])
        return (self.read(positions[first : first + width], self.dtype) for first in positions[::width])

    def read(self, position: Indices, dtype: type = np.float64) -> Tile:
        column, order = self.start.column[position], self.likelihood.order
        x = dense_columns(self.X, column).T.take(order, axis=1)
        x -= self.start.mean[column, None]
        x *= self.start.scale[column, None]
        values = padded(position.size, order.size, dtype)
        values[:, : order.size] = x
        return Tile(position, values, x @ self.likelihood.rows.event_weight, 1 / np.abs(x, out=x).max(axis=1))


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
        self._sweep_large(np.zeros(self.fits.coef.shape, dtype=bool), np.arange(count), 1e-10)  # the baseline

    def inclusion(self, which: Indices | slice = slice(None)) -> Floats:
        """The E-step (equation 3), for the penalised columns."""
        v0, v1 = self.v0[which], self.v1[which]
        odds = self.fits.coef[which, self.penalized] ** 2 * ((1 / v0 - 1 / v1) / (2 * self.sigma2[which]))
        return expit(odds + (logit(self.theta[which]) + np.log(v0 / v1) / 2))

    def run(self, max_iter: int) -> Floats | None:
        """Iterate each pair until it converges. If there is only one, return its iterates as rows."""
        iterates = [self.fits.coef[0].copy()]
        for iteration in range(max_iter):
            running = np.flatnonzero((self.violation > self.tol) | (iteration <= FULL_ITERATIONS))
            if not running.size:
                break
            self._iterate(running, self.tol / 100 if iteration >= FULL_ITERATIONS else None)
            if self.n_iter.size == 1:
                iterates.append(self.fits.coef[0].copy())
        return np.array(iterates) if self.n_iter.size == 1 else None

    def _iterate(self, running: Indices, partial_tol: float | None) -> None:
        """One E-step and M-step of the pairs `running`, with the priors' a = b = nu = eta = 1."""
        fits, v0, v1, sigma2 = self.fits, self.v0[running], self.v1[running], self.sigma2[running]
        inclusion = self.inclusion(running)
        inverse = 1 / v0 + inclusion * (1 / v1 - 1 / v0)  # equation 4
        fits.precision[running, self.penalized] = inverse / sigma2
        in_parts(lambda part: self._sweep_all(running[part]), running.size, inclusion.size * fits.eta.shape[1])
        self.violation[running] = [update_baseline(self.likelihood.rows, fits, fit) for fit in running]
        self.n_iter[running] += 1
        if partial_tol is not None:
            large = (fits.coef[running] ** 2 > sigma2 * v0) | (fits.precision[running] == 0)
            self._sweep_large(large, running, partial_tol)

        p = self.n_candidates
        squares = np.sum(fits.coef[running, self.penalized] ** 2 * inverse, axis=1, keepdims=True)
        # A column that a screen dropped lies in the spike, with the ridge estimate that noise would have.
        width = sigma2 * v0 * self.likelihood.rows.events.sum()
        squares += (p - inclusion.shape[1]) * sigma2 * width / (1 + width) ** 2
        self.sigma2[running] = (squares + 1) / (p + 3)  # equation 8
        self.theta[running] = inclusion.sum(axis=1, keepdims=True) / max(p, 1)  # equation 9

    def _sweep_all(self, running: Indices) -> None:
        fits, n = self.fits, self.likelihood.order.size
        move, expected = np.split(padded(2 * running.size, n, self.tiles.dtype), 2)
        expected[:, :n] = fits.expected[running, 0, :n]
        for tile in self.tiles:
            sweep(tile, fits, running, move, expected)
        fits.eta[running, :n] += move[:, :n]

    def _sweep_large(self, large: Mask, running: Indices, tol: float) -> None:
        position = np.flatnonzero(large.any(axis=0))
        tile = self.tiles.read(position)
        sweep_large(self.likelihood.rows, tile, large.take(position, axis=1), self.fits, running, tol)
