"""Survival and censoring times. A larger linear predictor always means an earlier event."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveFloat

from hazardbench.errors import UserError
from hazardbench.keys import Spec
from hazardbench.records import Floats
from hazardbench.streams import Streams
from sparsehazard import Target
from sparsehazard.estimators.classical import CoxPH

Rate = Annotated[float, Field(ge=0, le=0.95)]
_PILOT_ROWS, _LIMIT_ROWS = 10_000, 50_000


class Times(Spec):
    """A subclass is a `kind` of a scenario's `times`."""

    round: PositiveFloat | None = None
    """Round observed times up to a multiple of this, which makes ties."""
    proportional: ClassVar[bool] = True
    """Whether eta is a log hazard ratio."""

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        raise NotImplementedError


class Exponential(Times):
    kind: Literal["exponential"]
    shape: Annotated[float, Field(ge=1, le=1)] | None = None

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        return rng.standard_exponential(len(eta)) * np.exp(-eta)


class Weibull(Times):
    kind: Literal["weibull"]
    shape: PositiveFloat

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        return (rng.standard_exponential(len(eta)) * np.exp(-eta)) ** (1 / self.shape)


class Gamma(Times):
    kind: Literal["gamma"]
    shape: PositiveFloat
    proportional = False

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        return rng.standard_gamma(self.shape, len(eta)) * np.exp(-eta)


class LogNormal(Times):
    kind: Literal["log-normal"]
    shape: PositiveFloat | None = None
    """The standard deviation of the logarithm, 1 by default."""
    proportional = False

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        return rng.lognormal(-eta, self.shape or 1.0)


class Censoring(Spec):
    """A subclass is a `kind` of a scenario's `censoring`. It draws times that are then scaled to reach `rate`."""

    rate: Rate | None

    def draw(self, n: int, rng: Generator) -> Floats:
        raise NotImplementedError


class Uniform(Censoring):
    kind: Literal["uniform"]

    def draw(self, n: int, rng: Generator) -> Floats:
        return 1 - rng.random(n)


class ExponentialCensoring(Censoring):
    kind: Literal["exponential"]

    def draw(self, n: int, rng: Generator) -> Floats:
        return rng.standard_exponential(n)


class RandomRate(Censoring):
    kind: Literal["random-rate"]
    rate: Rate | None = None

    def draw(self, n: int, rng: Generator) -> Floats:
        return rng.standard_exponential(n) / rng.lognormal(size=n)


class Fixed(Censoring):
    kind: Literal["fixed"]

    def draw(self, n: int, rng: Generator) -> Floats:
        return np.ones(n)


class Uncensored(Censoring):
    kind: Literal["none"]
    rate: Annotated[float, Field(ge=0, le=0)] | None = None

    def draw(self, n: int, rng: Generator) -> Floats:
        return np.full(n, np.inf)


def draw_target(eta: Floats, times: Times, censoring: Censoring, streams: Streams) -> Target:
    if np.abs(eta).max() > 300:
        raise UserError("the effects are too large: a linear predictor passes 300 and its times overflow")
    time = times.draw(eta, streams.rng("times"))
    limit = censoring.draw(len(eta), streams.rng("censoring"))
    if censoring.rate == 0:
        limit[:] = np.inf
    elif censoring.rate:
        # A row is censored when scale < T / C, so the scale that reaches a rate is a quantile of that ratio.
        # A pilot sample gives it, since the replicate's own times would make the censoring informative.
        pilot, rng = np.tile(eta, -(-_PILOT_ROWS // len(eta))), streams.rng("pilot")
        ratios = times.draw(pilot, rng) / censoring.draw(len(pilot), rng)
        limit *= np.quantile(ratios, 1 - censoring.rate)
    observed = np.minimum(time, limit)
    if times.round:
        observed = np.ceil(observed / times.round) * times.round
    return Target.of(time <= limit, observed)


def cox_limit(eta: Floats, times: Times, censoring: Censoring, streams: Streams) -> float:
    """The coefficient of eta that a Cox model tends to on this design, from many fresh times at the same eta.

    With normal covariates, the limit of all their coefficients is the effects times this.
    """
    many = np.tile(eta, -(-_LIMIT_ROWS // len(eta)))
    return float(CoxPH().fit(many[:, None], draw_target(many, times, censoring, streams.part("limit"))).coef_[0])
