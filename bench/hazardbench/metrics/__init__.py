"""Performance measures: each turns one row's fits of one replicate into a number."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from hazardbench import plugins
from hazardbench.errors import UserError, unknown

from hazardbench.metrics import selection, inference  # noqa: F401  # isort: skip  # Tables list them in this order.
from hazardbench.metrics import prediction
from hazardbench.metrics.registry import METRICS, Metric
from hazardbench.records import Fit, Replicate, Wanted

__all__ = ["ACROSS_COHORTS", "DEFAULT", "METRICS", "Metric", "describe", "evaluate", "find_metric"]

DEFAULT = tuple(name for name, metric in METRICS.items() if metric.function and metric.default)
ACROSS_COHORTS = (prediction.c_within.__name__, prediction.c_error.__name__)
"""What a report on several cohorts needs: a concordance, and its error."""

_NARROWED = re.compile(r"(\w+)\[(\d+(?:\.\d+)?(?:e[+-]\d+)?)\]")


def is_users(name: str) -> bool:
    return ":" in name


def find_metric(name: str, folder: Path = Path()) -> Metric:
    """A built-in by name, or a `Metric` or a plain function by import path, as in "my_metrics:brier"."""
    if is_users(name):
        found = plugins.load(name, folder)
        return found if isinstance(found, Metric) else Metric(found)
    if not (metric := _built_in(name)):
        raise UserError(f"metrics: {unknown('metric', name, METRICS)}")
    return metric


def _built_in(name: str) -> Metric | None:
    if not (parts := _NARROWED.fullmatch(name)):
        return METRICS.get(name)
    whole, number = METRICS.get(parts[1]), float(parts[2])
    if not (whole and whole.narrows_to and number > 0) or (whole.narrows_to == "column" and number % 1):
        return None
    is_horizon, only = whole.narrows_to == "horizon", {whole.narrows_to: number}
    return replace(
        whole,
        function=whole.function and partial(whole.function, **only),
        pooling=whole.pooling and replace(whole.pooling, terms=partial(whole.pooling.terms, **only)),
        label=f"{whole.label} at {parts[2]}" if is_horizon else f"{whole.label} of x{parts[2]}",
        meaning=f"The same at the time {parts[2]}." if is_horizon else f"{whole.label} of column {parts[2]} alone.",
    )


def describe(name: str, folder: Path) -> Metric:
    """What is known of a name in the results, which may also be a method's extra."""
    return find_metric(name, folder) if is_users(name) else _built_in(name) or Metric(None)


def at_each(horizons: Sequence[float], names: Sequence[str]) -> tuple[str, ...]:
    """With several horizons, `auc` is their mean, and brings `auc[1]`, `auc[5]` and so on with it."""
    timed = [name for name in names if name in METRICS and METRICS[name].narrows_to == "horizon" and len(horizons) > 1]
    return tuple(dict.fromkeys([*names, *(f"{name}[{time:.15g}]" for name in timed for time in horizons)]))


def wanted_by(names: Sequence[str], horizons: Sequence[float], folder: Path = Path()) -> Wanted:
    """What the fits must hold for these metrics, each of which is checked."""
    parts: set[str] = set()
    times = set()
    for name in names:
        metric = find_metric(name, folder)
        parts |= {part for part in (metric.needs, metric.needs_curves and "curves") if part}
        if metric.narrows_to == "horizon":
            own = [float(number[2])] if (number := _NARROWED.fullmatch(name)) else horizons
            if not own:
                raise UserError(f"metrics: {name} needs times, as in horizons = [1, 5]")
            times |= set(own if metric.needs_curves else ())
    return Wanted(frozenset(parts), tuple(sorted(times)))


def evaluate(
    replicate: Replicate, fits: Sequence[Fit], names: Sequence[str] = DEFAULT, folder: Path = Path()
) -> dict[str, float]:
    """The named metrics that apply to one row's fits, one a split, and those that they are summarised from."""
    values, parts = {}, [part for name in names for part in describe(name, folder).ratio_of]
    for name in dict.fromkeys([*names, *parts]):
        if function := find_metric(name, folder).function:
            with plugins.scope(name, folder) if is_users(name) else nullcontext():
                values[name] = function(replicate, fits)
    return {name: float(value) for name, value in values.items() if value is not None}
