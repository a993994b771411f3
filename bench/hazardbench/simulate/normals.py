"""Standard normal numbers: those of `Generator.standard_normal`, bit for bit, several times as fast.

They are most of the cost of drawing a replicate. NumPy calls its generator through a pointer and branches on each
number's sign. Here the generator, SFC64, is inlined into the same ziggurat of Marsaglia and Tsang, with NumPy's tables.
"""

import numpy as np
from numba.np.random._constants import fi_double, ki_double, wi_double, ziggurat_nor_inv_r, ziggurat_nor_r
from numpy.typing import NDArray

from hazardbench.records import Floats
from sparsehazard.kernels.jit import as_written

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

_SIGNED_WIDTH = np.r_[wi_double, -wi_double]
"""By a draw's lowest nine bits: eight choose the layer, and the ninth the sign."""
_WORTH_A_KERNEL = 10_000


def standard_normals(rng: np.random.Generator, n: int, p: int) -> Floats:
    """`rng.standard_normal((n, p))`, which leaves `rng` in the same state."""
    state = dict(rng.bit_generator.state)
    if state["bit_generator"] != "SFC64" or n * p < _WORTH_A_KERNEL:
        return rng.standard_normal((n, p))
    normals = np.empty(n * p)
    _fill(state["state"]["state"], normals)
    rng.bit_generator.state = state
    return normals.reshape(n, p)


@as_written
def _next_bits(state: State) -> tuple[np.uint64, State]:
    a, b, c, counter = state
    bits = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return bits, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + bits, counter + np.uint64(1))


@as_written
def _next_uniform(state: State) -> tuple[float, State]:
    bits, state = _next_bits(state)
    return float(bits >> np.uint64(11)) * 2.0**-53, state


@as_written
def _from_tail(state: State) -> tuple[float, State]:
    """A positive number beyond the lowest layer."""
    while True:
        first, state = _next_uniform(state)
        second, state = _next_uniform(state)
        excess = -ziggurat_nor_inv_r * np.log1p(-first)
        if -2 * np.log1p(-second) > excess * excess:
            return ziggurat_nor_r + excess, state


@as_written
def _fill(words: NDArray[np.uint64], normals: Floats) -> None:
    """`words` is the generator's state, and is moved on."""
    state = words[0], words[1], words[2], words[3]
    for i in range(normals.size):
        while True:
            bits, state = _next_bits(state)
            layer, size = bits & np.uint64(255), (bits >> np.uint64(9)) & np.uint64(2**52 - 1)
            x = float(np.int64(size)) * _SIGNED_WIDTH[bits & np.uint64(511)]
            if size < ki_double[layer]:  # 99 draws of 100
                break
            if layer == 0:
                x, state = _from_tail(state)
                x = -x if size & np.uint64(256) else x
                break
            height, state = _next_uniform(state)
            if (fi_double[layer - np.uint64(1)] - fi_double[layer]) * height + fi_double[layer] < np.exp(-0.5 * x * x):
                break
        normals[i] = x
    words[0], words[1], words[2], words[3] = state
