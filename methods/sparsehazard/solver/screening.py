"""The product of all of X with every fold's residuals, in single precision. It is most of a wide fit's time."""

import numpy as np
from numpy.typing import NDArray

from sparsehazard.kernels.arrays import Floats, padded
from sparsehazard.kernels.jit import leaf
from sparsehazard.kernels.threads import in_parts

Singles = NDArray[np.float32]


@leaf
def _add_products(columns: Singles, residuals: Singles, out: Singles, start: int, stop: int) -> None:
    """Three times as fast as BLAS, which would first repack X for the sake of these few vectors."""
    for top in range(0, columns.shape[1], 768):  # rows at a time, so that the residuals stay in the first cache
        for j in range(start, stop):
            x = columns[j, top : top + 768]
            for k in range(0, len(residuals), 4):
                r0, r1, r2, r3 = (
                    residuals[k, top:],
                    residuals[k + 1, top:],
                    residuals[k + 2, top:],
                    residuals[k + 3, top:],
                )
                s0 = s1 = s2 = s3 = np.float32(0)
                for i in range(x.size):
                    s0 += x[i] * r0[i]
                    s1 += x[i] * r1[i]
                    s2 += x[i] * r2[i]
                    s3 += x[i] * r3[i]
                out[k, j] += s0
                out[k + 1, j] += s1
                out[k + 2, j] += s2
                out[k + 3, j] += s3


def dense_products(columns: Singles, residuals: Floats) -> Singles:
    """residuals @ columns.T, for `columns` from `padded`."""
    count, n = residuals.shape
    vectors = padded(1 if count == 1 else -(-count // 4) * 4, n, np.float32)
    vectors[:count, :n] = residuals
    if count == 1:
        return vectors @ columns.T
    out = np.zeros((len(vectors), len(columns)), dtype=np.float32)
    in_parts(lambda part: _add_products(columns, vectors, out, part.start, part.stop), len(columns), columns.size)
    return out[:count]
