"""Anderson acceleration: the mix of the last sweeps' results whose steps most nearly cancel."""

from typing import NamedTuple

import numpy as np

from sparsehazard.kernels.arrays import Floats
from sparsehazard.kernels.jit import inner

MEMORY = 8


class History(NamedTuple):
    """Rings of the last MEMORY sweeps, and the products of their steps."""

    step: Floats
    result: Floats
    gram: Floats
    system: Floats


@inner
def extrapolate(history: History, count: int, out: Floats) -> None:
    """Mix the results of sweeps 0 to `count`, of which the caller has just stored the last."""
    last, used = count % MEMORY, min(count + 1, MEMORY)
    gram, system = history.gram, history.system
    for a in range(used):
        total = 0.0
        for j in range(history.step.shape[1]):
            total += history.step[a, j] * history.step[last, j]
        gram[a, last] = gram[last, a] = total

    # The weights that sum to one and minimise w' gram w are proportional to the solution of gram w = 1.
    for a in range(used):
        for b in range(used):
            system[a, b] = gram[a, b]
        system[a, a] = gram[a, a] * (1.0 + 1e-10) + 1e-300
        system[a, MEMORY] = 1.0
    for a in range(used):
        for b in range(used):
            if b != a:
                ratio = system[b, a] / system[a, a]
                for c in range(a, used):
                    system[b, c] -= ratio * system[a, c]
                system[b, MEMORY] -= ratio * system[a, MEMORY]
    total = 0.0
    for a in range(used):
        system[a, MEMORY] /= system[a, a]
        total += system[a, MEMORY]

    newest = history.result[last]
    for i in range(out.size):
        out[i] = newest[i]
    for a in range(used):
        weight, result = system[a, MEMORY] / total, history.result[a]
        if a != last and np.isfinite(weight):
            for i in range(out.size):
                out[i] += weight * (result[i] - newest[i])
