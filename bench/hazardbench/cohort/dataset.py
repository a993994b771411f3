"""A data set from a cohort's files, or from arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hazardbench.cohort.covariates import level_keys, typed
from hazardbench.cohort.load import Cohort, load_cohort
from hazardbench.cohort.spec import CohortSpec, Names
from hazardbench.files.cells import numbers
from hazardbench.keys import Stored
from hazardbench.records import Dataset, Truth
from sparsehazard import Target, check_target
from sparsehazard.errors import require
from sparsehazard.inputs.columns import find_columns


class TargetColumns(Stored):
    """The clinical columns that say how each row enters the likelihood."""

    strata: Names = ()
    entry: str | None = None
    weight: str | None = None
    offset: str | None = None

    @classmethod
    def of(cls, spec: CohortSpec) -> "TargetColumns":
        return cls(**spec.model_dump(include=set(cls.model_fields)))

    @property
    def names(self) -> list[str]:
        return [*self.strata, *filter(None, [self.entry, self.weight, self.offset])]

    def read_strata(self, clinical: pd.DataFrame) -> NDArray[np.str_] | None:
        """One label a row, for each combination of the columns' levels."""
        levels = [level_keys(clinical[column]) for column in self.strata]
        return np.array([", ".join(map(str, row)) for row in zip(*levels, strict=True)]) if levels else None

    def load(self, spec: CohortSpec, covariates: Sequence[str]) -> tuple[Cohort, Target]:
        """A cohort less the patients who cannot enter the likelihood, and the target of the rest."""
        cohort = load_cohort(spec, list(dict.fromkeys([*covariates, *self.names])))
        for column in self.names:
            cohort = cohort.without(cohort.clinical[column].isna().to_numpy(), f"samples without {column!r}")
        if self.entry:
            late = numbers(cohort.clinical[self.entry]).to_numpy() >= cohort.y["time"]
            cohort = cohort.without(late, "samples that enter at or after their time")
        weight, entry, offset = (
            numbers(cohort.clinical[column]) if column else None for column in (self.weight, self.entry, self.offset)
        )
        return cohort, check_target(cohort.y, weight, self.read_strata(cohort.clinical), entry, offset)


def read_dataset(spec: CohortSpec) -> tuple[Dataset, Cohort]:
    """A cohort as methods meet it, and as it was read."""
    names = list(dict.fromkeys([*spec.adjust, *spec.categorical]))
    cohort, target = TargetColumns.of(spec).load(spec, names)
    covariates = _covariates(cohort.clinical[names], spec.categorical)
    data = Dataset(cohort.X, target, covariates, cohort.features, cohort.groups)
    return replace(data, prepare=tuple(spec.prepare), normal=cohort.normal), cohort


def make_dataset(
    X: Any,
    y: Any,
    *,
    adjust: Any = None,
    categorical: Any = None,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    patient: ArrayLike | None = None,
    groups: Mapping[str, Any] | None = None,
    unpenalized: Any = None,
    truth: ArrayLike | None = None,
    prepare: Sequence[str] | None = None,
) -> Dataset:
    """A data set from arrays or frames, which are matched by position.

    `adjust` and `categorical` are tables of covariates. `groups` and `unpenalized` give columns of X, by name or by
    position. `prepare` names steps as `fit` does, and is implied where X has missing values.
    """
    names = X.columns.astype(str) if isinstance(X, pd.DataFrame) else None
    X = np.array(X, dtype=float)
    target = check_target(y, weight, strata, entry, offset, patient)
    require(X.ndim == 2 and len(X) == len(target), f"X has the shape {X.shape}, but there are {len(target)} rows")
    plain, coded = (pd.DataFrame(table).reset_index(drop=True) for table in (adjust, categorical))
    require({len(plain), len(coded)} <= {0, len(X)}, f"adjust and categorical must have {len(X)} rows")
    coded = coded.rename(columns=lambda name: f"{name} (categorical)" if name in plain else name)
    coef = None if truth is None else np.array(truth, dtype=float)
    require(coef is None or coef.shape == X.shape[1:], "truth must have one value for each column")
    members = {
        str(name): find_columns(f"group {name!r}", columns, X.shape[1], names, lenient=True)
        for name, columns in (groups or {}).items()
    }
    return Dataset(
        X=X,
        target=target,
        covariates=_covariates(pd.concat([plain, coded], axis="columns"), list(coded)),
        features=None if names is None else tuple(names),
        groups=members or None,
        unpenalized=tuple(find_columns("unpenalized", unpenalized, X.shape[1], names).tolist()),
        truth=None if coef is None else Truth(coef != 0, coef),
        prepare=tuple(prepare or ()) if prepare is not None or np.isnan(X).any() else None,
    )


def _covariates(table: pd.DataFrame, categorical: Sequence[Any]) -> pd.DataFrame | None:
    columns = {str(name): typed(table[name], name in categorical) for name in table}
    return pd.DataFrame(columns) if columns else None
