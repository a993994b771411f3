"""Survival and censoring times. A larger linear predictor always means an earlier event."""

import numpy as np
from numpy.typing import NDArray

from hazardbench.errors import UserError
from hazardbench.records import Floats
from hazardbench.scenarios.streams import Streams
from hazardbench.study.design import Censoring, Times

_PILOT_ROWS = 10_000


def draw_outcome(eta: Floats, times: Times, censoring: Censoring, streams: Streams) -> NDArray[np.void]:
    if np.abs(eta).max() > 300:
        raise UserError("the effects are too large: a linear predictor passes 300 and its times overflow")
    time = _event_times(eta, times, streams.rng("times"))
    limit = _censoring_times(len(eta), censoring, streams.rng("censoring"))
    if censoring.rate == 0:
        limit[:] = np.inf
    elif censoring.rate:
        # A row is censored when scale < T / C, so the scale that reaches a rate is a quantile of that ratio.
        # A pilot sample gives it, since the replicate's own times would make the censoring informative.
        pilot, rng = np.tile(eta, -(-_PILOT_ROWS // len(eta))), streams.rng("pilot")
        ratios = _event_times(pilot, times, rng) / _censoring_times(len(pilot), censoring, rng)
        limit *= np.quantile(ratios, 1 - censoring.rate)
    observed = np.minimum(time, limit)
    return as_outcome(time <= limit, np.ceil(observed / times.round) * times.round if times.round else observed)


def as_outcome(event: NDArray[np.bool_], time: Floats) -> NDArray[np.void]:
    y = np.empty(len(time), dtype=[("event", bool), ("time", float)])
    y["event"], y["time"] = event, time
    return y


def _event_times(eta: Floats, times: Times, rng: np.random.Generator) -> Floats:
    shape = times.shape or 1.0
    match times.kind:
        case "exponential" | "weibull":
            return (rng.standard_exponential(len(eta)) * np.exp(-eta)) ** (1 / shape)
        case "gamma":
            return rng.standard_gamma(shape, len(eta)) * np.exp(-eta)
        case "log-normal":
            return rng.lognormal(-eta, shape)


def _censoring_times(n: int, censoring: Censoring, rng: np.random.Generator) -> Floats:
    """Censoring times before they are scaled to a rate."""
    match censoring.kind:
        case "uniform":
            return 1 - rng.random(n)
        case "exponential":
            return rng.standard_exponential(n)
        case "random-rate":
            return rng.standard_exponential(n) / rng.lognormal(size=n)
        case "fixed":
            return np.ones(n)
        case "none":
            return np.full(n, np.inf)
