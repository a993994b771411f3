"""The baseline hazard, which turns risks into survival curves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from sparsehazard.errors import require
from sparsehazard.inputs.checks import check_labels, check_vector
from sparsehazard.kernels.arrays import Floats

if TYPE_CHECKING:  # A stored baseline is read without numba.
    from sparsehazard.likelihood.cox import CoxLikelihood

NO_STRATUM = ""


class Baseline(Protocol):
    """The cumulative hazard of a row whose risk is 0."""

    def log_cumulative(self, times: Floats, stratum: str = NO_STRATUM) -> Floats: ...


@dataclass(frozen=True)
class StepBaseline:
    """Breslow's or Efron's estimate. For each stratum: its event times, and the log cumulative hazard at each."""

    steps: Mapping[str, tuple[Floats, Floats]]

    def log_cumulative(self, times: Floats, stratum: str = NO_STRATUM) -> Floats:
        if stratum not in self.steps:
            require(stratum != NO_STRATUM, "the model is stratified: survival needs each row's stratum")
            require(NO_STRATUM not in self.steps, "the model was fitted without strata")
        require(stratum in self.steps, f"stratum {stratum!r} was not among those fitted: {list(self.steps)[:10]}")
        at, values = self.steps[stratum]
        return np.r_[-np.inf, values][np.searchsorted(at, times, side="right")]


def estimate_baseline(likelihood: "CoxLikelihood", risk: Floats) -> StepBaseline:
    """The baseline of fold 0, given each row's risk in the input's order and without its offset."""
    sets, target, order = likelihood.sets, likelihood.target, likelihood.order
    likelihood.derivatives(risk[order] + likelihood.offset)
    counted = sets.share[0] > 0
    rows = sets.event_row[counted]
    log_hazard = np.log(sets.share[0, counted]) - likelihood.scratch.log_denominator[counted]
    edges = np.searchsorted(rows, sets.bounds)
    steps = {}
    for first_row, start, stop in zip(sets.bounds, edges[:-1], edges[1:], strict=False):
        times = target.time[order[rows[start:stop]]][::-1]
        last = np.diff(times, append=np.inf) > 0
        label = NO_STRATUM if target.strata is None else str(target.strata[order[first_row]])
        steps[label] = times[last], np.logaddexp.accumulate(log_hazard[start:stop][::-1])[last]
    return StepBaseline(steps)


def survival_curves(
    baseline: Baseline, risk: Floats, times: ArrayLike, strata: ArrayLike | None, offset: ArrayLike | None
) -> Floats:
    """The probability of outliving each time, as rows by times."""
    if offset is not None:
        risk = risk + check_vector("offset", offset, risk.size)
    times = check_vector("times", times, low=0)
    labels = check_labels("strata", strata, risk.size)
    names, stratum = np.unique([NO_STRATUM] * risk.size if labels is None else labels, return_inverse=True)
    log_cumulative = np.array([baseline.log_cumulative(times, str(name)) for name in names])
    with np.errstate(over="ignore"):
        return np.exp(-np.exp(log_cumulative[stratum] + risk[:, None]))
