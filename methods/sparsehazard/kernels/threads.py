"""Large jobs use as many threads as BLAS may: all cores when alone, one in a worker or under threadpoolctl."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from threadpoolctl import ThreadpoolController

_WORTH_A_THREAD = 2_000_000  # numbers read; about half a millisecond


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def in_parts(function: Callable[[slice], object], count: int, cost: int) -> None:
    """Call `function` on slices that cover range(count), side by side if `cost` warrants it.

    Each item must be computed on its own, so that the result is the same for any number of threads.
    """
    parts = min(count, cost // _WORTH_A_THREAD)
    if parts > 1:
        parts = min(parts, min((library.num_threads for library in _blas().lib_controllers), default=1))
    if parts <= 1:
        function(slice(0, count))
        return
    first, *others = (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))
    with ThreadPoolExecutor(parts - 1) as pool:
        results = pool.map(function, others)
        function(first)
        list(results)
