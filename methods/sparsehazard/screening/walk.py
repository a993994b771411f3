"""One pass through the risk sets of `likelihood`, for many columns at once.

A single fit is a chain of running sums, which does not vectorise. Here the columns are the SIMD lanes.
"""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import exp, leaf, log
from sparsehazard.likelihood.cox import RiskSets

N_CUMULANTS = 6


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
def _add_event(share: float, sums: Floats, mean: Floats, out: Floats) -> None:
    """Add the log, mean and covariance of the risk set `sums` to `out`."""
    lanes = mean.shape[1]
    for j in range(lanes):
        total = sums[0, 0, j]
        mean[0, j] = 1.0 / total
        out[0, 0, j] += share * log(total) if 1e-290 < total < 1e290 else np.inf
    for a in range(1, len(mean)):
        for j in range(lanes):
            mean[a, j] = sums[a, 0, j] * mean[0, j]
            out[a, 0, j] += share * mean[a, j]
        for b in range(1, a + 1):
            for j in range(lanes):
                square = sums[a, b, j] * mean[0, j]
                out[a, b, j] += share * (square - mean[a, j] * mean[b, j])


@leaf
def _add_powers(x: Floats, origin: Floats, weight: float, sums: Floats) -> None:
    """Add weight * (x - origin)^k to sums[k], for k from 0 to 6."""
    for j in range(x.size):
        one = x[j] - origin[j]
        two, three = one * one, weight * one * one * one
        sums[1, j] += weight * one
        sums[2, j] += weight * two
        sums[3, j] += three
        sums[4, j] += three * one
        sums[5, j] += three * two
        sums[6, j] += three * two * one
    sums[0, 0] += weight


@leaf
def _add_cumulants(share: float, sums: Floats, out: Floats) -> None:
    """Add the k-th cumulant of a risk set with the power sums `sums` to out[k]."""
    inverse = 1.0 / sums[0, 0]
    for j in range(sums.shape[1]):
        mean, m2, m3 = sums[1, j] * inverse, sums[2, j] * inverse, sums[3, j] * inverse
        m4, m5, m6 = sums[4, j] * inverse, sums[5, j] * inverse, sums[6, j] * inverse
        k2 = m2 - mean * mean
        k3 = m3 - mean * m2 - 2 * k2 * mean
        k4 = m4 - mean * m3 - 3 * k2 * m2 - 3 * k3 * mean
        k5 = m5 - mean * m4 - 4 * k2 * m3 - 6 * k3 * m2 - 4 * k4 * mean
        out[1, j] += share * mean
        out[2, j] += share * k2
        out[3, j] += share * k3
        out[4, j] += share * k4
        out[5, j] += share * k5
        out[6, j] += share * (m6 - mean * m5 - 5 * k2 * m4 - 10 * k3 * m3 - 10 * k4 * m2 - 5 * k5 * mean)


@leaf
def _add_part(part: float, tied: Floats, sums: Floats) -> None:
    for a in range(sums.shape[0]):
        for b in range(sums.shape[1]):
            for j in range(sums.shape[2]):
                sums[a, b, j] += part * tied[a, b, j]


@leaf
def walk(
    sets: RiskSets, offset: Floats, Z: Floats, X: Floats, rows: Indices, coef: Floats, series: bool, work: Floats
) -> None:
    """Sum `_add_event` at `coef` over the events into work[0]. `work` starts as zeros. Sorted row i is X[rows[i]].

    With `series` it sums `_add_cumulants` at coefficient 0 instead, and `coef` holds each column's origin.
    """
    out, tied, sums, scratch, weight, e = work[0], work[1], work[2], work[3, 0], sets.weight[0], 0
    for s in range(sets.bounds.size - 1):
        row = gone = np.int64(sets.bounds[s])
        sums.fill(0.0)
        while e < sets.event_row.size and sets.event_row[e] < sets.bounds[s + 1]:
            before, through = sets.before[e] - s, sets.through[e] - s
            is_tied = through - before > 1
            while row < through or (sets.waiting.size and gone < sets.waiting[e] - s):
                if row < through:
                    i, sign, target, row = row, 1.0, tied if is_tied and row >= before else sums, row + 1
                else:  # a row that has yet to enter
                    i, sign, target, gone = np.int64(sets.by_entry[gone]), -1.0, sums, gone + 1
                if series:
                    _add_powers(X[rows[i]], coef[0], sign * weight[i] * exp(offset[i]), target[0])
                elif weight[i]:
                    _add_row(X[rows[i]], Z[i], offset[i], sign * weight[i], coef, scratch, target)
            held = 0.0  # the part of the tied rows that `sums` holds, which Efron's rule lowers event by event
            for _ in range(through - before):
                if sets.share[0, e] > 0.0:
                    if is_tied and held != 1.0 - sets.fraction[0, e]:
                        _add_part(1.0 - sets.fraction[0, e] - held, tied, sums)
                        held = 1.0 - sets.fraction[0, e]
                    if series:
                        _add_cumulants(sets.share[0, e], sums[0], out[0])
                    else:
                        _add_event(sets.share[0, e], sums, scratch, out)
                e += 1
            if is_tied:
                _add_part(1.0 - held, tied, sums)
                tied.fill(0.0)
