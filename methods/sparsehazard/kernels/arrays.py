"""Array types, and the layout that the kernels read fastest."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Matrix = Any
"""Rows by columns: a numeric NumPy array of any type and order, or a SciPy CSC array."""


def padded(n_vectors: int, length: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zero vectors that each start on a cache line and fill whole SIMD loops, so may be longer than asked."""
    size = np.dtype(dtype).itemsize
    width = -(-length * size // 256) * 256 // size
    memory = np.zeros(n_vectors * width + 16, dtype)
    start = -memory.ctypes.data % 64 // size
    return memory[start : start + n_vectors * width].reshape(n_vectors, width)


def dense_columns(X: Matrix, columns: Indices | slice) -> Floats:
    """A float64 copy of some columns."""
    if not isinstance(X, np.ndarray):
        return X[:, columns].toarray().astype(np.float64, copy=False)
    if isinstance(columns, slice):
        return X[:, columns].astype(np.float64)
    part = X.take(columns, axis=1) if X.flags.c_contiguous else X[:, columns]  # `take` reads each row only once
    return part.astype(np.float64, copy=False)
