"""How kernels are compiled, and the elementary functions that they can vectorise."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

from sparsehazard.kernels.cache import keep_compiled

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without inlining, a fresh kernel and a cached one would call differently vectorised copies of their callees,
# and the first run of an installation would differ from later ones in its last digits.
_OPTIONS["forceinline"] = True
_FULL_OPTIMISATION = numba.config.OPT  # type: ignore[attr-defined]
_LIGHT_OPTIMISATION = 1  # it compiles sooner than none, which leaves more code to translate


@cache
def _digest(module_name: str) -> str:
    """Hash a module's source with that of every module whose kernels it imports."""
    module = sys.modules[module_name]
    imported = {value.__module__ for value in vars(module).values() if is_jitted(value)} - {module_name}
    text = inspect.getsource(module) + "".join(map(_digest, sorted(imported)))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _optimise_at(level: int, dispatcher: Any) -> None:
    """numba has one level for all functions, so it is set while this one compiles."""
    config: Any = numba.config
    compile_signature = dispatcher.compile

    def at_level(signature: Any) -> Any:
        with global_compiler_lock:
            configured, config.OPT = config.OPT, level
            try:
                return compile_signature(signature)
            finally:
                config.OPT = configured

    dispatcher.compile = at_level


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    if not is_jitted(dispatcher):  # It is not under NUMBA_DISABLE_JIT.
        return dispatcher
    if options.get("no_cpython_wrapper"):
        _optimise_at(_LIGHT_OPTIMISATION, dispatcher)
        return dispatcher
    _optimise_at(_FULL_OPTIMISATION, dispatcher)
    # numba's own key ignores the files of a kernel's callees, and would run stale code after an update.
    source = _digest(function.__module__)
    # The user's cache folder also serves a read-only installation, and all workers.
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("sparsehazard"))  # type: ignore[attr-defined]
    keep_compiled(dispatcher, root / source, source + _digest(__name__))
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that may allocate arrays."""
    return _compile(function, fastmath=_REORDER, _nrt=True)


def leaf(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing. Its array views are free, since no reference is counted."""
    return _compile(function, fastmath=_REORDER, _nrt=False)


def inner(function: Callable[..., Any]) -> Any:
    """As `leaf`, for a function that only kernels call.

    It is fully optimised only where it is inlined, and not once more at every level on the way there.
    """
    return _compile(function, fastmath=_REORDER, _nrt=False, no_cpython_wrapper=True)


def as_written(function: Callable[..., Any]) -> Any:
    """Compile a function that rounds alike on every processor: no operation is reordered or fused."""
    return _compile(function)


def _inner_as_written(function: Callable[..., Any]) -> Any:
    return _compile(function, fastmath=False, _nrt=False, no_cpython_wrapper=True)


def _exact(function: Callable[..., Any]) -> Any:
    """Compile a scalar function with its operations in the order written."""
    return _compile(function, fastmath={"contract"})


class _Notice(event.Listener):
    """Says why the first fit of an installation is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("sparsehazard"):
            self.said = True
            print("sparsehazard: compiling kernels, once for this installation", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


@inner
def copy_into(source: np.ndarray, target: np.ndarray) -> None:
    """target[:source.size] = source, without the temporary that a slice assignment would allocate."""
    for i in range(source.size):
        target[i] = source[i]


@_inner_as_written
def running_sums(values: np.ndarray, out: np.ndarray) -> None:
    """Cumulative sums. Four terms are summed apart from the total, so that few additions wait for one another."""
    total, whole = 0.0, values.size // 4
    for block in range(whole):
        i = np.uint64(4 * block)
        one = values[i]
        two = one + values[i + np.uint64(1)]
        three = two + values[i + np.uint64(2)]
        four = three + values[i + np.uint64(3)]
        out[i] = total + one
        out[i + np.uint64(1)] = total + two
        out[i + np.uint64(2)] = total + three
        out[i + np.uint64(3)] = total = total + four
    for rest in range(4 * whole, values.size):
        out[rest] = total = total + values[rest]


# The C library's exp and log take one number at a time, and would be most of a likelihood's cost.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / np.prod(np.arange(1.0, k + 1)) for k in range(12, -1, -1))
_LOG_SERIES = tuple(2 / k for k in range(21, 0, -2))
_ROOT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))


@_exact
def exp(x: float) -> float:
    """exp(x) to two units in the last place. It is 0 below -708, and stops growing at 709."""
    clipped = min(max(x, -708.0), 709.0)
    power = np.floor(clipped * 1.4426950408889634 + 0.5)
    rest = clipped - power * _LN2_HIGH - power * _LN2_LOW
    series = 0.0
    for term in _EXP_SERIES:
        series = series * rest + term
    return 0.0 if x < -708.0 else series * np.int64((np.int32(power) + 1023) << 52).view(np.float64)


@_exact
def log(x: float) -> float:
    """log(x) to two units in the last place, for a positive, normal x."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for term in _LOG_SERIES:
        series = series * (ratio * ratio) + term
    return power * 0.6931471805599453 + series * ratio
