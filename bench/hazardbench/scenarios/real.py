"""Real data: a cohort as repeated pre-validation, and a matrix for plasmode scenarios."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hazardbench.cohort import Cohort, CohortSpec, load_cohort, load_matrix, make_preparation
from hazardbench.files import Matrix
from hazardbench.records import Masks, Prepared, Replicate, Split
from hazardbench.scenarios.splits import make_split
from hazardbench.scenarios.streams import Streams
from hazardbench.study import Validation
from hazardbench.study.design import Plasmode
from sparsehazard import make_folds


def validate(scenario: Validation, streams: Streams) -> Replicate:
    """One repeat of cross-validation. Nothing is learned from the data here: that waits for each split."""
    cohort = real_cohort(scenario.data)
    y = streams.rng("permutation").permutation(cohort.y) if scenario.permute else cohort.y
    ids = make_folds(y["event"], scenario.folds, stratify=scenario.stratify, random_state=streams.rng("splits"))
    splits = tuple(make_split(ids == fold, y, scenario, streams, fold) for fold in np.unique(ids))
    prepare = partial(_prepare, cohort, y)
    return Replicate(cohort.X, y, splits, groups=cohort.groups, features=cohort.features, prepare=prepare)


def _prepare(cohort: Cohort, y: NDArray[np.void], split: Split, tuning: Masks | None) -> Prepared:
    train = cohort.X[split.train]
    steps = make_preparation(cohort).fit(train, y[split.train], tuning)
    return Prepared(steps.transform(train), steps.transform(cohort.X[split.test]), steps.kept_, steps.eligible_)


def real_cohort(spec: CohortSpec) -> Cohort:
    return _cohort(spec.model_dump_json(), _stamps(*spec.files.values()))


def real_matrix(spec: Plasmode) -> Matrix:
    return _matrix(spec, _stamps(spec.path))


def _stamps(*paths: Path) -> tuple[int, ...]:
    """Part of a cache's key, so that a file is read again once it has changed."""
    return tuple(path.stat().st_mtime_ns for path in paths if path.exists())


@lru_cache(maxsize=1)
def _cohort(spec: str, stamps: tuple[int, ...]) -> Cohort:
    return load_cohort(CohortSpec.model_validate_json(spec))


@lru_cache(maxsize=1)
def _matrix(spec: Plasmode, stamps: tuple[int, ...]) -> Matrix:
    matrix = load_matrix(spec.path, genes_in_rows=spec.genes_in_rows)
    X = np.array(matrix.X, dtype=float, order="C")
    if spec.standardize:  # This defines the population that rows are drawn from, and sees no outcome.
        X -= X.mean(axis=0)
        X /= np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
    return replace(matrix, X=X)
