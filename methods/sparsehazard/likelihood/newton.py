"""Newton's method for a concave log-likelihood of few standardised coefficients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparsehazard.kernels.arrays import Floats, Mask


@dataclass(frozen=True)
class Maximum:
    coef: Floats
    root: Floats
    """The inverse of the information is root @ root.T."""
    identified: Mask
    value: float
    n_iter: int
    last_step: float

    def standard_error(self, residuals: Floats | None = None) -> Floats:
        """From the information, or the sandwich's, given each patient's part of the score as a column.

        NaN for a coefficient that the data do not determine.
        """
        root = self.root if residuals is None else self.root @ (self.root.T @ residuals)
        return np.where(self.identified, np.linalg.norm(root, axis=1), np.nan)


def maximize(
    derivatives: Callable[[Floats], tuple[float, Floats, Floats]],
    coef: Floats,
    events: float,
    tol: float,
    max_iter: int,
) -> Maximum:
    """Climb from `coef` until a step is under `tol`. `derivatives` gives the value, gradient and information.

    The weight of the `events` is the size that the information of a well-determined direction has.
    """
    value, gradient, information = derivatives(coef)
    values, vectors = np.linalg.eigh(information)
    basis = vectors[:, values > 1e-11 * events]  # directions that the data say nothing about are left out
    for n_iter in range(1, max_iter + 1):  # noqa: B007
        values, vectors = np.linalg.eigh(basis.T @ information @ basis)
        root = basis @ vectors / np.sqrt(np.maximum(values, 1e-14 * events))
        step = root @ (root.T @ gradient)
        size, floor = float(np.abs(step).max()), value - 1e-12 * (abs(value) + events)
        while not (trial := derivatives(coef + step))[0] >= floor and step.any():
            step /= 2
        coef, (value, gradient, information) = coef + step, trial
        if size <= tol or values.min() < 1e-9 * events:  # the second: a coefficient is on its way to infinity
            break
    identified = np.sum(basis**2, axis=1) > 1 - 1e-6
    return Maximum(coef, root, identified, value, n_iter, size)
