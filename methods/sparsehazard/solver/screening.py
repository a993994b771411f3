"""Products of columns of X with a vector for each fold, in single precision. They are most of a large fit's time."""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Singles, padded
from sparsehazard.kernels.jit import inner, leaf
from sparsehazard.kernels.threads import in_parts

_ROWS, _COLUMNS = 512, 32
"""A tile's share of the vectors stays in the first cache while its columns pass."""


@inner
def _add_products(x: Singles, y: Singles, vectors: Singles, top: int, out_x: Singles, out_y: Singles) -> None:
    """Two columns meet four vectors, so that the arithmetic does not wait for its loads."""
    a, b, c, d = vectors[0, top:], vectors[1, top:], vectors[2, top:], vectors[3, top:]
    xa = xb = xc = xd = ya = yb = yc = yd = np.float32(0)
    for i in range(x.size):
        xa += x[i] * a[i]
        xb += x[i] * b[i]
        xc += x[i] * c[i]
        xd += x[i] * d[i]
        ya += y[i] * a[i]
        yb += y[i] * b[i]
        yc += y[i] * c[i]
        yd += y[i] * d[i]
    out_x[0], out_x[1], out_x[2], out_x[3] = out_x[0] + xa, out_x[1] + xb, out_x[2] + xc, out_x[3] + xd
    out_y[0], out_y[1], out_y[2], out_y[3] = out_y[0] + ya, out_y[1] + yb, out_y[2] + yc, out_y[3] + yd


@leaf
def _products(matrix: Singles, columns: Indices, vectors: Singles, out: Singles) -> None:
    """Three times as fast as BLAS, which would first repack X for the sake of these few vectors."""
    for left in range(0, columns.size, _COLUMNS):
        for top in range(0, matrix.shape[1], _ROWS):
            for at in range(left, min(left + _COLUMNS, columns.size), 2):
                x = matrix[columns[at], top : top + _ROWS]
                y = matrix[columns[min(at + 1, columns.size - 1)], top : top + _ROWS]
                for k in range(0, len(vectors), 4):
                    _add_products(x, y, vectors[k:], top, out[at, k:], out[at + 1, k:])


def in_fours(count: int) -> int:
    return -(-count // 4) * 4


def dense_products(matrix: Singles, columns: Indices, vectors: Singles) -> Singles:
    """matrix[columns] @ vectors.T. Both come from `padded`, and the vectors come `in_fours`."""
    pairs = -(-columns.size // 2)
    out = np.zeros((2 * pairs, len(vectors)), dtype=np.float32)

    def multiply(part: slice) -> None:
        both = slice(2 * part.start, 2 * part.stop)
        _products(matrix, columns[both], vectors, out[both])

    in_parts(multiply, pairs, columns.size * matrix.shape[1])
    return out[: columns.size]


@leaf
def _combinations(matrix: Singles, columns: Indices, steps: Singles, out: Singles, start: int, stop: int) -> None:
    for top in range(start * _ROWS, stop * _ROWS, _ROWS):
        for at in range(0, columns.size, 4):
            w, x = matrix[columns[at], top : top + _ROWS], matrix[columns[at + 1], top:]
            y, z = matrix[columns[at + 2], top:], matrix[columns[at + 3], top:]
            for k in range(len(steps)):
                total, step = out[k, top:], steps[k, at:]
                a, b, c, d = step[0], step[1], step[2], step[3]
                for i in range(w.size):
                    total[i] += a * w[i] + b * x[i] + c * y[i] + d * z[i]


def dense_combinations(matrix: Singles, columns: Indices, steps: Floats) -> Singles:
    """steps @ matrix[columns], without a copy of the columns."""
    filled = np.zeros((len(steps), in_fours(columns.size)), dtype=np.float32)
    filled[:, : columns.size] = steps
    columns, out = np.resize(columns, filled.shape[1]), padded(len(steps), matrix.shape[1], np.float32)
    tiles, cost = -(-matrix.shape[1] // _ROWS), columns.size * matrix.shape[1]
    in_parts(lambda part: _combinations(matrix, columns, filled, out, part.start, part.stop), tiles, cost)
    return out
