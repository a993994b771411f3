"""Where a cohort's files are and how to read them: a scenario's `data` table, and the options of `fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from hazardbench.cohort.steps import parse_steps


def _as_tuple(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


Names = Annotated[Sequence[str], BeforeValidator(_as_tuple)]
"""One name or several."""


def _check_steps(steps: Sequence[str]) -> Sequence[str]:
    parse_steps(steps)
    return steps


class Sources(BaseModel):
    """The files of samples that are to be scored or fitted."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    features: Path
    outcome: Path | None = None
    """The clinical table, where the features' file does not hold its columns itself."""
    id: str | None = None
    drop: Names = ()
    """Columns that are no features."""


class CohortSpec(Sources):
    time: Annotated[Names, Field(min_length=1)]
    """One column, or several of which the first value present is used."""
    event: str
    patient: str | None = None
    """The column of the patients' ids, where a patient has several samples."""
    event_value: Names = ()
    """The values that mean an event, where the coding does not say."""
    groups: Path | None = None
    pathway_genes_only: bool = False
    prepare: Annotated[Names, AfterValidator(_check_steps)] = ()
    adjust: Names = ()
    """Clinical columns that are always in the model."""
    categorical: Names = ()
    """Further ones, whose numbers are codes."""
    strata: Names = ()
    entry: str | None = None
    weight: str | None = None
    offset: str | None = None

    @property
    def files(self) -> dict[str, Path]:
        """The paths that are set, by their keys."""
        return {key: path for key in ("features", "outcome", "groups") if (path := getattr(self, key))}
