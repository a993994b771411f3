"""CoxBMA's posterior by two slow methods that share no code with it, written from docs/cox-bma.md.

They leave out the restraint on rate * size^2, which begins at 4: their effects' squares sum to under 1.
Run this file to write tests/reference/bma.json again. It takes about two minutes.
"""

import itertools
import json

import numpy as np
from numba import njit
from scipy.special import comb, logsumexp
from sksurv.util import Surv

from cox_cases import REFERENCE

GROUPS = {"a": [0, 1, 2, 3], "b": [3, 4, 5], "c": [6, 7, 8, 9], "d": [9, 10, 11]}
LOG_RATES = np.linspace(-12, 8, 201)


def autoregressive(n, p, rho, effects):
    """Standardised columns and untied times, latest first. RandomState's streams never change."""
    rng = np.random.RandomState(0)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    time = rng.exponential(size=n) / np.exp(X[:, list(effects)] @ list(effects.values()))
    censoring = rng.exponential(2, size=n)
    y = Surv.from_arrays(time < censoring, np.minimum(time, censoring))
    order = np.argsort(-y["time"])
    return X[order], y[order]


def twelve_columns():
    return autoregressive(200, 12, 0.7, {1: 0.45, 3: 0.25, 8: -0.3})


def two_hundred_columns():
    return autoregressive(300, 200, 0.9, {20: 0.5, 70: -0.4, 76: 0.4, 130: 0.3, 180: -0.25})


def slab(beta, size):
    humps = np.exp(-8 * (beta / size - 1) ** 2) + np.exp(-8 * (beta / size + 1) ** 2)
    return (0.475 * humps / (size / 4) + 0.05 * np.exp(-(beta**2) / 2)) / np.sqrt(2 * np.pi)


def size_range(event):
    return 2.5 / np.sqrt(event.sum()) + np.array([0, 1.5])


def log_prior(models, shares):
    """The log probability of each row of `models`, when column j has the odds rate * shares[j]."""
    rate = np.exp(LOG_RATES)
    free = np.log(rate / (1 + rate) ** 3) - np.log1p(np.outer(rate, shares)).sum(axis=1)
    by_count = logsumexp(np.outer(np.arange(len(shares) + 1), LOG_RATES) + free, axis=1)
    return by_count[models.sum(axis=1)] + models @ np.log(shares)


def log_group_prior(models, groups):
    p, terms = models.shape[1], []
    for m in range(len(groups) + 1):
        for enriched in itertools.combinations(groups.values(), m):
            covered = np.isin(np.arange(p), list(itertools.chain(*enriched)))
            for focus in np.arange(0.01, 1, 0.02):
                shares = (1 - focus) / p + focus * (covered / covered.sum() if m else np.ones(p) / p)
                terms.append(log_prior(models, shares) - np.log((m + 1) * (m + 2) * comb(len(groups), m)))
    return logsumexp(terms, axis=0)


def log_evidence(X, event, n_draws, rng):
    """One model's evidence, by importance sampling from a widened normal around its maximum."""
    beta = np.zeros(X.shape[1])
    for _ in range(6):
        risk = np.exp(X @ beta)
        total = risk.cumsum()
        mean = ((risk[:, None] * X).cumsum(axis=0) / total[:, None])[event]
        information = (X.T * risk * (event / total)[::-1].cumsum()[::-1]) @ X - mean.T @ mean
        beta = beta + np.linalg.solve(information, (X[event] - mean).sum(axis=0))
    root = 1.6 * np.linalg.cholesky(np.linalg.inv(information))
    noise = rng.normal(size=(n_draws, beta.size))
    draws = beta + noise @ root.T
    log_proposal = -(noise**2 + np.log(2 * np.pi)).sum(axis=1) / 2 - np.log(np.diag(root)).sum()
    eta = draws @ X.T
    pl = (eta - np.log(np.exp(eta).cumsum(axis=1)))[:, event].sum(axis=1)
    sizes = np.geomspace(*size_range(event), 61)[1::2]
    prior = np.mean([slab(draws, size).prod(axis=1) for size in sizes], axis=0)
    return logsumexp(pl + np.log(prior) - log_proposal) - np.log(n_draws)


