"""X as the sampler reads it: standardised, in single precision, one column after another, in sorted row order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sparsehazard.arrays import Floats, Indices, Matrix, dense_columns
from sparsehazard.base import Data
from sparsehazard.jit import leaf
from sparsehazard.likelihood import CoxLikelihood, Positions
from sparsehazard.moments import column_moments

Singles = NDArray[np.float32]


class Columns(NamedTuple):
    """Compressed sparse columns. A dense matrix has no `rows`."""

    values: Singles
    rows: Positions
    starts: Indices


@leaf
def dot(columns: Columns, j: int, vector: Singles) -> float:
    start, stop = columns.starts[j], columns.starts[j + 1]
    values, rows, total = columns.values[start:stop], columns.rows[start:stop], np.float32(0.0)
    if rows.size:
        for i in range(values.size):
            total += values[i] * vector[rows[i]]
    else:
        for i in range(values.size):
            total += values[i] * vector[i]
    return float(total)


@leaf
def add(columns: Columns, j: int, amount: float, vector: Floats) -> None:
    start, stop = columns.starts[j], columns.starts[j + 1]
    values, rows = columns.values[start:stop], columns.rows[start:stop]
    if rows.size:
        for i in range(values.size):
            vector[rows[i]] += amount * values[i]
    else:
        for i in range(values.size):
            vector[i] += amount * values[i]


@dataclass(frozen=True)
class Design:
    """The candidates, which are the penalised columns that vary, then a whitened basis of the unpenalised ones."""

    vectors: Matrix
    """Design columns by rows, dense or CSR. Sparse ones are not centred, which the likelihood does not notice."""
    candidates: Indices
    """The column of X behind each candidate."""
    to_input: sparse.csr_array
    """Coefficients times this are on the columns and the scale of X."""
    mean: Floats
    rough_information: Floats

    @property
    def columns(self) -> Columns:
        if sparse.issparse(self.vectors):
            rows = self.vectors.indices.astype(np.uint32)
            return Columns(self.vectors.data, rows, self.vectors.indptr.astype(np.intp))
        size, n = self.vectors.shape
        return Columns(self.vectors.ravel(), np.empty(0, dtype=np.uint32), np.arange(size + 1) * n)

    def dense(self, chosen: Indices) -> Floats:
        return dense_columns(self.vectors.T, chosen).T


def make_design(data: Data, likelihood: CoxLikelihood) -> Design:
    X, order, weight = data.X, likelihood.order, data.outcome.weight
    # Counting observed with expected events keeps a column's information from vanishing where its score is large.
    observed = weight * data.outcome.event
    events = observed.copy()
    events[order] -= likelihood.derivatives(likelihood.offset)[1] / 2
    moments = column_moments(X, np.array([weight, events]))
    mean, (sd, event_sd) = moments.origin + moments.mean[0], moments.sd
    varying = np.flatnonzero(sd)
    candidates, fixed = np.setdiff1d(varying, data.unpenalized), np.intersect1d(varying, data.unpenalized)

    # Uncorrelated directions mix well one at a time, however collinear the covariates behind them are.
    covariates = (dense_columns(X, fixed) - mean[fixed]) / sd[fixed]
    variance, axes = np.linalg.eigh(covariates.T * (weight / weight.sum()) @ covariates)
    whitening = axes[:, variance > 1e-10] / np.sqrt(variance[variance > 1e-10])
    basis = (covariates[order] @ whitening).T.astype(np.float32)

    scaling = sparse.diags_array(1 / np.where(sd > 0, sd, 1.0), format="csr")
    if sparse.issparse(X):
        scaled = (scaling[candidates] @ X.T).astype(np.float32)
        vectors = sparse.vstack([scaled[:, order], sparse.csr_array(basis)], format="csr")
    else:
        vectors = np.empty((candidates.size + len(basis), order.size), dtype=np.float32)
        vectors[candidates.size :] = basis
        for part in in_blocks(np.arange(candidates.size), order.size):
            j = candidates[part]
            vectors[part] = ((X[:, j] - mean[j]) / sd[j])[order].T
    to_input = sparse.vstack(
        [scaling[candidates], sparse.csr_array(whitening.T) @ scaling[fixed]], format="csr"
    )
    spread = np.r_[event_sd[candidates] / sd[candidates], np.ones(len(basis))]
    return Design(vectors, candidates, to_input, mean, observed.sum() * spread**2)


def in_blocks(items: Indices, length: int, limit: int = 2**15) -> list[Indices]:
    """Split `items`, each of which stands for a vector of `length`, into blocks of about `limit` numbers."""
    step = max(1, limit // length)
    return [items[start : start + step] for start in range(0, items.size, step)]
