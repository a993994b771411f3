"""True effects."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hazardbench.errors import UserError
from hazardbench.keys import Spec
from hazardbench.records import Floats, Groups, Indices
from hazardbench.streams import Streams


class Effects(Spec):
    """Log hazard ratios: given `values`, or `count` random ones, normal with `sd` or plus or minus `size`."""

    values: list[float] | None = None
    count: int | None = Field(default=None, ge=0)
    sd: PositiveFloat | None = None
    size: PositiveFloat | None = None
    at: list[PositiveInt] | None = None
    """Columns, counted from 1."""
    clusters: PositiveInt | None = None
    """Spread the effects evenly over this many groups."""
    redraw: bool = False

    @property
    def number(self) -> int:
        return self.count or len(self.values or [])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.values is None) == (self.count is None):
            raise ValueError("give either values or count (values = [] is the global null)")
        if self.count and (self.sd is None) == (self.size is None):
            raise ValueError("count needs either sd or size")
        if self.values is not None and (self.sd or self.size):
            raise ValueError("sd and size go with count, not with values")
        if self.at is not None:
            if not len(self.at) == len(set(self.at)) == self.number:
                raise ValueError(f"at needs {self.number} different columns, one for each effect")
            if self.clusters or (self.redraw and self.values is not None):
                raise ValueError("at fixes the columns, so it cannot go with clusters or redraw")
        return self

    def draw(self, p: int, groups: Groups | None, streams: Streams) -> Floats:
        rng = (streams if self.redraw else streams.shared).rng("effects")
        if self.at is not None:
            columns = np.array(self.at, dtype=np.intp) - 1
        elif self.clusters:
            columns = _clustered(self.number, self.clusters, groups or {}, rng)
        else:
            columns = rng.choice(p, self.number, replace=False)
        if streams.varied:  # The sizes then stay the same where other columns are drawn.
            rng = (streams if self.redraw else streams.shared).rng("sizes")
        truth = np.zeros(p)
        if self.sd:
            truth[columns] = rng.normal(0, self.sd, self.number)
        elif self.size:
            truth[columns] = rng.choice([-self.size, self.size], self.number)
        else:
            truth[columns] = self.values or []
        return truth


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
