"""Performance measures: each turns one row's fits of one replicate into a number."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.metrics import prediction, selection
from hazardbench.metrics.selection import Measure
from hazardbench.records import Fit, Replicate

__all__ = ["DEFAULT", "METRICS", "Metric", "describe", "evaluate", "find_metric"]


@dataclass(frozen=True)
class Metric:
    """`function(replicate, fits)` gives None where it does not apply and NaN where it is undefined."""

    function: Measure | None
    direction: Literal["higher", "lower"] | None = None
    """Which way is better. Without one, a metric is reported and never judged."""
    label: str = ""
    meaning: str = ""

    @property
    def sign(self) -> int:
        """What turns a difference into a gain."""
        return {"higher": 1, "lower": -1, None: 0}[self.direction]


METRICS = {
    "tpr": Metric(selection.tpr, "higher", "TPR", "Share of the true effects that are selected."),
    "fpr": Metric(selection.fpr, "lower", "FPR", "Share of the variables without effect that are selected."),
    "fdr": Metric(selection.fdr, "lower", "FDR", "False share of a replicate's selections, 0 where there are none."),
    "fdr_pooled": Metric(None, "lower", "Pooled FDR", "All replicates' false selections over all selections."),
    "n_selected": Metric(selection.n_selected, None, "Selected", "Number of variables selected."),
    "n_false": Metric(selection.n_false, "lower", "False selections", "Number selected without an effect."),
    "mse": Metric(selection.mse, "lower", "MSE", "Sum of squared errors of the log hazard ratios, over p."),
    "mae": Metric(selection.mae, "lower", "MAE", "Sum of absolute errors of the log hazard ratios, over p."),
    "l1_error": Metric(selection.l1_error, "lower", "L1 error", "Sum of those absolute errors."),
    "c_index": Metric(prediction.c_index, "higher", "C-index", "Harrell's concordance on the test rows."),
    "test_pl": Metric(prediction.test_pl, "higher", "Test PL", "Log partial likelihood of the test rows."),
    "cvpl": Metric(
        prediction.cvpl, "higher", "CVPL", "Log partial likelihood that the test rows add to the training rows."
    ),
    "uno_c": Metric(prediction.uno_c, "higher", "Uno's C", "Concordance weighted for censoring."),
    "ibs": Metric(prediction.ibs, "lower", "IBS", "Integrated Brier score of the test rows' survival curves."),
    "calibration_slope": Metric(
        prediction.calibration_slope, None, "Calibration slope", "Cox coefficient of the test risk; 1 is ideal."
    ),
    "censoring": Metric(prediction.censoring, None, "Censoring", "Share of the rows that are censored."),
    "seconds": Metric(None, "lower", "Seconds", "Time to fit, tuning included."),
}
"""`fdr_pooled` exists only in summaries and `seconds` comes from the runner, so neither has a function."""

_COSTLY = ("uno_c", "ibs", "calibration_slope")
DEFAULT = tuple(name for name, metric in METRICS.items() if metric.function and name not in _COSTLY)


def find_metric(name: str) -> Metric:
    """A built-in by name, or a `Metric` or a plain function by import path, as in "my_metrics:brier"."""
    if name in METRICS:
        return METRICS[name]
    if ":" not in name:
        raise UserError(f"No metric {name!r}. Use module:function or one of {', '.join(METRICS)}.")
    found = plugins.find(name)
    return found if isinstance(found, Metric) else Metric(found)


def describe(name: str, folder: Path) -> Metric:
    """What is known of a name in the results: a built-in, a plug-in from `folder` or a method's extra."""
    found = plugins.load(name, folder) if ":" in name else METRICS.get(name)
    return found if isinstance(found, Metric) else Metric(None)


def evaluate(replicate: Replicate, fits: Sequence[Fit], names: Iterable[str] = DEFAULT) -> dict[str, float]:
    """The named metrics that apply to one row's fits, one a split."""
    wanted = list(names)
    if "fdr_pooled" in wanted:
        wanted += ["n_false", "n_selected"]
    functions = {name: find_metric(name).function for name in wanted}
    values = {name: function(replicate, fits) for name, function in functions.items() if function}
    return {name: float(value) for name, value in values.items() if value is not None}
