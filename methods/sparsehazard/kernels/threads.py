"""Large jobs use as many threads as BLAS may: all cores when alone, one in a worker or under threadpoolctl."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from threadpoolctl import ThreadpoolController

_WORTH_A_THREAD = 2_000_000  # numbers read; about half a millisecond


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _allowed() -> int:
    if blas := _libraries().select(user_api="blas").lib_controllers:
        return min(library.num_threads for library in blas)
    # threadpoolctl cannot see Apple's BLAS. Its limits reach OpenMP too, which scikit-learn loads.
    limits = [library.num_threads for library in _libraries().lib_controllers]
    if (apples := os.environ.get("VECLIB_MAXIMUM_THREADS", "")).isdecimal():
        limits.append(int(apples))
    return min(limits, default=os.cpu_count() or 1)


def in_parts(function: Callable[[slice], object], count: int, cost: int) -> None:
    """Call `function` on slices that cover range(count), side by side if `cost` warrants it.

    Each item must be computed on its own, so that the result is the same for any number of threads.
    """
    parts = min(count, cost // _WORTH_A_THREAD)
    if parts > 1:
        parts = min(parts, _allowed())
    if parts <= 1:
        function(slice(0, count))
        return
    first, *others = (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))
    with ThreadPoolExecutor(parts - 1) as pool:
        results = pool.map(function, others)
        function(first)
        list(results)
