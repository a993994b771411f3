"""The one Weibull likelihood, with weights, strata and entry times.

A row's cumulative hazard is exp(level + eta) * time^shape. Each stratum has its own level, and all share the
shape. The levels have a closed form, at which each stratum expects as many events as it has, and are always
maximised out. What is left is concave in (eta, shape) and does not depend on the unit of time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsehazard.errors import require
from sparsehazard.inputs.target import Target
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import exp, leaf
from sparsehazard.likelihood.baseline import NO_STRATUM, StepBaseline
from sparsehazard.likelihood.robust import sum_by_patient


class FollowUp(NamedTuple):
    """The outcome of the rows that bear on the fit, sorted by stratum."""

    bounds: Indices
    """Where each stratum starts, and the last one ends."""
    events: Floats
    """The weight of each stratum's events."""
    weight: Floats
    event_weight: Floats
    log_time: Floats
    """Centred on the events, which keeps the digits of the derivatives in the shape."""
    log_span: Floats
    """log(time / entry), and 0 for a row that is at risk from the start. Empty without entry times."""


@leaf
def evaluate(rows: FollowUp, eta: Floats, shape: float, expected: Floats, levels: Floats) -> float:
    """Return the log-likelihood less sum(event_weight * log(time)), and set the levels.

    `expected` is set to three vectors: each row's expected events, and their first and second derivatives in
    the shape with the levels held. The gradient in eta is event_weight - expected[0].
    """
    total, value, first, second = 0.0, expected[0], expected[1], expected[2]
    for s in range(rows.events.size):
        start, stop, events = np.uint64(rows.bounds[s]), np.uint64(rows.bounds[s + 1]), rows.events[s]
        shift, mass = -np.inf, 0.0
        for i in range(start, stop):
            value[i] = eta[i] + shape * rows.log_time[i]
            total += rows.event_weight[i] * value[i]
            shift = value[i] if value[i] > shift else shift
        for i in range(start, stop):
            value[i] = rows.weight[i] * exp(value[i] - shift)
            first[i] = value[i] * rows.log_time[i]
            second[i] = first[i] * rows.log_time[i]
        for i in range(start, stop if rows.log_span.size else start):
            span = rows.log_span[i]
            at_entry = value[i] * exp(-shape * span) if span > 0.0 else 0.0
            value[i] -= at_entry
            first[i] -= at_entry * (rows.log_time[i] - span)
            second[i] -= at_entry * (rows.log_time[i] - span) ** 2
        for i in range(start, stop):
            mass += value[i]
        for i in range(start, stop):
            value[i] *= events / mass
            first[i] *= events / mass
            second[i] *= events / mass
        levels[s] = np.log(events / mass) - shift
        total += events * (levels[s] + np.log(shape) - 1.0)
    return total


@leaf
def shape_derivatives(rows: FollowUp, shape: float, expected: Floats) -> tuple[float, float]:
    """The gradient and the information in the shape, after `evaluate`."""
    gradient = information = 0.0
    for s, events in enumerate(rows.events):
        first = second = 0.0
        for i in range(np.uint64(rows.bounds[s]), np.uint64(rows.bounds[s + 1])):
            first += expected[1, i]
            second += expected[2, i]
        gradient += events / shape - first  # the events' own log times sum to zero
        information += events / shape**2 + second - first**2 / events
    return gradient, information


@dataclass(frozen=True)
class WeibullBaseline:
    """The cumulative hazard exp(level) * time^shape, with a level for each stratum."""

    shape: float
    levels: Mapping[str, float]

    def log_cumulative(self, times: Floats, stratum: str = NO_STRATUM) -> Floats:
        level = StepBaseline({label: (np.zeros(1), np.array([x])) for label, x in self.levels.items()})
        with np.errstate(divide="ignore"):
            return level.log_cumulative(times, stratum) + self.shape * np.log(times)


