"""A data set from a cohort's files, or from arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hazardbench.cohort.blocks import find_blocks
from hazardbench.cohort.columns import matching_columns
from hazardbench.cohort.covariates import typed
from hazardbench.cohort.leaks import outcome_names
from hazardbench.cohort.load import Cohort, load_cohort, load_samples
from hazardbench.cohort.names import match_features
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import id_columns, level_keys
from hazardbench.cohort.spec import CohortSpec, Names, Sources, files_in
from hazardbench.cohort.tables import OUTCOME, Tables
from hazardbench.errors import UserError
from hazardbench.files.cells import numbers
from hazardbench.keys import Stored
from hazardbench.records import Dataset, Groups, Truth
from sparsehazard import Target, check_target
from sparsehazard.errors import require
from sparsehazard.inputs.columns import find_columns

ALL = "*"
_MOST_PREFIXES = 10


class TargetColumns(Stored):
    """The clinical columns that say how each row enters the likelihood."""

    strata: Names = ()
    entry: str | None = None
    weight: str | None = None
    counts: bool = True
    """As they were in format 1."""
    offset: str | None = None

    @classmethod
    def of(cls, spec: CohortSpec) -> "TargetColumns":
        return cls(**spec.model_dump(include=set(cls.model_fields)))

    @property
    def names(self) -> list[str]:
        return [*self.strata, *filter(None, [self.entry, self.weight, self.offset])]

    def read_strata(self, clinical: pd.DataFrame) -> NDArray[np.str_] | None:
        """One label per row, for each combination of the columns' levels."""
        levels = [level_keys(clinical[column]) for column in self.strata]
        return np.array([", ".join(map(str, row)) for row in zip(*levels, strict=True)]) if levels else None

    def load(
        self, spec: CohortSpec, covariates: Sequence[str], known: Sequence[str] | None = None
    ) -> tuple[Cohort, Target]:
        """A cohort less the patients who cannot enter the likelihood, and the target of the rest."""
        spec = spec.model_copy(update={"entry": self.entry})  # Dates of entry count from the start too.
        cohort = load_cohort(spec, list(dict.fromkeys([*covariates, *self.names])), known)
        for column in self.names:
            cohort = cohort.without(cohort.clinical[column].isna().to_numpy(), f"samples without {column!r}")
        if self.entry:
            late = numbers(cohort.clinical[self.entry]).to_numpy() >= cohort.y["time"]
            cohort = cohort.without(late, "samples that enter at or after their time")
        weight, entry, offset = (
            numbers(cohort.clinical[column]) if column else None for column in (self.weight, self.entry, self.offset)
        )
        target = check_target(cohort.y, weight, self.read_strata(cohort.clinical), entry, offset)
        return cohort, target if self.counts else _sampled(target)


def _sampled(target: Target) -> Target:
    """Sampling weights have no scale, so they are given a mean of 1. Equal ones are no weights at all."""
    if np.ptp(target.weight) == 0:
        return replace(target, weight=np.ones(len(target)))
    return replace(target, weight=target.weight / target.weight.mean(), sampled=True)


def read_dataset(spec: CohortSpec) -> Dataset:
    names = list(dict.fromkeys([*(_other_columns(spec) if ALL in spec.adjust else spec.adjust), *spec.categorical]))
    by_prefix = ALL in spec.prefixes
    cohort, target = TargetColumns.of(spec).load(spec.model_copy(update={"blocks": []}) if by_prefix else spec, names)
    data = Dataset(
        X=cohort.X,
        target=target,
        covariates=_covariates(cohort.clinical[names], spec.categorical),
        features=cohort.features,
        groups=cohort.groups,
        blocks=_prefix_blocks(cohort.features) if by_prefix else cohort.blocks,
        prepare=tuple(spec.prepare),
        normal=cohort.normal,
        samples=cohort.samples,
    )
    notes = [f"The covariates are {', '.join(names)}."] if ALL in spec.adjust and names else []
    for path in spec.shared_with:
        theirs = load_samples(Sources(features=files_in(path).get("features", path)), data.names)[0].features
        if not (shared := np.flatnonzero(match_features(data.names, theirs) >= 0)).size:
            raise UserError(f"{path.name} has none of the features ({some(data.names)}). It has {some(theirs)}.")
        data = data.keeping(shared)
        notes.append(f"Kept the {shared.size:,} features that {path.name} has too.")
    return replace(data, notes=(*cohort.notes, *notes))


