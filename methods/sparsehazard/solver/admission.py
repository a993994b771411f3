"""Which coefficients each fold's working set holds, decided from the screened gradients."""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.kernels.jit import leaf
from sparsehazard.solver.design import Columns
from sparsehazard.solver.penalties import Form, Weights, tangent
from sparsehazard.solver.state import State
from sparsehazard.solver.sweep import whiten_gradients


@leaf
def store_gradients(columns: Columns, state: State, folds: Indices, products: Floats) -> None:
    """Turn each fold's products of X with its residuals into gradients of the latent coefficients."""
    for row, fold in enumerate(folds):
        gradient, scale, product = state.gradient[fold], columns.scale[fold], products[row]
        for j in range(gradient.size):
            c = np.uint64(columns.column[j])
            gradient[j] = product[c] * scale[c]
        for g in range(columns.sizes.size):
            first = columns.bounds[g]
            if columns.whiten_at[g] >= 0 and state.coef[fold, first] == 0.0:  # the others need no screening
                matrix = columns.whiten[fold, columns.whiten_at[g] :]
                block = gradient[first : columns.bounds[g + 1]]
                whiten_gradients(matrix, block, block)


@leaf
def _screen(
    columns: Columns, state: State, fold: int, slopes: Weights, reach: float, wanted: Mask, grow: bool
) -> float:
    """The largest violation outside the working set, were the slopes `reach` times what they are.

    With `grow`, the violators join the set, and their columns are marked in `wanted` unless they are in the pool.
    """
    worst = 0.0
    for g in range(columns.sizes.size):
        block = slice(columns.bounds[g], columns.bounds[g + 1])
        coef, member, column = state.coef[fold, block], state.member[fold, block], columns.column[block]
        gradient, slope = state.gradient[fold, block], slopes.single[block]
        square = outside = size = 0.0
        for j in range(coef.size):
            excess = max(abs(gradient[j]) - reach * slope[j], 0.0) ** 2
            square += excess
            outside += 0.0 if member[j] else excess
            size += abs(coef[j])
        whole = columns.whiten_at[g] >= 0
        violation = np.sqrt(outside)
        if size == 0.0 and outside > 0.0:
            violation = min(violation, np.sqrt(square) - reach * slopes.block[g])
        if violation <= 0.0:
            continue
        worst = max(worst, violation / np.sqrt(coef.size) if whole else violation)
        for j in range(coef.size if grow else 0):
            if whole or abs(gradient[j]) > reach * slope[j]:
                member[j] = True
                wanted[column[j]] = columns.slot[column[j]] < 0
    return worst


@leaf
def renew(columns: Columns, state: State, folds: Indices) -> None:
    """Cut the working sets back to what is non-zero now or was a step ago. A whitened block stays whole."""
    for fold in folds:
        coef, earlier, member = state.coef[fold], state.earlier[fold], state.member[fold]
        for j in range(coef.size):
            member[j] = (coef[j] != 0.0) | (earlier[j] != 0.0)
        for g in range(columns.sizes.size):
            if columns.whiten_at[g] >= 0:
                block, used = member[columns.bounds[g] : columns.bounds[g + 1]], False
                for j in range(block.size):
                    used |= block[j]
                for j in range(block.size):
                    block[j] = used


@leaf
def admit(
    form: Form,
    lam: float,
    tol: float,
    reach: float,
    columns: Columns,
    factors: Weights,
    state: State,
    folds: Indices,
    slopes: Weights,
    wanted: Mask,
    violations: Floats,
) -> None:
    """Set the folds' violations outside their working sets.

    A set whose violation is at least `tol` takes in all that is within `reach` of violating.
    """
    for row, fold in enumerate(folds):
        weights = Weights(factors.single[fold], factors.block[fold])
        tangent(form, lam, state.coef[fold], columns.bounds, columns.sizes, weights, slopes)
        violations[row] = _screen(columns, state, fold, slopes, 1.0, wanted, np.bool_(False)) if tol > 0 else 0.0
        if violations[row] >= tol:
            _screen(columns, state, fold, slopes, reach, wanted, np.bool_(True))
