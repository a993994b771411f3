"""Event times. A larger linear predictor always means an earlier event."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveFloat, model_validator
from scipy.special import gammaincinv

from hazardbench.errors import UserError
from hazardbench.keys import Spec
from hazardbench.records import Floats
from hazardbench.simulate.own import Own
from sparsehazard import Target

_MOST_TRIES = 10_000


class Frailty(Spec):
    """Neighbouring rows form clusters, which share a gamma factor on their hazard and stay in one fold."""

    size: int = Field(ge=1)
    """The rows of a cluster. `n` must be a multiple of it."""
    variance: PositiveFloat
    """The factor's variance. Its mean is 1."""


class Change(Spec):
    """Effects that change at one time. Strata and frailties stay as they are."""

    at: PositiveFloat
    """The time."""
    factor: float
    """From then on, the linear predictor is multiplied by this."""


class Times(Spec):
    """A subclass is a `kind` of a scenario's `times`."""

    scale: PositiveFloat | None = None
    """Multiplies all times."""
    median: PositiveFloat | None = None
    """In place of `scale`: the median time of a row whose linear predictor is 0."""
    strata: list[PositiveFloat] | None = Field(default=None, min_length=2)
    """Each stratum's factor on the hazard. Rows take the strata in turn, and methods are told them."""
    frailty: Frailty | None = None
    """Clusters of rows that share a random factor on their hazard."""
    cure: float = Field(default=0.0, ge=0, lt=1)
    """The share of rows that never have the event."""
    late_entry: PositiveFloat | None = None
    """Rows enter uniformly up to this time, and only those without an event by then are seen, as all cured are."""
    round: PositiveFloat | None = None
    """Round observed times up to a multiple of this, which makes ties."""

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.scale and self.median:
            raise ValueError("give either scale or median")
        return self

    @property
    def proportional(self) -> bool:
        """Whether eta is a log hazard ratio."""
        return False

    @property
    def unit(self) -> float:
        return self.median / self.base_median() if self.median else self.scale or 1.0

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        """At a scale of 1."""
        raise NotImplementedError

    def draw_beside(self, eta: Floats, level: Floats, rng: Generator) -> Floats:
        """`level` is the log of the factor that a row's stratum and frailty put on its hazard."""
        return self.draw(eta + level, rng)

    def base_median(self) -> float:
        raise UserError("median needs a built-in kind of times; give scale")

    def follow(self, eta: Floats, rng: Generator) -> Target:
        """Each row's event time, uncensored, with its entry, stratum and cluster."""
        rows = np.arange(len(eta))
        target = Target.of(np.ones(rows.size, dtype=bool), np.zeros(rows.size))
        level = np.zeros(rows.size)
        if self.strata:
            stratum = rows % len(self.strata)
            level, target = np.log(self.strata)[stratum], replace(target, strata=(stratum + 1).astype(str))
        if self.frailty:
            cluster, variance = rows // self.frailty.size, self.frailty.variance
            factors = rng.gamma(1 / variance, variance, cluster[-1] + 1).clip(1e-100)
            level, target = level + np.log(factors)[cluster], replace(target, patient=cluster.astype(str))
        entry = np.zeros(rows.size)
        for _ in range(_MOST_TRIES):
            target.time[rows] = self.unit * self.draw_beside(eta[rows], level[rows], rng)
            if self.cure:
                target.time[rows[rng.random(rows.size) < self.cure]] = np.inf
            if not self.late_entry:
                return target
            entry[rows] = rng.uniform(0, self.late_entry, rows.size)
            if not (rows := np.flatnonzero(target.time <= entry)).size:
                return replace(target, entry=entry)
        raise UserError("late_entry is too long: some rows nearly always have their event before they enter")


