"""One Cox fit for each column, by Newton's method on many columns at once.

A single fit is a chain of running sums, which does not vectorise. Here the columns are the SIMD lanes,
and walk together through the risk sets of `likelihood`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import erfc

from sparsehazard.arrays import Floats, Mask
from sparsehazard.jit import exp, leaf, log
from sparsehazard.likelihood import CoxLikelihood, RiskSets

TESTS = ("wald", "likelihood-ratio", "score")
_MAX_STEPS = 60
_DECREMENT = 1e-9


@dataclass(frozen=True)
class Screening:
    """One entry a column. One that is constant, or that the covariates explain, has coefficient 0 and p 1."""

    coef: Floats
    standard_error: Floats
    likelihood_ratio: Floats
    score: Floats
    converged: Mask

    @property
    def tested(self) -> Mask:
        return np.isfinite(self.standard_error) | (self.coef != 0)

    def statistic(self, test: str) -> Floats:
        """Chi-squared on one degree of freedom."""
        wald = (self.coef / self.standard_error) ** 2
        return dict(zip(TESTS, (wald, self.likelihood_ratio, self.score), strict=True))[test]

    def p_value(self, test: str) -> Floats:
        return erfc(np.sqrt(self.statistic(test) / 2))


@leaf
def _add_row(x: Floats, z: Floats, offset: float, weight: float, coef: Floats, risk: Floats, sums: Floats) -> None:
    """Add weight * exp(eta) * u u' to the lower triangle of each lane's `sums`, where u = (1, z, x)."""
    last, lanes = z.size + 1, x.size  # risk[0] will hold weight * exp(eta), and risk[1] that times x
    for j in range(lanes):
        risk[0, j] = offset + x[j] * coef[z.size, j]
    for a in range(z.size):
        for j in range(lanes):
            risk[0, j] += z[a] * coef[a, j]
    for j in range(lanes):
        risk[0, j] = weight * exp(risk[0, j])
    for j in range(lanes):
        risk[1, j] = risk[0, j] * x[j]
        sums[last, last, j] += risk[1, j] * x[j]
    for a in range(last):
        factor = z[a - 1] if a else 1.0
        for j in range(lanes):
            sums[last, a, j] += factor * risk[1, j]
        for b in range(a + 1):
            product = factor * z[b - 1] if b else factor
            for j in range(lanes):
                sums[a, b, j] += product * risk[0, j]


@leaf
def _add_event(share: float, part: float, sums: Floats, tied: Floats, mean: Floats, out: Floats) -> None:
    """Add the log, mean and covariance of the risk set `sums + part * tied` to `out`."""
    lanes = mean.shape[1]
    for j in range(lanes):
        total = sums[0, 0, j] + part * tied[0, 0, j]
        mean[0, j] = 1.0 / total
        out[0, 0, j] += share * log(total) if 1e-290 < total < 1e290 else np.inf
    for a in range(1, len(mean)):
        for j in range(lanes):
            mean[a, j] = (sums[a, 0, j] + part * tied[a, 0, j]) * mean[0, j]
            out[a, 0, j] += share * mean[a, j]
        for b in range(1, a + 1):
            for j in range(lanes):
                square = (sums[a, b, j] + part * tied[a, b, j]) * mean[0, j]
                out[a, b, j] += share * (square - mean[a, j] * mean[b, j])


@leaf
def _merge(tied: Floats, sums: Floats) -> None:
    for a in range(len(sums)):
        for b in range(a + 1):
            for j in range(sums.shape[2]):
                sums[a, b, j] += tied[a, b, j]
                tied[a, b, j] = 0.0


@leaf
def _walk(sets: RiskSets, offset: Floats, Z: Floats, X: Floats, coef: Floats, work: Floats) -> None:
    """Sum `_add_event` over the events into work[0]. `work` starts as zeros."""
    out, tied, sums, scratch, weight, e = work[0], work[1], work[2], work[3, 0], sets.weight[0], 0
    for s in range(sets.bounds.size - 1):
        row = gone = np.int64(sets.bounds[s])
        sums.fill(0.0)
        while e < sets.event_row.size and sets.event_row[e] < sets.bounds[s + 1]:
            before, through = sets.before[e] - s, sets.through[e] - s
            is_tied = through - before > 1
            for i in range(row, through):
                _add_row(X[i], Z[i], offset[i], weight[i], coef, scratch, tied if is_tied and i >= before else sums)
            row = through
            while sets.waiting.size and gone < sets.waiting[e] - s:
                i = sets.by_entry[gone]
                _add_row(X[i], Z[i], offset[i], -weight[i], coef, scratch, sums)
                gone += 1
            for _ in range(through - before):
                if sets.share[0, e] > 0.0:
                    _add_event(sets.share[0, e], 1.0 - sets.fraction[0, e], sums, tied, scratch, out)
                e += 1
            if is_tied:
                _merge(tied, sums)


def _newton_step(
    likelihood: CoxLikelihood, Z: Floats, X: Floats, coef: Floats, observed: Floats, floor: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each column: pl less a constant, Newton's step, its decrement, and the column's information."""
    m, lanes = coef.shape
    work = np.zeros((4, m + 1, m + 1, lanes))
    offset = likelihood.offset - likelihood.offset.mean()
    _walk(likelihood.sets, offset, Z, X, np.ascontiguousarray(coef), work)
    value = np.sum(coef * observed, axis=0) - work[0, 0, 0]
    sums = np.where(np.isfinite(work[0]).all(axis=(0, 1)), work[0], 0.0)
    gradient, lower = observed - sums[1:, 0], sums[1:, 1:]

    # Gaussian elimination, with the column last. A pivot under its floor is aliased, and takes no step.
    step, pivot = gradient.copy(), np.empty(coef.shape)
    for a in range(m):
        pivot[a] = np.where(lower[a, a] > floor[a], lower[a, a], np.inf)
        lower[a + 1 :, a + 1 :] -= lower[a + 1 :, a, None] * (lower[a + 1 :, a] / pivot[a])
        step[a + 1 :] -= lower[a + 1 :, a] * (step[a] / pivot[a])
    for a in reversed(range(m)):
        step[a] = (step[a] - np.sum(lower[a + 1 :, a] * step[a + 1 :], axis=0)) / pivot[a]
    return value, step, np.sum(gradient * step, axis=0), pivot[-1]


