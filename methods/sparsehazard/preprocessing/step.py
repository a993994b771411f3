"""What the steps share: reading a matrix that has missing values, a block of columns at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Matrix, dense_columns

MISSING_GENOTYPE = -127
"""What bed-reader puts in an int8 matrix for a missing call."""


def read_columns(X: Matrix, columns: Indices | slice) -> Floats:
    """A float64 copy of some columns, with NaN where missing."""
    block = dense_columns(X, columns)
    if X.dtype == np.int8:
        block[block == MISSING_GENOTYPE] = np.nan
    return block


def blocks(X: Matrix) -> Iterator[tuple[slice, Floats]]:
    # Blocks stay in the cache where they can. Narrow ones of a tall matrix would fetch each line of it many times.
    width = max(2**18 // X.shape[0], min(2**21 // X.shape[0], 16), 1)
    for start in range(0, X.shape[1], width):
        columns = slice(start, start + width)
        yield columns, read_columns(X, columns)


def by_column(statistic: Callable[[Floats], Any], X: Matrix) -> Any:
    return np.concatenate([statistic(block) for _, block in blocks(X)], axis=-1)


def observed_mean(block: Floats) -> Floats:
    """Each column's mean without its missing values, and 0 if all are missing."""
    total = block.sum(axis=0)
    if not np.isnan(total).any():
        return total / max(len(block), 1)
    observed = ~np.isnan(block)
    return block.sum(axis=0, where=observed) / np.maximum(observed.sum(axis=0), 1)


def fill_with_mean(block: Floats) -> Floats:
    missing = np.isnan(block)
    if missing.any():
        np.copyto(block, observed_mean(block), where=missing)
    return block
