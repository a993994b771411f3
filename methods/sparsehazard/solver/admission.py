"""Which coefficients each fold's working set holds, decided from the screened gradients.

A gradient is a product of a column with the residuals, so it moves no further than their length times the distance
that the residuals move. It is screened again only when that could have taken it near its penalty's slope.
"""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.kernels.jit import inner, leaf
from sparsehazard.solver.design import Columns
from sparsehazard.solver.penalties import Form, Weights, tangent
from sparsehazard.solver.state import State
from sparsehazard.solver.whitening import whiten_gradients

_NEAR = 0.95
"""A gradient that could be above this share of its slope is screened, as it may be wanted at the next lambda."""


@inner
def _follow_residuals(weight: Floats, total: float, state: State, fold: int) -> None:
    """Add to the drift the most that the gradient of a standardised column can have moved (Cauchy and Schwarz)."""
    residual, screened, square = state.residual[fold], state.screened[fold], 0.0
    for i in range(residual.size):
        square += (residual[i] - screened[i]) ** 2 / max(weight[i], 1e-300)
        screened[i] = residual[i]
    state.drift[fold] += np.sqrt(square * total)


@leaf
def find_due(
    form: Form,
    lam: float,
    weight: Floats,
    columns: Columns,
    factors: Weights,
    state: State,
    folds: Indices,
    slopes: Weights,
    due: Mask,
    wanted: Mask,
) -> None:
    """Mark the coefficients at zero whose gradients must be screened again in some fold, and their columns."""
    for j in range(due.size):
        due[j] = False
    for fold in folds:
        _follow_residuals(weight[fold], columns.total[fold], state, fold)
        weights = Weights(factors.single[fold], factors.block[fold])
        tangent(form, lam * _NEAR, state.coef[fold], columns.bounds, columns.sizes, weights, slopes)
        drift = state.drift[fold] * columns.widest[fold]
        for g in range(columns.sizes.size):
            block = slice(columns.bounds[g], columns.bounds[g + 1])
            coef, gradient, then = state.coef[fold, block], state.gradient[fold, block], state.screened_at[fold, block]
            slope, marks = slopes.single[block], due[block]
            if columns.whiten_at[g] < 0:
                for j in range(coef.size):
                    marks[j] |= (abs(gradient[j]) + drift - then[j] * columns.widest[fold] >= slope[j]) & (coef[j] == 0)
            elif coef[0] == 0.0 and not marks[0]:
                square = 0.0
                for j in range(coef.size):
                    square += gradient[j] ** 2
                if np.sqrt(square) + (state.drift[fold] - then[0]) * columns.unit >= slopes.block[g]:
                    for j in range(coef.size):
                        marks[j] = True
    for j in range(due.size):
        wanted[columns.column[j]] |= due[j]


@leaf
def store_gradients(
    columns: Columns, state: State, folds: Indices, due: Indices, at: Indices, products: Floats
) -> None:
    """Turn products with the residuals into gradients. Coefficient due[i] has them in products[at[i]], one a fold."""
    for row, fold in enumerate(folds):
        gradient, then, scale = state.gradient[fold], state.screened_at[fold], columns.scale[fold]
        for i in range(due.size):
            j = np.uint64(due[i])
            gradient[j] = products[np.uint64(at[i]), row] * scale[np.uint64(columns.column[j])]
            then[j] = state.drift[fold]
        i = 0
        for g in range(columns.sizes.size):
            first = columns.bounds[g]
            while i < due.size and due[i] < first and columns.whiten_at[g] >= 0:
                i += 1
            if columns.whiten_at[g] >= 0 and i < due.size and due[i] == first:
                if state.coef[fold, first] == 0.0:
                    block = gradient[first : columns.bounds[g + 1]]
                    whiten_gradients(columns.whiten[fold, columns.whiten_at[g] :], block, block)
                else:  # it is in the working set, and will be screened if it leaves
                    then[first] = -np.inf


@inner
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


@inner
def _renew(columns: Columns, state: State, fold: int) -> None:
    """Cut a working set back to what is non-zero now or was a step ago. A whitened block stays whole."""
    coef, refined, earlier, member = state.coef[fold], state.refined[fold], state.earlier[fold], state.member[fold]
    for j in range(coef.size):
        member[j] = (coef[j] != 0.0) | (refined[j] != 0.0) | (earlier[j] != 0.0)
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

    A set whose violation is at least `tol` takes in all that is within `reach` of violating. At a `tol` of 0, that
    is every set, and it is first cut back.
    """
    for row, fold in enumerate(folds):
        weights = Weights(factors.single[fold], factors.block[fold])
        tangent(form, lam, state.coef[fold], columns.bounds, columns.sizes, weights, slopes)
        if tol == 0:
            _renew(columns, state, fold)
        violations[row] = _screen(columns, state, fold, slopes, 1.0, wanted, np.bool_(False)) if tol > 0 else 0.0
        if violations[row] >= tol:
            _screen(columns, state, fold, slopes, reach, wanted, np.bool_(True))
