"""The mode of pl - sum(b_j^2 / variance_j) / 2 and the curvature there, in the smaller of n and p dimensions.

Z holds centred columns as its rows, with the patients in the likelihood's order. Its rows come in blocks, each with
one prior variance. K = Z' diag(variance) Z is then the prior covariance of the risks, and H is their information.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg

from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.likelihood.cox import CoxLikelihood

_MOST_STEPS = 200
_STEPS_A_CURVATURE = 8  # a step costs far less than new curvature, so the old one serves for this many
_CHUNK = 2**21  # numbers in a temporary array
_LARGE = 500  # columns; with fewer, the Gram matrix's products are not most of the work
_SINGLE_ERROR = 1e-6  # of an entry of the Gram matrix, as a share of the largest


class Posterior:
    """After `solve`: `eta` is the log hazard at the mode, `risk` is that less the offset, `gradient` is pl's there."""

    _point: Floats
    """Where the search stands, in the subclass's coordinates."""

    def __init__(self, likelihood: CoxLikelihood, Z: Floats, bounds: Indices, fold: int = 0) -> None:
        self.likelihood, self.Z, self.fold = likelihood, Z, fold
        self.sizes = np.diff(bounds)
        self.blocks = [slice(start, stop) for start, stop in pairwise(bounds)]
        self.eta = self._curved_at = likelihood.offset
        self.converged = False

    def solve(self, variance: Floats, offset: Floats, tol: float) -> None:
        """Find the mode by Newton's method, from the last one, until no risk moves by more than `tol`."""
        self.variance = variance
        self._factor(fresh=False)
        _, gradient, pull = self._derivatives(self.eta, (self.eta - offset)[None])
        point = self._step(np.zeros_like(self._point), gradient + pull[0])
        risk = self._risk(point)
        value, gradient = self._objective(point, risk, offset)
        for count in range(1, _MOST_STEPS):
            step = self._step(point, gradient)
            move = self._risk(step)
            self.converged = bool(np.abs(move).max() <= tol)
            floor = value - 1e-11 * abs(value)
            while not (trial := self._objective(point + step, risk + move, offset))[0] >= floor and _can_shrink(step):
                step, move = step / 2, move / 2
            point, risk, (value, gradient) = point + step, risk + move, trial
            self.eta = offset + risk
            if self.converged:
                break
            if count % _STEPS_A_CURVATURE == 0:
                self._factor(fresh=True)
        self._point, self.risk, self.gradient = point, risk, gradient

    def _derivatives(self, eta: Floats, vectors: Floats | None = None) -> tuple[float, Floats, Floats]:
        return self.likelihood.derivatives(eta, vectors, self.fold)

    def _information(self, vectors: Floats) -> Floats:
        """Each row times H."""
        return self._derivatives(self._curved_at, vectors)[2]

    def _objective(self, point: Floats, risk: Floats, offset: Floats) -> tuple[float, Floats]:
        pl, gradient, _ = self._derivatives(offset + risk)
        return pl - self._penalty(point, risk) / 2, gradient

    def _factor(self, *, fresh: bool) -> None:
        """Prepare `_step` for the present variances. Unless `fresh`, H may be that of an `eta` nearby."""
        raise NotImplementedError

    def _step(self, point: Floats, gradient: Floats) -> Floats:
        raise NotImplementedError

    def _risk(self, point: Floats) -> Floats:
        raise NotImplementedError

    def _penalty(self, point: Floats, risk: Floats) -> float:
        raise NotImplementedError

    def coef(self) -> Floats:
        raise NotImplementedError

    def unexplained(self, vectors: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """V L V' for the rows V, where L = (H^-1 + K)^-1 is the information that is left once Z is integrated out.

        With it comes the function from weights W on those rows to W V L Z'.
        """
        raise NotImplementedError

    def risk_information(self) -> Floats:
        """r' L s for the risks r and s of each two blocks."""
        raise NotImplementedError

    def column_information(self) -> Floats:
        """z' L z for each row z of Z."""
        raise NotImplementedError

    def degrees_of_freedom(self) -> Floats:
        """The effective number of parameters of each block."""
        raise NotImplementedError


class WidePosterior(Posterior):
    """For more columns than patients. The point is a, with risk = K a and b = variance * (Z a)."""

    def __init__(self, likelihood: CoxLikelihood, Z: Floats, bounds: Indices, fold: int = 0) -> None:
        super().__init__(likelihood, Z, bounds, fold)
        n = Z.shape[1]
        self._point = np.zeros(n)
        self._kernels = np.empty((len(self.blocks), n, n))
        for kernel, block in zip(self._kernels, self.blocks, strict=True):
            np.matmul(Z[block].T, Z[block], out=kernel)

    def _factor(self, *, fresh: bool) -> None:
        self._curved_at = self.eta
        self._prior = np.tensordot(self.variance, self._kernels, 1)
        system = self._information(self._prior).T
        system[np.diag_indices_from(system)] += 1
        self._factors = linalg.lu_factor(system, overwrite_a=True, check_finite=False)
        self._left: Floats | None = None

    def _left_over(self) -> Floats:
        """(H^-1 + K)^-1, as (I + H K)^-1 H, since H has no inverse."""
        if self._left is None:
            self._left = self._solved(self._information(np.eye(self.eta.size)).T).T
        return self._left

    def _solved(self, right: Floats) -> Floats:
        return linalg.lu_solve(self._factors, right, overwrite_b=True, check_finite=False)

    def _step(self, point: Floats, gradient: Floats) -> Floats:
        return self._solved(gradient - point)

    def _risk(self, point: Floats) -> Floats:
        return self._prior @ point

    def _penalty(self, point: Floats, risk: Floats) -> float:
        return float(point @ risk)

    def coef(self) -> Floats:
        return np.repeat(self.variance, self.sizes) * (self.Z @ self._point)

    def unexplained(self, vectors: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        left = vectors @ self._left_over()
        return left @ vectors.T, lambda weights: (weights @ left) @ self.Z.T

    def risk_information(self) -> Floats:
        risks = self.variance[:, None] * (self._kernels @ self._point)
        return self.unexplained(risks)[0]

    def column_information(self) -> Floats:
        left = self._left_over().astype(np.float32)  # these only rank columns
        parts = (part.astype(np.float32) for part in np.array_split(self.Z, 1 + self.Z.size // _CHUNK))
        return np.concatenate([np.vecdot(part @ left, part) for part in parts], dtype=np.float64)

    def degrees_of_freedom(self) -> Floats:
        return self.variance * np.tensordot(self._kernels, self._left_over(), 2)


class TallPosterior(Posterior):
    """For more patients than columns. The point is b itself."""

    def __init__(self, likelihood: CoxLikelihood, Z: Floats, bounds: Indices, fold: int = 0) -> None:
        super().__init__(likelihood, Z, bounds, fold)
        self._point = np.zeros(len(Z))
        self._gram = np.zeros((len(Z), len(Z)))
        self._gram_error = np.inf

    def _renew_gram(self, allowed_error: float) -> None:
        """The lower triangle of Z H Z'. A large one is in single precision if it may be, but for the first block."""
        self._curved_at = self.eta
        Z, (p, n), first = self.Z, self.Z.shape, self.sizes[0]
        self._gram_error = 0.0
        if p >= _LARGE:
            expected = self.likelihood.sets.event_weight[self.fold] - self._derivatives(self.eta)[1]
            largest = np.einsum("ij,ij,j->i", Z[first:], Z[first:], expected).max(initial=0)
            error = _SINGLE_ERROR * largest * np.sqrt(p)
            self._gram_error = error if error < allowed_error and 1e-20 < largest < 1e20 else 0.0
        real: Any = np.float32 if self._gram_error else np.float64
        height = max(32, _CHUNK // n, p // 8)
        width = height if self._gram_error else p  # only a part of Z is ever copied
        for start in range(first, p, height):
            stop = min(start + height, p)
            products = self._information(Z[start:stop]).astype(real, copy=False)
            for left in range(first, stop, width):
                columns = slice(left, min(left + width, stop))
                self._gram[start:stop, columns] = products @ Z[columns].astype(real, copy=False).T
        self._gram[:, :first] = Z @ self._information(Z[:first]).T

    def _factor(self, *, fresh: bool) -> None:
        self._precision = 1 / np.repeat(self.variance, self.sizes)
        allowed_error = self._precision[self.sizes[0] :].min(initial=1e300) / 100
        if fresh or self._gram_error > allowed_error or np.std(self.eta - self._curved_at) > 0.15:
            self._renew_gram(allowed_error)
        system = self._gram.copy()
        # Rounding must not make the system indefinite where columns are collinear and the prior is flat.
        system[np.diag_indices_from(system)] += self._precision + 1e-12 * np.abs(np.diag(system))
        self._root = linalg.cholesky(system.T, overwrite_a=True, check_finite=False)

    def _solved(self, right: Floats) -> Floats:
        return linalg.cho_solve((self._root, False), right, check_finite=False)

    def _step(self, point: Floats, gradient: Floats) -> Floats:
        return self._solved(self.Z @ gradient - self._precision * point)

    def _risk(self, point: Floats) -> Floats:
        return point @ self.Z

    def _penalty(self, point: Floats, risk: Floats) -> float:
        return float(self._precision @ point**2)

    def coef(self) -> Floats:
        return self._point.copy()

    def unexplained(self, vectors: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """With G = Z H Z' and P the prior precision, Z L is P (G + P)^-1 Z H. So one pass over Z is enough."""
        products = self._information(vectors)
        with_columns = products @ self.Z.T
        regression = self._solved(with_columns.T)
        pulls = regression.T * self._precision
        return products @ vectors.T - with_columns @ regression, lambda weights: weights @ pulls

    def risk_information(self) -> Floats:
        """Likewise Z L Z' is G (G + P)^-1 P, which needs no pass over Z."""
        coefs = np.zeros((self._point.size, len(self.blocks)))
        for at, block in enumerate(self.blocks):
            coefs[block, at] = self._point[block]
        pulls = linalg.blas.dsymm(1.0, self._gram.T, coefs)
        return pulls.T @ self._solved(self._precision[:, None] * coefs)

    def _learned(self) -> Floats:
        """The share of each coefficient's prior variance that the data remove."""
        inverse_root = linalg.lapack.dtrtri(self._root)[0]
        return np.maximum(1 - self._precision * np.einsum("ij,ij->i", inverse_root, inverse_root), 0)

    def column_information(self) -> Floats:
        return self._precision * self._learned()

    def degrees_of_freedom(self) -> Floats:
        learned = self._learned()
        return np.array([learned[block].sum() for block in self.blocks])


def make_posterior(likelihood: CoxLikelihood, Z: Floats, bounds: Indices, fold: int = 0) -> Posterior:
    """`bounds` says where each block of Z's rows starts, and the last one ends."""
    form = WidePosterior if Z.shape[0] > Z.shape[1] else TallPosterior
    return form(likelihood, Z, bounds, fold)


def _can_shrink(step: Floats) -> bool:
    return 0 < np.abs(step).max(initial=0) < np.inf
