"""Groups of columns: those that covariates are correlated in, and those that methods are told."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from hazardbench.keys import File, Spec
from hazardbench.records import Groups
from hazardbench.streams import Streams

Range = Annotated[list[PositiveInt], Field(min_length=2, max_length=2)]


class Layout(Spec):
    """Groups of neighbouring columns."""

    size: PositiveInt | None = None
    """Groups are runs of this many columns."""
    overlap: int = Field(default=0, ge=0)
    """Each run also takes this many columns from the end of the run before it."""
    ranges: list[Range] | None = Field(default=None, min_length=1)
    """In place of runs, each group's first and last column, as in `[[1, 50], [46, 100]]`."""

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if self.ranges and (self.size or self.overlap):
            raise ValueError("give either ranges, or size and overlap")
        if self.overlap > (self.size or 0):
            raise ValueError("overlap needs a size that is at least as large")
        if backwards := [pair for pair in self.ranges or [] if pair[0] > pair[1]]:
            raise ValueError(f"the range {backwards[0]} ends before it starts")
        return self

    def spans(self, p: int) -> list[tuple[int, int]]:
        """Each group's slice bounds among `p` columns."""
        if self.size:
            return [(max(at - self.overlap, 0), min(at + self.size, p)) for at in range(0, p, self.size)]
        return [(first - 1, last) for first, last in self.ranges or []]


class Labels(Layout):
    """The groups that methods are told, where they are not the covariates' own blocks or groups."""

    path: File | None = None
    """A GMT file, for covariates from a file."""
    wrong: float = Field(default=0.0, ge=0, le=1)
    """The share of the columns that trade their memberships at random, in each replicate."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.path and (self.size or self.ranges):
            raise ValueError("give only one of path, size and ranges")
        return self

    def mislabel(self, groups: Groups, p: int, streams: Streams) -> Groups:
        """Let the share `wrong` of the columns trade their memberships at random. The groups keep their sizes."""
        rng = streams.rng("labels")
        moved = rng.choice(p, round(self.wrong * p), replace=False)
        stand_in = np.arange(p)
        stand_in[moved] = rng.permutation(moved)
        return {name: np.sort(stand_in[columns]) for name, columns in groups.items()}