def enumerate_models(X, y):
    rng = np.random.default_rng(0)
    models = np.array(list(itertools.product([False, True], repeat=X.shape[1])))
    plain = log_prior(models, np.full(X.shape[1], 1 / X.shape[1]))
    evidence = np.array([log_evidence(X[:, model], y["event"], 500, rng) for model in models])
    for i in np.argsort(-evidence - plain)[:300]:  # again and more exactly, where the mass is
        evidence[i] = log_evidence(X[:, models[i]], y["event"], 30_000, rng)
    result = {}
    for name, prior in {"plain": plain, "grouped": log_group_prior(models, GROUPS)}.items():
        weight = np.exp(evidence + prior - logsumexp(evidence + prior))
        result[name] = weight @ models
    return result | {"groups": np.array([weight @ models[:, g].any(axis=1) for g in GROUPS.values()])}


fast_slab = njit(slab)


@njit
def log_likelihood(eta, event):
    pl = total = 0.0
    for i in range(eta.size):
        total += np.exp(eta[i])
        if event[i]:
            pl += eta[i] - np.log(total)
    return pl


@njit
def random_walk(columns, event, prior_by_count, sizes, n_steps, rng):
    """Reversible jump with blind proposals: births from the slab, deaths, shifts and jitter."""
    p = len(columns)
    beta, eta, included = np.zeros(p), np.zeros(event.size), np.zeros(p)
    pl, size, active = log_likelihood(eta, event), sizes[0], np.flatnonzero(beta)
    for step in range(n_steps):
        if step >= n_steps // 10 and step % 10 == 0:
            included[active] += 1
        k, move, new = active.size, rng.integers(0, 5), beta.copy()
        j = rng.integers(0, p) if move == 0 or k == 0 else active[rng.integers(0, k)]
        other = j + rng.integers(-6, 7)
        if move == 0 and beta[j] == 0:
            hump = size * (1 + rng.normal() / 4) * np.sign(rng.normal())
            new[j] = rng.normal() if rng.random() < 0.05 else hump
            ratio = prior_by_count[k + 1] - prior_by_count[k] + np.log(p / (k + 1))
        elif move == 1 and k:
            new[j], ratio = 0.0, prior_by_count[k - 1] - prior_by_count[k] + np.log(k / p)
        elif move == 2 and k and 0 <= other < p and beta[other] == 0:
            new[j], new[other], ratio = 0.0, beta[j], 0.0
        elif move == 3 and k:
            new[j] += 0.1 * rng.normal()
            ratio = np.log(fast_slab(new[j], size) / fast_slab(beta[j], size))
        else:
            new_size = size * np.exp(0.2 * rng.normal())
            odds = (fast_slab(beta[active], new_size) / fast_slab(beta[active], size)).prod()
            size = new_size if sizes[0] <= new_size <= sizes[1] and rng.random() < odds else size
            continue
        new_eta = eta.copy()
        for changed in np.flatnonzero(new != beta):
            new_eta += (new[changed] - beta[changed]) * columns[changed]
        new_pl = log_likelihood(new_eta, event)
        if np.log(rng.random()) < new_pl - pl + ratio:
            beta, eta, pl, active = new, new_eta, new_pl, np.flatnonzero(new)
    return included / (0.09 * n_steps)


def long_chains(X, y, n_chains=4, n_steps=10_000_000):
    p, event = X.shape[1], y["event"].copy()
    prior = log_prior(np.tri(p + 1, p, -1, dtype=bool), np.full(p, 1 / p))
    arguments = X.T.copy(), event, prior, size_range(event), n_steps
    chains = np.array([random_walk(*arguments, np.random.default_rng(seed)) for seed in range(n_chains)])
    return {"mean": chains.mean(axis=0), "error": chains.std(axis=0, ddof=1) / np.sqrt(n_chains)}


if __name__ == "__main__":
    parts = {"enumeration": enumerate_models(*twelve_columns()), "chain": long_chains(*two_hundred_columns())}
    text = json.dumps(parts, default=lambda values: values.round(4).tolist())
    (REFERENCE / "bma.json").write_text(text + "\n")