def _fit_block(likelihood: CoxLikelihood, Z: Floats, X: Floats, start: Floats) -> tuple[Floats, Floats]:
    """Fit Z with each column of X, sorted and centred. Returns all coefficients, and the other fields."""
    events, lanes = likelihood.sets.event_weight[0], X.shape[1]
    coef = np.repeat(start, lanes, axis=1)
    observed = np.vstack([np.tile((events @ Z)[:, None], lanes), events @ X])
    squares = np.vstack([np.tile(np.sum(Z**2, axis=0)[:, None], lanes), np.einsum("ij,ij->j", X, X)])
    floor = 1e-13 * events.mean() * squares
    value, step, decrement, information = _newton_step(likelihood, Z, X, coef, observed, floor)
    null, score = value.copy(), decrement.copy()
    for _ in range(_MAX_STEPS):
        at = np.flatnonzero(decrement > _DECREMENT)
        if not at.size:
            break
        trial = coef[:, at] + step[:, at]
        part = X if at.size == lanes else X.take(at, axis=1)
        new = _newton_step(likelihood, Z, part, trial, observed[:, at], floor[:, at])
        better = new[0] >= value[at] - 1e-12 * np.abs(value[at])
        step[:, at] /= 2
        for old, fresh in zip((coef, value, step, decrement, information), (trial, *new), strict=True):
            old[..., at[better]] = fresh[..., better]
    converged = decrement <= _DECREMENT
    error = np.where(np.isfinite(information), information**-0.5, np.inf)
    return coef + step * converged, np.array([error, np.maximum(2 * (value - null), 0), score, converged])


def screen(likelihood: CoxLikelihood, covariates: Floats, read: Callable[[slice], Floats], n_columns: int) -> Screening:
    """Fit each column beside the covariates, which are fitted anew each time. `read` gives some columns."""

    def arranged(values: Floats) -> Floats:
        values = values.take(likelihood.order, axis=0)
        values -= values[0].copy()  # a constant column becomes exact zeros
        values -= values.mean(axis=0)
        return values

    Z, (n, q) = arranged(covariates), covariates.shape
    start = _fit_block(likelihood, Z, np.zeros((n, 1)), np.zeros((q + 1, 1)))[0]
    width = 32 * max(1, min(4096 // n, 64 // (q + 2)))  # a block and its running sums stay in cache
    results = np.empty((5, n_columns))
    for first in range(0, n_columns, width):
        part = slice(first, first + width)
        coef, results[1:, part] = _fit_block(likelihood, Z, arranged(read(part)), start)
        results[0, part] = coef[-1]
    coef, error, ratio, score, converged = results
    return Screening(coef, error, ratio, score, converged > 0)
