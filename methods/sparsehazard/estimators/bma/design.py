"""X as the sampler reads it: standardised, in single precision, column by column, with its rows sorted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsehazard.inputs.moments import column_moments
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices, Matrix, Singles, dense_columns, padded
from sparsehazard.kernels.jit import leaf
from sparsehazard.likelihood.cox import CoxLikelihood, Positions


class Columns(NamedTuple):
    """Compressed sparse columns. A dense matrix has no `rows`, and its columns are padded with zeros."""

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
    """The candidates (the penalised columns that vary), then a whitened basis of the unpenalised columns."""

    vectors: Matrix
    """Design columns by rows, dense or CSR. Sparse ones are not centred, which changes no likelihood."""
    columns: Columns
    """The same numbers, for the kernels."""
    candidates: Indices
    """The column of X behind each candidate."""
    to_input: sparse.csr_array
    """Coefficients times this are on the columns and the scale of X."""
    mean: Floats
    rough_information: Floats
    """A guess at each design column's information that serves for any model."""

    def dense(self, chosen: Indices) -> Floats:
        return dense_columns(self.vectors.T, chosen).T


def make_design(data: Data, likelihood: CoxLikelihood) -> Design:
    X, order, weight = data.X, likelihood.order, data.target.weight
    # A column's expected information can vanish where its score is large. Blended with the events, it cannot.
    observed = weight * data.target.event
    blend = observed.copy()
    blend[order] -= likelihood.derivatives(likelihood.offset)[1] / 2
    moments = column_moments(X, np.array([weight, observed, blend]))
    mean, score = moments.origin + moments.mean[0], moments.mean[1] - moments.mean[2]
    varying = np.flatnonzero(moments.sd[0])
    candidates, fixed = np.setdiff1d(varying, data.unpenalized), np.intersect1d(varying, data.unpenalized)
    # Once columns are turned and ranked by their score, their signs and order in X have no say in the draws.
    scale = np.copysign(np.where(moments.sd[0] > 0, moments.sd[0], 1.0), score)
    ranking = np.argsort(-(score / scale)[candidates], kind="stable")
    ranked = candidates[ranking]

    covariates = (dense_columns(X, fixed) - mean[fixed]) / scale[fixed]
    whitening = _whitening(covariates, weight)
    basis = (covariates[order] @ whitening).T.astype(np.float32)
    scaling = sparse.diags_array(1 / scale, format="csr")
    if sparse.issparse(X):
        vectors = X.T[ranked].astype(np.float32, copy=False)[:, order]
        vectors.data /= np.repeat(scale[ranked].astype(np.float32), np.diff(vectors.indptr))
        vectors = sparse.vstack([vectors, sparse.csr_array(basis)], format="csr")
        columns = Columns(vectors.data, vectors.indices.astype(np.uint32), vectors.indptr.astype(np.intp))
    else:
        values = padded(ranked.size + len(basis), order.size, np.float32)
        columns = Columns(values.ravel(), np.empty(0, dtype=np.uint32), np.arange(len(values) + 1) * values.shape[1])
        vectors = values[:, : order.size]
        vectors[ranked.size :] = basis
        place = np.argsort(ranking)
        for part in in_blocks(np.arange(ranked.size), order.size):
            j = candidates[part]
            vectors[place[part]] = ((X[:, j] - mean[j]) / scale[j])[order].T
    to_input = sparse.vstack([scaling[ranked], sparse.csr_array(whitening.T) @ scaling[fixed]], format="csr")
    spread = np.r_[(moments.sd[2] / scale)[ranked], np.ones(len(basis))]
    return Design(vectors, columns, ranked, to_input, mean, observed.sum() * spread**2)


def _whitening(covariates: Floats, weight: Floats) -> Floats:
    """Uncorrelated directions of variance 1. These mix well, however collinear the covariates are."""
    variance, axes = np.linalg.eigh(covariates.T * (weight / weight.sum()) @ covariates)
    return axes[:, variance > 1e-10] / np.sqrt(variance[variance > 1e-10])


def in_blocks(items: Indices, length: int, limit: int = 2**15) -> list[Indices]:
    """Split `items`, each of which stands for a vector of `length`, into blocks of about `limit` numbers."""
    step = max(1, limit // length)
    return [items[start : start + step] for start in range(0, items.size, step)]
