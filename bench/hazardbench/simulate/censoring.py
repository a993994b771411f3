"""Censoring, and the target that is observed."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeFloat, PositiveFloat

from hazardbench.errors import UserError
from hazardbench.keys import Spec
from hazardbench.records import Floats
from hazardbench.simulate.own import Own
from hazardbench.simulate.times import Times
from hazardbench.streams import Streams
from sparsehazard import CoxPH, Target

Rate = Annotated[float, Field(ge=0, le=0.95)]
_PILOT_ROWS, _LIMIT_ROWS = 10_000, 50_000


class Censoring(Spec):
    """A subclass is a `kind` of a scenario's `censoring`. It draws times that are then scaled to reach `rate`."""

    rate: Rate | None
    """The expected share of censored rows. The censoring times are scaled to reach it."""
    dependence: float = 0.0
    """Censoring times are divided by exp(dependence * eta), so above 0 the rows at high risk are lost sooner."""

    def draw(self, n: int, rng: Generator) -> Floats:
        raise NotImplementedError

    def limits(self, eta: Floats, events: Target, times: Times, streams: Streams) -> Floats:
        """How long after its entry each row is censored."""
        limit = self._draw_for(eta, streams.rng("censoring"))
        if self.rate is None:
            return limit
        if self.rate == 0:
            return np.full(len(eta), np.inf)
        # A row is censored when scale < T / C, so the scale that reaches a rate is a quantile of that ratio.
        # A pilot sample gives it, since the replicate's own times would make the censoring informative.
        pilot, rng = _tiled(eta, _PILOT_ROWS), streams.rng("pilot")
        ratios = _time_seen(times.follow(pilot, rng)) / self._draw_for(pilot, rng)
        cured = np.isinf(ratios).mean() if times.late_entry else times.cure  # The cured always live to enter.
        if self.rate <= cured:
            raise UserError(f"the cured are always censored, so the censoring rate must be above {cured:.3g}")
        return limit * np.quantile(np.minimum(ratios, 1e300), 1 - self.rate)

    def _draw_for(self, eta: Floats, rng: Generator) -> Floats:
        return self.draw(len(eta), rng) * np.exp(-self.dependence * eta)


class Uniform(Censoring):
    """Censoring times are uniform, from 0 to the limit that gives the `rate`."""

    kind: Literal["uniform"]

    def draw(self, n: int, rng: Generator) -> Floats:
        return 1 - rng.random(n)


class ExponentialCensoring(Censoring):
    """Censoring times are exponential."""

    kind: Literal["exponential"]

    def draw(self, n: int, rng: Generator) -> Floats:
        return rng.standard_exponential(n)


class RandomRate(Censoring):
    """Censoring times are exponential with a log-normal rate, as in Tang et al. Without a `rate` they are not
    scaled.
    """

    kind: Literal["random-rate"]
    rate: Rate | None = None

    def draw(self, n: int, rng: Generator) -> Floats:
        return rng.standard_exponential(n) / rng.lognormal(size=n)


class Fixed(Censoring):
    """The study ends at one time for all rows."""

    kind: Literal["fixed"]

    def draw(self, n: int, rng: Generator) -> Floats:
        return np.ones(n)


class Accrual(Censoring):
    """A trial recruits evenly, and ends some time after its last patient came."""

    kind: Literal["accrual"]
    accrual: PositiveFloat
    """How long it recruits."""
    follow_up: NonNegativeFloat
    """How long it goes on after that."""
    rate: None = None
    """Not taken, since the two times decide it."""

    def draw(self, n: int, rng: Generator) -> Floats:
        return self.follow_up + self.accrual * (1 - rng.random(n))


class RandomShare(Censoring):
    """Each row is censored with the chance `rate`. This is informative censoring, but common in papers."""

    kind: Literal["random"]
    rate: Rate
    """The chance that a row is censored."""
    at: Literal["event", "uniform"] = "event"
    """Where: at its own event time, or at a uniform time before that."""
    dependence: Annotated[float, Field(ge=0, le=0)] = 0.0
    """Not taken."""

    def limits(self, eta: Floats, events: Target, times: Times, streams: Streams) -> Floats:
        rng = streams.rng("censoring")
        is_censored = rng.random(len(eta)) < self.rate
        share = 1 - rng.random(len(eta)) if self.at == "uniform" else 1 - 1e-12
        return np.where(is_censored, share * _time_seen(events), np.inf)


class Uncensored(Censoring):
    """No row is censored."""

    kind: Literal["none"]
    rate: Annotated[float, Field(ge=0, le=0)] | None = None
    """Allowed as 0, so that a grid can hold this kind."""

    def draw(self, n: int, rng: Generator) -> Floats:
        return np.full(n, np.inf)


class OwnCensoring(Own, Censoring):
    """Your function gets `n`, and returns each row's censoring time. A `rate` then scales those."""

    rate: Rate | None = None

    def draw(self, n: int, rng: Generator) -> Floats:
        if ((limit := self.call((n,), rng, n=n)) <= 0).any():
            raise UserError(f"{self.use} must return positive times")
        return limit


def draw_target(eta: Floats, times: Times, censoring: Censoring, streams: Streams) -> Target:
    if np.abs(eta).max() > 300:
        raise UserError("the effects are too large: a linear predictor passes 300 and its times overflow")
    events = times.follow(eta, streams.rng("times"))
    end = censoring.limits(eta, events, times, streams) + (0 if events.entry is None else events.entry)
    observed = np.minimum(events.time, end)
    if np.isinf(observed).any():
        raise UserError("some rows never have an event, so they need a censoring that ends their follow-up")
    if times.round:
        observed = np.ceil(observed / times.round) * times.round
    return replace(events, event=events.time <= end, time=observed)


def cox_limit(eta: Floats, times: Times, censoring: Censoring, streams: Streams) -> float:
    """The coefficient of eta that a Cox model tends to on this design, from many fresh times at the same eta.

    With normal covariates, the limit of all their coefficients is the effects times this.
    """
    many = _tiled(eta, _LIMIT_ROWS)
    target = replace(draw_target(many, times, censoring, streams.part("limit")), patient=None)
    return float(CoxPH().fit(many[:, None], target).coef_[0])


def _tiled(eta: Floats, at_least: int) -> Floats:
    return np.tile(eta, -(-at_least // len(eta)))


def _time_seen(events: Target) -> Floats:
    return events.time if events.entry is None else events.time - events.entry
