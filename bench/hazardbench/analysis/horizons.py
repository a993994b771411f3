"""The times at which survival is judged."""

from collections.abc import Sequence

import numpy as np

from hazardbench.errors import UserError
from hazardbench.metrics import measures
from hazardbench.records import Floats, Masks
from sparsehazard import Target

_YEARS = np.array([0.5, 1, 2, 3, 5, 10, 15, 20])
_FEWEST_AT_RISK = 10


def is_followed(target: Target, times: Floats, at_least: int = 1) -> Masks:
    """Whether there has been an event by each time, and patients are still at risk."""
    counted = target[target.weight > 0]
    first = counted.time[counted.event].min(initial=np.inf)
    return (times >= first) & (measures.number_at_risk(counted, times, "right") >= at_least)


def default_horizons(target: Target) -> Floats:
    """Round times near the quartiles of the events. In what look like days or months, whole years are round."""
    if not (events := target.time[target.event & (target.time > 0)]).size:
        return events
    longest = target.time.max()
    years = _YEARS * (365 if longest > 500 else 12 if longest > 30 else 1)
    quartiles, times = np.quantile(events, [0.25, 0.5, 0.75]), []
    for quartile in quartiles:
        distance = np.abs(np.log(years / quartile))
        times.append(years[distance.argmin()] if distance.min() < np.log(1.5) else float(f"{quartile:.2g}"))
    unique = np.unique(times)
    return unique[is_followed(target, unique, _FEWEST_AT_RISK)]


def choose_horizons(target: Target, named: Sequence[float]) -> Floats:
    """Those `named`, which must lie within the follow-up, or else the defaults."""
    times = np.unique(np.array(named, dtype=float))
    if (outside := times[~is_followed(target, times)]).size:
        raise UserError(
            f"--at {outside[0]:g} cannot be judged: it needs an event before it and a patient at risk after it. "
            f"The cohort's times run from {target.time.min():g} to {target.time.max():g}."
        )
    return times if named else default_horizons(target)
