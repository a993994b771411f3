"""Performance measures: each turns one row's fits of one replicate into a number."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from hazardbench import plugins
from hazardbench.errors import UserError, unknown

from hazardbench.metrics import selection  # noqa: F401  # isort: skip  # Tables list the metrics in this order.
from hazardbench.metrics import prediction
from hazardbench.metrics.registry import METRICS, Metric
from hazardbench.records import Fit, Replicate

__all__ = ["ACROSS_COHORTS", "DEFAULT", "METRICS", "Metric", "describe", "evaluate", "find_metric", "need_curves"]

DEFAULT = tuple(name for name, metric in METRICS.items() if metric.function and metric.default)
ACROSS_COHORTS = (prediction.c_within.__name__, prediction.c_error.__name__)
"""What a report on several cohorts needs: a concordance, and its error."""


def find_metric(name: str, folder: Path = Path()) -> Metric:
    """A built-in by name, or a `Metric` or a plain function by import path, as in "my_metrics:brier"."""
    if name in METRICS:
        return METRICS[name]
    if ":" not in name:
        raise UserError(f"metrics: {unknown('metric', name, METRICS)}")
    found = plugins.load(name, folder)
    return found if isinstance(found, Metric) else Metric(found)


def describe(name: str, folder: Path) -> Metric:
    """What is known of a name in the results, which may also be a method's extra."""
    return find_metric(name, folder) if ":" in name or name in METRICS else Metric(None)


def need_curves(names: Iterable[str], folder: Path = Path()) -> bool:
    """Survival curves are larger than all else in a fit, so they are kept only on request."""
    return any([find_metric(name, folder).needs_curves for name in names])  # noqa: C419  # Each name is checked.


def evaluate(
    replicate: Replicate, fits: Sequence[Fit], names: Sequence[str] = DEFAULT, folder: Path = Path()
) -> dict[str, float]:
    """The named metrics that apply to one row's fits, one a split, and those that they are summarised from."""
    values, parts = {}, [part for name in names for part in describe(name, folder).ratio_of]
    for name in dict.fromkeys([*names, *parts]):
        if function := find_metric(name, folder).function:
            with nullcontext() if name in METRICS else plugins.scope(name, folder):
                values[name] = function(replicate, fits)
    return {name: float(value) for name, value in values.items() if value is not None}