def _other_columns(spec: CohortSpec) -> list[str]:
    """Those of the clinical table that are no id and no outcome, and that no option names."""
    if spec.outcome is None:
        raise UserError(f'To adjust for "{ALL}", all other clinical columns, name their table with --outcome.')
    table = Tables(spec).read(OUTCOME)
    named = [*spec.time, spec.event, spec.id, spec.start, spec.patient, *TargetColumns.of(spec).names]
    taken = {column for name in filter(None, named) for column in matching_columns(table, name)}
    taken |= outcome_names(list(table)) | {column.name for column in id_columns(table)}
    return [name for name in table if name not in taken and table[name].nunique() > 1]


def _prefix_blocks(features: Sequence[str]) -> Groups | None:
    """By what comes before an underscore, where every name has one and the prefixes are few."""
    prefixes = {"".join(name.partition("_")[:2]) for name in features}
    if 1 < len(prefixes) <= _MOST_PREFIXES and all(prefix.endswith("_") for prefix in prefixes):
        return dict(find_blocks(features, sorted(prefixes), {}))
    return None


def make_dataset(
    X: Any,
    y: Any,
    *,
    adjust: Any = None,
    categorical: Any = None,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    counts: bool = False,
    offset: ArrayLike | None = None,
    patient: ArrayLike | None = None,
    groups: Mapping[str, Any] | None = None,
    blocks: Mapping[str, Any] | None = None,
    unpenalized: Any = None,
    truth: ArrayLike | None = None,
    prepare: Sequence[str] | None = None,
) -> Dataset:
    """A data set for `compare`, from arrays or frames whose rows are matched by position.

    Parameters
    ----------
    X : array or data frame
        The features, rows by columns.
    y : structured array
        `Surv.from_arrays(event, time)`.
    adjust : data frame
        Covariates that are always in the model.
    categorical : data frame
        Further covariates, whose numbers are codes.
    strata : array
        One label per row. Each stratum has its own baseline hazard.
    entry : array
        The time after which each row is at risk.
    weight : array
        Sampling weights.
    counts : bool
        Whether the weights count repeated rows instead.
    offset : array
        A known term of each row's log hazard.
    patient : array
        One id per row. A patient's rows share every split and every tuning fold.
    groups : mapping
        From a group's name to its columns, by position or by name.
    blocks : mapping
        The same for omics blocks.
    unpenalized : list of int or str
        Columns of X that are always in the model.
    truth : array
        The true log hazard ratios, for the metrics of selection.
    prepare : list of str
        Preparation steps, as `fit` takes them. `[]` clips and imputes, as `fit` does. Without it X is used as it is,
        unless it has missing values.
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

    def members(sets: Mapping[str, Any] | None) -> Groups | None:
        found = {str(k): find_columns(f"{k!r}", v, X.shape[1], names, lenient=True) for k, v in (sets or {}).items()}
        return found or None

    return Dataset(
        X=X,
        target=target if counts else _sampled(target),
        covariates=_covariates(pd.concat([plain, coded], axis="columns"), list(coded)),
        features=None if names is None else tuple(names),
        groups=members(groups),
        blocks=members(blocks),
        unpenalized=tuple(find_columns("unpenalized", unpenalized, X.shape[1], names).tolist()),
        truth=None if coef is None else Truth(coef != 0, coef),
        prepare=tuple(prepare or ()) if prepare is not None or np.isnan(X).any() else None,
    )


def _covariates(table: pd.DataFrame, categorical: Sequence[Any]) -> pd.DataFrame | None:
    columns = {str(name): typed(table[name], name in categorical) for name in table}
    return pd.DataFrame(columns) if columns else None
