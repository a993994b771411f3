"""Several cohorts as one data set, whatever platform each was measured on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from hazardbench.cohort.covariates import typed
from hazardbench.cohort.features import as_floats
from hazardbench.cohort.names import match_features
from hazardbench.cohort.notes import some
from hazardbench.errors import UserError
from hazardbench.records import Dataset, Floats, stack
from sparsehazard import Target
from sparsehazard.likelihood.baseline import NO_STRATUM

MIN_ALIGNED = 20
OTHER_UNIT = 8
"""Two cohorts whose spreads or longest times differ by this factor are taken to have different units."""


def normal_scores(X: NDArray[Any]) -> Floats:
    """Each column by its own ranks, as a standard normal's quantiles. Ties share a score, and NaN stays."""
    if len(X) < MIN_ALIGNED:
        raise UserError(f"To be scaled by its own ranks, a cohort needs {MIN_ALIGNED} samples, and this has {len(X)}.")
    X = as_floats(X)
    ranks = pd.DataFrame(X).rank().to_numpy() if np.isnan(X).any() else scipy.stats.rankdata(X, axis=0)
    return scipy.special.ndtri((ranks - 0.5) / np.maximum(np.count_nonzero(~np.isnan(X), axis=0), 1))


def pool(cohorts: Sequence[Dataset]) -> Dataset:
    """The features and covariates that all have. Each cohort is scaled by itself, and has its own baseline."""
    first = cohorts[0]
    if any(step.partition(":")[0] not in ("screen", "impute", "rank", "clip") for step in first.prepare or ()):
        raise UserError("Pooled cohorts are each in normal scores, which need no log and suit no filter of expression.")
    found = np.array([match_features(first.names, one.names) for one in cohorts])
    if not (shared := np.flatnonzero((found >= 0).all(axis=0))).size:
        raise UserError(f"The cohorts share no feature: {'; '.join(some(one.names, 3) for one in cohorts)}.")
    X = np.vstack([normal_scores(one.X[:, columns[shared]]) for one, columns in zip(cohorts, found, strict=True)])
    table = pd.concat([pd.DataFrame(one.covariates) for one in cohorts], join="inner", keys=range(len(cohorts)))
    for name, spreads in table.select_dtypes("number").groupby(level=0).std().items():
        if spreads.max() > OTHER_UNIT * spreads[spreads > 0].min():
            raise UserError(f"The cohorts seem to have {name!r} in different units. Bring it to one with --rescale.")
    covariates = {name: typed(table[name].reset_index(drop=True), categorical=False) for name in table}
    return replace(
        first.keeping(shared),
        X=X,
        target=_stacked([one.target for one in cohorts]),
        covariates=pd.DataFrame(covariates) if covariates else None,
        normal=None,
        samples=tuple(sample for one in cohorts for sample in one.samples),
        notes=(
            *(f"Cohort {number}: {note}" for number, one in enumerate(cohorts, 1) for note in one.notes),
            f"Pooled the {shared.size:,} features that all have, each cohort in its own normal scores.",
        ),
    )


def _stacked(targets: Sequence[Target]) -> Target:
    """The first cohort's strata keep their names, so that its baselines serve new patients."""
    strata = [np.full(len(one), NO_STRATUM) if one.strata is None else one.strata for one in targets]
    strata[1:] = [np.char.add(f"(cohort {number}) ", labels) for number, labels in enumerate(strata[1:], 2)]
    return stack([replace(one, strata=labels) for one, labels in zip(targets, strata, strict=True)])
