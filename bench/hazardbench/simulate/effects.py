"""True effects."""

from typing import Literal, Self

import numexpr
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hazardbench.errors import UserError
from hazardbench.keys import Spec
from hazardbench.records import Floats, Groups, Indices, Masks
from hazardbench.simulate.own import Own
from hazardbench.streams import Streams


class Effects(Spec):
    """Log hazard ratios: given `values`, or `count` random ones. A `formula` adds terms of any form."""

    values: list[float] | None = None
    """Given effects. `values = []` is the global null."""
    count: int | None = Field(default=None, ge=0)
    """The number of random effects. It needs one of `sd`, `size` and `range`."""
    sd: PositiveFloat | None = None
    """Random effects are normal with this standard deviation."""
    size: PositiveFloat | None = None
    """Random effects have this size."""
    range: list[float] | None = Field(default=None, min_length=2, max_length=2)
    """Random effects are uniform in this range, such as `[0.5, 2]`."""
    signs: Literal["random", "given"] = "random"
    """Whether effects by `size` or `range` get random signs, or keep those given. A `range` may be negative."""
    at: list[PositiveInt] | None = None
    """The effects' columns, counted from 1. Without it, the columns are drawn."""
    clusters: PositiveInt | None = None
    """Draw the columns from this many groups, evenly."""
    background: PositiveFloat | None = None
    """The standard deviation of small effects in all other columns, which do not count as true selections."""
    formula: str | None = None
    """Further terms, such as `"0.5 * x1 * x2 + abs(x3)"`, in x1, x2, ... and the clinical covariates' names."""
    c_index: float | None = Field(default=None, gt=0.5, lt=1)
    """Scale all effects so that the true risks have this concordance, without censoring or late entry."""
    redraw: bool = False
    """Draw for each replicate. Otherwise there is one draw for the scenario."""

    @property
    def number(self) -> int:
        return self.count or len(self.values or [])

    @property
    def formula_names(self) -> set[str]:
        return set(numexpr.NumExpr(self.formula).input_names) if self.formula else set()

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [self.values, self.count].count(None)
        if given == 0 or (given == 2 and not (self.formula or self.background)):
            raise ValueError("give either values or count (values = [] is the global null)")
        laws = sum(law is not None for law in (self.sd, self.size, self.range))
        if self.count and laws != 1:
            raise ValueError("count needs either sd or size, or a range")
        if self.count is None and laws:
            raise ValueError("sd, size and range go with count, not with values")
        if self.at is not None:
            if not len(self.at) == len(set(self.at)) == self.number:
                raise ValueError(f"at needs {self.number} different columns, one for each effect")
            if self.clusters or (self.redraw and self.values is not None):
                raise ValueError("at fixes the columns, so it cannot go with clusters or redraw")
        try:
            self.formula_names  # noqa: B018
        except Exception as error:
            raise ValueError(f"cannot read the formula {self.formula!r}: {error}") from None
        return self

    def draw(self, p: int, groups: Groups | None, streams: Streams) -> tuple[Masks, Floats]:
        """The true selections and the linear effects, before any scaling."""
        streams = streams if self.redraw else streams.shared
        rng = streams.rng("effects")
        if self.at is not None:
            columns = np.array(self.at, dtype=np.intp) - 1
        elif self.clusters:
            columns = _clustered(self.number, self.clusters, groups or {}, rng)
        else:
            columns = rng.choice(p, self.number, replace=False)
        coef = np.zeros(p)
        # In a grid, the sizes stay the same where other columns are drawn.
        coef[columns] = self._sizes(streams.rng("sizes") if streams.varied else rng)
        support = coef != 0
        if self.background:
            coef = np.where(support, coef, streams.rng("background").normal(0, self.background, p))
        return support, coef

    def _sizes(self, rng: np.random.Generator) -> Floats:
        if self.sd:
            return rng.normal(0, self.sd, self.number)
        if self.count is None:
            return np.array(self.values or [])
        signs = rng.choice([-1, 1], self.number) if self.signs == "random" else np.ones(self.number)
        return signs * (rng.uniform(min(self.range), max(self.range), self.number) if self.range else self.size or 0)


class OwnEffects(Own, Effects):
    """Your function gets `p`, and returns each column's effect. It goes with `formula`, `c_index` and `redraw` only."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if said := self.model_fields_set - {"kind", "use", "params", "folder", "formula", "c_index", "redraw"}:
            raise ValueError(f"{min(said)} cannot go with a function of your own")
        return self

    def draw(self, p: int, groups: Groups | None, streams: Streams) -> tuple[Masks, Floats]:
        coef = self.call((p,), (streams if self.redraw else streams.shared).rng("effects"), p=p)
        return coef != 0, coef


def _clustered(number: int, clusters: int, groups: Groups, rng: np.random.Generator) -> Indices:
    """Columns spread as evenly as they divide over random groups. Those in several groups are taken once."""
    most = -(-number // clusters)
    columns: Indices = np.empty(0, dtype=np.intp)
    shares = [len(part) for part in np.array_split(np.arange(number), clusters)]
    candidates = list(groups.values())
    for group in rng.permutation(len(candidates)):
        free = np.setdiff1d(candidates[group], columns)
        if len(free) >= shares[0]:
            columns = np.append(columns, rng.choice(free, shares.pop(0), replace=False))
        if not shares:
            return columns
    raise UserError(f"effects.clusters needs {clusters} groups with {most} columns each, and there are fewer")
