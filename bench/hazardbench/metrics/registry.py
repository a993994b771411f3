"""What a metric declares of itself, so that no other file lists metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from hazardbench.records import Fit, Floats, Replicate, Truth

Measure = Callable[[Replicate, Sequence[Fit]], float | None]
SHARE = (0.0, 1.0)


@dataclass(frozen=True)
class Pooling:
    """A metric of all replicates together: the `value` of the sum of each one's `terms`."""

    terms: Callable[..., Floats | None]
    """Of one replicate's fits, and of a function that gives its truth."""
    value: Callable[[Floats], float]


TruthOf = Callable[[], Truth | None]


@dataclass(frozen=True)
class Metric:
    """`function(replicate, fits)` gives None where it does not apply and NaN where it is undefined."""

    function: Measure | None
    direction: Literal["higher", "lower"] | None = None
    """Which way is better. Without one, a metric is reported and never judged."""
    label: str = ""
    meaning: str = ""
    family: str = "Prediction and other measures"
    """The standard table that shows it, if any."""
    bounds: tuple[float, float] = (-inf, inf)
    """Where a figure's intervals are cut off."""
    needs_curves: bool = False
    needs: Literal["interval", "sets"] | None = None
    """A part that estimators give only on request."""
    narrows_to: Literal["horizon", "column"] | None = None
    """What the number in a name such as `auc[5]` or `bias[5]` is. The function takes it as that argument."""
    needs_true_coef: bool = False
    adds_up: bool = False
    """Whether it is about the sum of its values in single splits. Otherwise it is about their mean."""
    ratio_of: tuple[str, ...] = ()
    """For a metric of summaries alone: the two whose sums over the replicates it divides."""
    pooling: Pooling | None = None
    """For a metric of summaries alone that takes the stored fits."""
    default: bool = True
    headline: int = 0
    """Its place among those that a report shows first, if it has one."""

    @property
    def sign(self) -> int:
        """What turns a difference into a gain."""
        return {"higher": 1, "lower": -1, None: 0}[self.direction]


METRICS: dict[str, Metric] = {}


def metric(direction: Any, label: str, by: Callable[[Any], Measure] | None = None, **declared: Any) -> Any:
    """Make a function a built-in metric of its name, with its docstring as the meaning. `by` makes it a `Measure`."""

    def register(function: Any) -> Any:
        measure = by(function) if by else function
        METRICS[function.__name__] = Metric(measure, direction, label, function.__doc__, **declared)
        return function

    return register