class WeibullLikelihood:
    """The likelihood of one outcome. Its methods take the rows `order`: those that bear on the fit."""

    def __init__(self, target: Target) -> None:
        self.target = target
        time, weight = target.time, target.weight
        zero = (time == 0) & target.event & (weight > 0)
        require(
            not zero.any(),
            f"time is 0 in row {zero.argmax()} (from 0), where a Weibull density is 0 or infinite: "
            "set that row aside, or use a Cox model",
        )
        labels = np.full(time.size, NO_STRATUM) if target.strata is None else target.strata
        self._labels, stratum = np.unique(labels, return_inverse=True)
        events = np.bincount(stratum, weight * target.event).astype(np.float64)
        self._has_events = events > 0
        used = np.flatnonzero((weight > 0) & (time > 0) & self._has_events[stratum])
        self.order: Indices = used[np.lexsort((target.event[used], -time[used], stratum[used]))]  # as Cox's are
        time, weight, event = time[self.order], weight[self.order], target.event[self.order]
        bounds = np.r_[np.unique(stratum[self.order], return_index=True)[1], time.size]
        last = np.repeat(np.maximum.reduceat(time, bounds[:-1]), np.diff(bounds))
        require(np.any(event & (time < last)), "every event is at the last time, so the Weibull shape is infinite")

        span = np.empty(0)
        if target.entry is not None:
            entry = target.entry[self.order]
            span = np.log(time / np.where(entry > 0, entry, time))
        self._centre = np.average(np.log(time), weights=weight * event)
        self.offset = target.offset[self.order]
        log_time = np.log(time) - self._centre
        self.rows = FollowUp(bounds, events[self._has_events], weight, weight * event, log_time, span)
        self.first_shape = float(np.average(log_time**2, weights=weight)) ** -0.5
        """A shape of the right size to start from."""

    def _evaluate(self, eta: Floats, shape: float) -> tuple[float, Floats, Floats]:
        expected, levels = np.empty((3, eta.size)), np.empty(self.rows.events.size)
        value = evaluate(self.rows, eta, shape, expected, levels) - self._centre * self.rows.events.sum()
        return value, expected, levels

    def value(self, eta: Floats, shape: float) -> float:
        """The log-likelihood, as R's survreg reports it. `eta` holds any offset."""
        return self._evaluate(eta, shape)[0]

    def derivatives(self, Z: Floats, coef: Floats, shape: float) -> tuple[float, Floats, Floats]:
        """The value at eta = offset + coef @ Z, and the gradient and information in (coef, shape)."""
        rows = self.rows
        value, expected, _ = self._evaluate(self.offset + coef @ Z, shape)
        weighted = np.vstack([Z * expected[0], expected[1]])
        means = np.add.reduceat(weighted, rows.bounds[:-1], axis=1) / np.sqrt(rows.events)
        cross = weighted @ Z.T - means @ means[:-1].T
        gradient, information = shape_derivatives(rows, shape, expected)
        return (
            value,
            np.append(Z @ (rows.event_weight - expected[0]), gradient),
            np.column_stack([cross, np.append(cross[-1], information)]),
        )

    def score_residuals(self, Z: Floats, coef: Floats, shape: float) -> Floats:
        """Each patient's part of the gradient in (coef, shape), less what the levels take up of it."""
        rows = self.rows
        _, expected, _ = self._evaluate(self.offset + coef @ Z, shape)
        observed = np.vstack([Z, 1 / shape + rows.log_time]) * rows.event_weight
        weighted = np.vstack([Z * expected[0], expected[1]])
        means = np.add.reduceat(weighted, rows.bounds[:-1], axis=1) / rows.events
        of_levels = np.repeat(means, np.diff(rows.bounds), axis=1) * (rows.event_weight - expected[0])
        return sum_by_patient(self.target, self.order, observed - weighted - of_levels)

    def baseline(self, eta: Floats, shape: float) -> WeibullBaseline:
        levels = np.full(self._labels.size, -np.inf)
        levels[self._has_events] = self._evaluate(eta, shape)[2] - shape * self._centre
        return WeibullBaseline(float(shape), dict(zip(self._labels.tolist(), levels.tolist(), strict=True)))
