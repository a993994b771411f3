"""Covariate designs. Each costs time in proportion to the matrix that it returns."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from scipy.special import ndtri

from hazardbench.cohort import load_matrix
from hazardbench.files import Matrix
from hazardbench.keys import File, Spec
from hazardbench.records import Floats, Indices
from hazardbench.simulate.groups import Layout
from hazardbench.simulate.own import Own
from hazardbench.streams import Streams
from sparsehazard.kernels.jit import as_written

MAX_FACTORISED_GROUPS = 2000


class CovariateDesign(Spec):
    """A subclass is a `kind` of a scenario's `covariates`."""

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        raise NotImplementedError

    def layout(self) -> Layout:
        """The groups, or else the blocks, that the columns are correlated in."""
        return Layout()

    def real_matrix(self) -> Matrix | None:
        """The matrix that rows are drawn from, which then names the columns."""
        return None

    def check(self, p: int) -> None:
        """Raise a ValueError if it cannot make `p` columns."""


class Independent(CovariateDesign):
    """Independent standard normal columns."""

    kind: Literal["independent"]

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        return rng.standard_normal((n, p))


class Autoregressive(CovariateDesign):
    """Independent blocks, with the correlation `rho^|i - j|` between columns i and j of a block."""

    kind: Literal["ar"]
    rho: float = Field(gt=-1, lt=1)
    """The correlation of neighbours."""
    block: PositiveInt | None = None
    """The columns of a block. Without it, all columns are one block."""

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        return _correlate(rng.standard_normal((n, p)), self.rho, self.block or p)

    def layout(self) -> Layout:
        return Layout(size=self.block)


class Exchangeable(CovariateDesign):
    """Compound symmetry."""

    kind: Literal["exchangeable"]
    rho: float = Field(ge=0, lt=1)
    """The correlation between any two columns."""

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        normals = rng.standard_normal((n, p + 1))
        return np.sqrt(1 - self.rho) * normals[:, 1:] + np.sqrt(self.rho) * normals[:, :1]


class Latent(CovariateDesign):
    """A few latent factors underlie all columns. Their loadings are drawn once."""

    kind: Literal["latent"]
    factors: int = Field(ge=1, le=1000)
    """How many there are."""
    share: float = Field(default=0.5, ge=0, lt=1)
    """The share of each column's variance that they explain."""

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        loadings = streams.shared.rng("loadings").standard_normal((p, self.factors))
        loadings *= np.sqrt(self.share) / np.linalg.norm(loadings, axis=1, keepdims=True)
        normals = rng.standard_normal((n, self.factors + p))
        return normals[:, : self.factors] @ loadings.T + np.sqrt(1 - self.share) * normals[:, self.factors :]


class Grouped(CovariateDesign, Layout):
    """Correlation `rho` inside each group. `covariance` settles what that means where groups overlap.

    With "factor", a column in k groups loads sqrt(rho / k) on the factor of each, which keeps its variance at 1.
    The other is correlation rho for each pair that shares a group, with the signs of the eigenvalues dropped.
    """

    kind: Literal["grouped"]
    rho: float = Field(ge=0, lt=1)
    """The correlation inside a group. Columns in no group are independent."""
    covariance: Literal["factor", "absolute-eigenvalues"] = "factor"
    """What that means where groups overlap."""

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if not (self.size or self.ranges):
            raise ValueError("grouped covariates need size or ranges")
        return self

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        spans, memberships = self.spans(p), np.zeros(p)
        for start, stop in spans:
            memberships[start:stop] += 1
        X, own = rng.standard_normal((n, p)), np.where(memberships, np.sqrt(1 - self.rho), 1)
        if self.covariance == "factor":
            X *= own
            for start, stop in spans:
                X[:, start:stop] += rng.standard_normal((n, 1)) * np.sqrt(self.rho / memberships[start:stop])
        else:
            edges, mixing = _root(tuple(spans), p, self.rho)
            shifts = np.add.reduceat(X, edges[:-1], axis=1) @ mixing
            X *= own
            X += np.repeat(shifts, np.diff(edges), axis=1)
        return X

    def layout(self) -> Layout:
        return self

    def check(self, p: int) -> None:
        if self.covariance != "factor" and (count := len(self.spans(p))) > MAX_FACTORISED_GROUPS:
            raise ValueError(
                f"absolute-eigenvalues takes up to {MAX_FACTORISED_GROUPS:,} groups, and there are "
                f'{count:,}; use covariance = "factor"'
            )


class Genotypes(CovariateDesign):
    """Allele counts 0, 1 and 2 from two haplotypes, each an `ar` block of normals cut at the allele's frequency."""

    kind: Literal["genotypes"]
    rho: float = Field(default=0.8, gt=-1, lt=1)
    """The correlation of neighbouring normals."""
    block: PositiveInt = 50
    """The variants of a block."""
    maf: list[Annotated[float, Field(gt=0, le=0.5)]] = Field(default=[0.05, 0.5], min_length=2, max_length=2)
    """The range from which each minor allele's frequency is drawn, once."""

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        cuts = ndtri(streams.shared.rng("allele frequencies").uniform(min(self.maf), max(self.maf), p))
        first, second = (_correlate(rng.standard_normal((n, p)), self.rho, self.block) < cuts for _ in range(2))
        return np.add(first, second, dtype=float)

    def layout(self) -> Layout:
        return Layout(size=self.block)


class Plasmode(CovariateDesign):
    """A plasmode simulation: `n + n_test` different rows of a real matrix."""

    kind: Literal["file"]
    path: File
    """The matrix's file."""
    standardize: bool = True
    """Whether each column is first given mean 0 and variance 1."""
    genes_in_rows: bool | None = None
    """How the file lies, if that is not found."""

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        X = self.real_matrix().X
        return X[rng.permutation(len(X))[:n], :p]

    def real_matrix(self) -> Matrix:
        return _read(self, self.path.exists() and self.path.stat().st_mtime_ns)


class OwnCovariates(Own, CovariateDesign):
    """Your function gets `n` and `p`, and returns the matrix."""

    def draw(self, n: int, p: int, rng: np.random.Generator, streams: Streams) -> Floats:
        return np.ascontiguousarray(self.call((n, p), rng, n=n, p=p))


@lru_cache(maxsize=1)
def _read(design: Plasmode, changed: int) -> Matrix:
    matrix = load_matrix(design.path, genes_in_rows=design.genes_in_rows)
    X = np.array(matrix.X, dtype=float, order="C")
    if design.standardize:  # This defines the population that rows are drawn from, and sees no outcome.
        X -= X.mean(axis=0)
        X /= np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
    return replace(matrix, X=X)


@as_written
def _correlate(Z: Floats, rho: float, block: int) -> Floats:
    """Turn independent normals into AR(1) blocks, in place."""
    fresh = np.sqrt(1 - rho * rho)
    for top in range(0, len(Z), 8):  # Each value waits for the one before it, so several rows go side by side.
        rows = Z[top : top + 8]
        for start in range(0, Z.shape[1], block):
            for j in range(np.uint64(start + 1), np.uint64(min(start + block, Z.shape[1]))):
                for i in range(len(rows)):
                    rows[i, j] = rho * rows[i, j - np.uint64(1)] + fresh * rows[i, j]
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