class Proportional(Times):
    """A baseline hazard, which exp(eta) multiplies."""

    change: Change | None = None
    """A change of the effects over time."""

    @property
    def proportional(self) -> bool:
        return not (self.change or self.frailty or self.cure)

    def cumulative(self, time: float) -> float:
        raise NotImplementedError

    def time_at(self, cumulative: Floats) -> Floats:
        raise NotImplementedError

    def base_median(self) -> float:
        return float(self.time_at(np.log([2.0]))[0])

    def draw_beside(self, eta: Floats, level: Floats, rng: Generator) -> Floats:
        cumulative = rng.standard_exponential(len(eta)) * np.exp(-eta - level)
        if self.change:  # Of the effects alone: the level stays.
            turn = self.cumulative(self.change.at / self.unit)
            later = turn + (cumulative - turn) * np.exp(eta * (1 - self.change.factor))
            cumulative = np.where(cumulative > turn, later, cumulative)
        return self.time_at(cumulative)


class Weibull(Proportional):
    """The cumulative hazard is `t^shape * exp(eta)`, where eta is the linear predictor."""

    kind: Literal["weibull"]
    shape: PositiveFloat
    """Above 1 the hazard rises with time."""

    def cumulative(self, time: float) -> float:
        return time**self.shape

    def time_at(self, cumulative: Floats) -> Floats:
        return cumulative ** (1 / self.shape)


class Exponential(Proportional):
    """The hazard is `exp(eta)`, where eta is the linear predictor."""

    kind: Literal["exponential"]
    shape: Annotated[float, Field(ge=1, le=1)] | None = None
    """Allowed as 1, so that a grid can hold this kind."""

    def cumulative(self, time: float) -> float:
        return time

    def time_at(self, cumulative: Floats) -> Floats:
        return cumulative


class Gompertz(Proportional):
    """The hazard is `rate * exp(shape * t + eta)`."""

    kind: Literal["gompertz"]
    shape: PositiveFloat
    """How fast the log hazard rises."""
    rate: PositiveFloat = 1.0
    """The baseline hazard at time 0."""

    def cumulative(self, time: float) -> float:
        return self.rate * np.expm1(self.shape * time) / self.shape

    def time_at(self, cumulative: Floats) -> Floats:
        return np.log1p(cumulative * self.shape / self.rate) / self.shape


class Piecewise(Proportional):
    """The baseline hazard is constant between some times."""

    kind: Literal["piecewise"]
    cuts: list[PositiveFloat]
    """The times at which it changes, rising."""
    rates: list[PositiveFloat]
    """Its values, of which there is one more than there are cuts."""

    @model_validator(mode="after")
    def _check_pieces(self) -> Self:
        if len(self.rates) != len(self.cuts) + 1 or np.any(np.diff(self.cuts) <= 0):
            raise ValueError("cuts must rise, and rates must have one value more")
        return self

    def cumulative(self, time: float) -> float:
        return float(np.diff(np.minimum([0, *self.cuts, np.inf], time)) @ self.rates)

    def time_at(self, cumulative: Floats) -> Floats:
        starts = np.array([0, *self.cuts])
        reached = np.array([self.cumulative(start) for start in starts])
        piece = np.searchsorted(reached, cumulative, side="right") - 1
        return starts[piece] + (cumulative - reached[piece]) / np.take(self.rates, piece)


class Gamma(Times):
    """A standard gamma time, multiplied by `exp(-eta)`. Hazards are not proportional."""

    kind: Literal["gamma"]
    shape: PositiveFloat
    """The gamma distribution's shape."""

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        return rng.standard_gamma(self.shape, len(eta)) * np.exp(-eta)

    def base_median(self) -> float:
        return gammaincinv(self.shape, 0.5)


class LogNormal(Times):
    """The log of the time is normal with the mean `-eta`. Hazards are not proportional."""

    kind: Literal["log-normal"]
    shape: PositiveFloat | None = None
    """The standard deviation of the logarithm, 1 by default."""

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        return rng.lognormal(-eta, self.shape or 1.0)

    def base_median(self) -> float:
        return 1.0


class OwnTimes(Own, Times):
    """Your function gets the linear predictors `eta`, and returns each row's event time."""

    def draw(self, eta: Floats, rng: Generator) -> Floats:
        if ((time := self.call(eta.shape, rng, eta=eta)) < 0).any():
            raise UserError(f"{self.use} must return no negative time")
        return time
