"""What `fit` is asked to do."""

from pydantic import Field, JsonValue

from hazardbench.analysis.stored import Stored
from hazardbench.cohort.spec import CohortSpec, Names


class Design(Stored):
    """The clinical columns that say how each row enters the likelihood."""

    strata: Names = ()
    entry: str | None = None
    weight: str | None = None
    offset: str | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.strata, *filter(None, [self.entry, self.weight, self.offset])]


class FitSpec(CohortSpec):
    method: str = "lasso"
    """A built-in's name, or the name of one of its rows."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    adjust: Names = ()
    categorical: Names = ()
    """Further covariates, whose numbers are codes."""
    design: Design = Design()
    folds: int = 10
    """Of the pre-validation, which 0 leaves out."""
    seed: int = 0

    @property
    def covariates(self) -> list[str]:
        return list(dict.fromkeys([*self.adjust, *self.categorical]))
