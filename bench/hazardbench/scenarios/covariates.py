"""Covariate designs. Each costs time in proportion to the matrix that it returns."""

from functools import lru_cache

import numpy as np
from numba import njit
from scipy.special import ndtri

from hazardbench.records import Floats, Indices
from hazardbench.scenarios.real import real_matrix
from hazardbench.scenarios.streams import Streams
from hazardbench.study import design


def draw_covariates(spec: design.Covariates, n: int, p: int, streams: Streams) -> Floats:
    rng = streams.rng("covariates")
    match spec:
        case design.Independent():
            return rng.standard_normal((n, p))
        case design.Autoregressive():
            return _correlate(rng.standard_normal((n, p)), spec.rho, spec.block or p)
        case design.Grouped(covariance="factor"):
            return _factors(rng, n, p, spec)
        case design.Grouped():
            return _absolute_eigenvalues(rng, n, p, spec)
        case design.Genotypes():
            cuts = ndtri(streams.shared.rng("allele frequencies").uniform(min(spec.maf), max(spec.maf), p))
            first, second = (_correlate(rng.standard_normal((n, p)), spec.rho, spec.block) < cuts for _ in "12")
            return np.add(first, second, dtype=float)
        case design.Plasmode():
            X = real_matrix(spec).X
            return X[rng.permutation(len(X))[:n], :p]


def own_groups(spec: design.Covariates) -> design.Layout:
    """The groups, or else the blocks, that the covariates are correlated in."""
    return spec if isinstance(spec, design.Layout) else design.Layout(size=getattr(spec, "block", None))


@njit(cache=True)
def _correlate(Z: Floats, rho: float, block: int) -> Floats:
    """Turn independent normals into AR(1) blocks, in place."""
    fresh = np.sqrt(1 - rho * rho)
    for row in Z:
        for start in range(0, len(row), block):
            run = row[start : start + block]
            last = run[0]  # Kept in a register: reading it back from the row takes three times as long.
            for j in range(1, len(run)):
                last = run[j] = rho * last + fresh * run[j]
    return Z


def _memberships(spec: design.Grouped, p: int) -> Floats:
    counts = np.zeros(p)
    for start, stop in spec.spans(p):
        counts[start:stop] += 1
    return counts


def _factors(rng: np.random.Generator, n: int, p: int, spec: design.Grouped) -> Floats:
    """One factor a group. A column in k groups loads sqrt(rho / k) on each, which keeps its variance at 1."""
    memberships = _memberships(spec, p)
    X = rng.standard_normal((n, p))
    X *= np.where(memberships, np.sqrt(1 - spec.rho), 1)
    for start, stop in spec.spans(p):
        X[:, start:stop] += rng.standard_normal((n, 1)) * np.sqrt(spec.rho / memberships[start:stop])
    return X


def _absolute_eigenvalues(rng: np.random.Generator, n: int, p: int, spec: design.Grouped) -> Floats:
    """Correlation rho for each pair that shares a group, with the signs of the eigenvalues dropped."""
    edges, mixing = _root(tuple(spec.spans(p)), p, spec.rho)
    Z = rng.standard_normal((n, p))
    shifts = np.add.reduceat(Z, edges[:-1], axis=1) @ mixing
    Z *= np.where(_memberships(spec, p), np.sqrt(1 - spec.rho), 1)
    Z += np.repeat(shifts, np.diff(edges), axis=1)
    return Z


@lru_cache(maxsize=4)
def _root(spans: tuple[tuple[int, int], ...], p: int, rho: float) -> tuple[Indices, Floats]:
    """The root of |(1 - rho) I + rho A|, less sqrt(1 - rho) I, where A marks the pairs that share a group.

    A is constant between the groups' edges, so one row for each such segment is enough and not one a column.
    """
    starts, stops = np.transpose(spans)
    edges = np.unique([0, p, *starts, *stops])
    member = ((starts <= edges[:-1, None]) & (edges[:-1, None] < stops)).astype(float)
    sizes = np.sqrt(np.outer(np.diff(edges), np.diff(edges)))
    values, vectors = np.linalg.eigh((member @ member.T > 0) * sizes)
    gains = np.sqrt(np.abs(1 - rho + rho * values)) - np.sqrt(1 - rho)
    return edges, (vectors * gains) @ vectors.T / sizes
