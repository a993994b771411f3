"""Inference where the likelihood overstates the evidence: under sampling weights, or with several rows a patient.

The score's variance is then not the information. It is the sum, over patients, of their squared parts of the score
(Lin and Wei 1989; Binder 1992).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsehazard.inputs.target import Target
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import leaf
from sparsehazard.likelihood.cox import CoxLikelihood, RiskSets, Scratch, gather


def sum_by_patient(target: Target, order: Indices, values: Floats) -> Floats:
    """Sum the last axis of `values`, which holds the rows `order`, within patients."""
    if target.patient is None:
        return values
    whose = np.unique(target.patient[order], return_inverse=True)[1]
    return values @ sparse.csr_array((np.ones(order.size), (np.arange(order.size), whose)))


def with_effective_weights(target: Target) -> Target:
    """Rescale the weights so that the information of a typical column of noise equals its score's variance.

    With martingale residuals m, the first is sum(w m^2), and the second is the sum over patients of sum(w m)^2.
    Likelihood ratios, priors and counts of events then mean what they do without weights, whatever the scale given.
    If the weights are unrelated to the outcome, they come to sum to Kish's effective sample size.
    """
    if not target.needs_robust_errors:
        return target
    target = replace(target, weight=target.weight / target.weight.max())
    likelihood = CoxLikelihood(target)
    weight, weighted = likelihood.sets.weight[0], likelihood.derivatives(likelihood.offset)[1]
    information = np.sum(weighted[weight > 0] ** 2 / weight[weight > 0])
    variance = np.sum(sum_by_patient(target, likelihood.order, weighted) ** 2)
    if variance <= 1e-12 * information:  # no patient differs from the others at risk
        return target
    return replace(target, weight=target.weight * (information / variance))


@leaf
def _sum_risk_sets(sets: RiskSets, work: Scratch, values: Floats, out: Floats) -> None:
    for v in range(len(values)):
        gather(sets, sets.fraction[0], values[v], work, out[v])


def score_residuals(likelihood: CoxLikelihood, eta: Floats, vectors: Floats) -> Floats:
    """Each patient's part of the score of each row of `vectors`, as R's weighted score residuals give it.

    A row's part is its event's distance from the mean of its risk set, less what was expected of that distance.
    """
    sets = likelihood.sets
    weight, rows = sets.weight[0], sets.event_row
    risk = weight * np.exp(np.minimum(eta - eta[weight > 0].max(), 0))
    sums = np.empty((len(vectors) + 1, rows.size))
    _sum_risk_sets(sets, likelihood.scratch, np.ascontiguousarray(np.vstack([risk, risk * vectors])), sums)
    means = sums[1:] / np.maximum(sums[0], 1e-300)

    # Under Efron's rule, tied events share the mean of their risk sets' means.
    _, first, tie = np.unique(sets.before, return_index=True, return_inverse=True)
    share = sets.share[0]
    means = np.add.reduceat(means * share, first, axis=1) / np.maximum(np.add.reduceat(share, first), 1e-300)
    residuals = -likelihood.derivatives(eta, vectors)[2]
    residuals[:, rows] += weight[rows] * (vectors[:, rows] - means[:, tie])
    return sum_by_patient(likelihood.target, likelihood.order, residuals)
