"""The parts of a simulated scenario: covariates, groups, effects, times and censoring."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

Share = Annotated[float, Field(ge=0, le=1)]
File = Annotated[Path, Field(strict=False)]
Range = Annotated[list[PositiveInt], Field(min_length=2, max_length=2)]


class Spec(BaseModel):
    """A table of a study file. It is strict, so that `n = true` or `p = "1,000"` is never a number."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Layout(Spec):
    """Groups of neighbouring columns: `ranges` of first and last column, or runs of `size`.

    With `overlap`, each run also takes that many columns from the end of the run before it.
    """

    size: PositiveInt | None = None
    overlap: int = Field(default=0, ge=0)
    ranges: list[Range] | None = Field(default=None, min_length=1)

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


class Independent(Spec):
    kind: Literal["independent"]


class Autoregressive(Spec):
    """Independent blocks, with correlation rho^|i - j| inside each. Without `block` there is one."""

    kind: Literal["ar"]
    rho: float = Field(gt=-1, lt=1)
    block: PositiveInt | None = None


class Grouped(Layout):
    """Correlation `rho` inside each group. `covariance` settles what that means where groups overlap."""

    kind: Literal["grouped"]
    rho: float = Field(ge=0, lt=1)
    covariance: Literal["factor", "absolute-eigenvalues"] = "factor"

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if not (self.size or self.ranges):
            raise ValueError("grouped covariates need size or ranges")
        return self


class Genotypes(Spec):
    """Allele counts from two haplotypes, each an AR block of normals cut at the minor allele's frequency."""

    kind: Literal["genotypes"]
    rho: float = Field(default=0.8, gt=-1, lt=1)
    block: PositiveInt = 50
    maf: list[Annotated[float, Field(gt=0, le=0.5)]] = Field(default=[0.05, 0.5], min_length=2, max_length=2)


class Plasmode(Spec):
    """Rows of a real matrix, drawn without replacement."""

    kind: Literal["file"]
    path: File
    standardize: bool = True
    genes_in_rows: bool | None = None


Covariates = Annotated[Independent | Autoregressive | Grouped | Genotypes | Plasmode, Field(discriminator="kind")]


class Groups(Layout):
    """The groups that methods are told, where they are not the covariates' own blocks or groups."""

    path: File | None = None
    """A GMT file, for covariates from a file."""
    wrong: Share = 0.0
    """The share of the columns whose labels are shuffled among them."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.path and (self.size or self.ranges):
            raise ValueError("give only one of path, size and ranges")
        return self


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


class Times(Spec):
    kind: Literal["exponential", "weibull", "gamma", "log-normal"]
    shape: PositiveFloat | None = None
    """The Weibull or gamma shape, or the standard deviation of log-normal times' logarithm."""
    round: PositiveFloat | None = None
    """Round observed times up to a multiple of this, which makes ties."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind in ("weibull", "gamma") and self.shape is None:
            raise ValueError(f"{self.kind} times need a shape")
        if self.kind == "exponential" and self.shape not in (None, 1):
            raise ValueError('exponential times have no shape; use kind = "weibull"')
        return self


class Censoring(Spec):
    kind: Literal["uniform", "exponential", "random-rate", "fixed", "none"]
    rate: float | None = Field(default=None, ge=0, le=0.95)
    """The expected share of censored rows."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "none" and self.rate:
            raise ValueError('censoring of kind "none" has no rate')
        if self.kind not in ("none", "random-rate") and self.rate is None:
            raise ValueError(f"{self.kind} censoring needs a rate, the share of rows to censor")
        return self
