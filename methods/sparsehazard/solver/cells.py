"""Rows that train the same folds form a cell. A fold's sums are sums over cells, so each row is read only once."""

import numpy as np

from sparsehazard.inputs.moments import Moments, typical_row
from sparsehazard.kernels.arrays import Floats, Indices, Matrix, Singles, padded
from sparsehazard.kernels.jit import leaf

_HEIGHT, _WIDTH = 16, 256
"""A tile is turned over in the first cache, and fills whole cache lines of the copy."""


class Cells:
    """From `weight`, folds by rows, in which a row has either its own weight or none."""

    def __init__(self, weight: Floats) -> None:
        patterns = np.ascontiguousarray(np.packbits(weight > 0, axis=0).T)
        as_numbers = patterns.view(np.uint16 if patterns.shape[1] == 2 else f"V{patterns.shape[1]}")[:, 0]
        _, first, self.of_row = np.unique(as_numbers, return_index=True, return_inverse=True)
        self.row_weight: Floats = weight.max(axis=0)
        self.share: Floats = (weight[:, first] > 0) / weight.sum(axis=1, keepdims=True)
        """Folds by cells: what turns the cells' weighted sums into a fold's means."""


@leaf
def _read_columns(
    X: Floats,
    left: int,
    order: Indices,
    origin: Floats,
    cell: Indices,
    weight: Floats,
    sums: Floats,
    tile: Singles,
    copy: Singles,
) -> None:
    """Copy as many columns from `left` on as `origin` has, and add to each cell's sums and sums of squares."""
    for top in range(0, order.size, _HEIGHT):
        for i in range(_HEIGHT):
            row, turned = min(top + i, order.size - 1), tile[i]
            present = 1.0 if top + i < order.size else 0.0
            x, first, second = X[order[row], left:], sums[0, cell[row]], sums[1, cell[row]]
            for j in range(origin.size):
                value = (x[j] - origin[j]) * present
                turned[j] = value
                first[j] += weight[row] * value
                second[j] += weight[row] * value * value
        for j in range(origin.size):
            column = copy[j, top:]
            for i in range(_HEIGHT):
                column[i] = tile[i, j]


def read_dense(X: Matrix, order: Indices, cells: Cells) -> tuple[Moments, Singles]:
    """Each fold's moments, and X less its origin: in single precision, in `order`, and with a row for each column."""
    (n, p), (n_folds, n_cells) = X.shape, cells.share.shape
    origin, copy, tile = typical_row(X), padded(p, n, np.float32), np.empty((_HEIGHT, _WIDTH + 8), np.float32)
    means = np.empty((2, n_folds, p))
    in_place = X.dtype == np.float64 and X.flags.c_contiguous and X.flags.aligned
    width = _WIDTH if in_place and n_cells <= 1000 else int(np.clip(2**18 // n, 16, _WIDTH))
    for left in range(0, p, width):
        columns = slice(left, min(left + width, p))
        source = (X if in_place else np.ascontiguousarray(X[:, columns], dtype=np.float64)).view(np.ndarray)
        source.flags.writeable = False  # or numba would compile once for each kind
        sums = np.zeros((2, n_cells, columns.stop - left))
        fixed = order, origin[columns], cells.of_row, cells.row_weight
        _read_columns(source, left if in_place else 0, *fixed, sums, tile, copy[columns])
        means[:, :, columns] = cells.share @ sums
    return Moments.from_means(origin, *means), copy
