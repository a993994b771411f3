"""A cross-validated path of ridge fits. Coordinate descent is built for sparse models, and would crawl here."""

from collections.abc import Callable

import numpy as np

from sparsehazard.estimators.ridge.estimator import RidgeProblem
from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.tuning.path import Path

_FLAT = 1e6  # the prior variance of an unpenalised column, which is then as free as glmnet's
_STAND_IN_ALPHA = 1e-3  # no lambda empties a ridge model, so glmnet starts where this alpha would
_SMALLEST = 1e-10


def ridge_path(
    likelihood: CoxLikelihood,
    problem_of: Callable[[int], RidgeProblem],
    grid: Callable[[float], Floats],
    tol: float,
    criterion: str,
) -> tuple[Path, Floats]:
    """The path and the columns' means. `grid` gives the lambdas from the largest. One fold is in memory at a time."""
    problem = problem_of(0)
    mean, lambdas = problem.mean, grid(_largest_lambda(problem))
    path = Path(likelihood, mean.size, criterion)
    pooled = [path.pooling.empty() for _ in lambdas] if path.pooling else []
    solved = np.ones(lambdas.size, dtype=bool)
    held_out = np.zeros((lambdas.size, len(likelihood.weight) - 1))
    for fold in range(len(likelihood.weight)):
        problem = problem_of(fold) if fold else problem
        posterior = problem.posterior
        for step, lam in enumerate(lambdas):
            problem.solve(max(lam, _SMALLEST), _FLAT, tol)
            solved[step] &= posterior.converged
            if fold:
                everyone, own = (likelihood.derivatives(posterior.eta, fold=rows)[0] for rows in (0, fold))
                held_out[step, fold - 1] = everyone - own
                if path.pooling:
                    path.pooling.add(pooled[step], fold, posterior.eta)
            else:
                path.coefs.append((np.arange(mean.size), problem.coef()))
                path.violations.append(problem.violation())

    path.values, path.held_out, path.solved = lambdas.tolist(), list(held_out), solved.tolist()
    per_repeat = path.events / path.held_out_events.sum() if path.tuned else np.nan
    path.cvpl = (held_out.sum(axis=1) * per_repeat).tolist()
    if path.pooling:
        path.cvpl = [path.pooling.score(one) for one in pooled]
    return path, mean


def _largest_lambda(problem: RidgeProblem) -> float:
    problem.solve(1e30, _FLAT, tol=1e-6)
    posterior = problem.posterior
    gradient = posterior.Z[posterior.blocks[1]] @ posterior.gradient
    return float(np.abs(gradient).max(initial=_SMALLEST) / problem.total_weight / _STAND_IN_ALPHA)
