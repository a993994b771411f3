"""Which rows each fold of a cross-validation trains on."""

from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsehazard.errors import InputError, require
from sparsehazard.inputs.checks import check_number
from sparsehazard.inputs.target import Data, Target
from sparsehazard.kernels.arrays import Indices, Mask


def make_folds(
    event: ArrayLike, n_folds: int, *, stratify: bool = True, random_state: Any = None, patient: ArrayLike | None = None
) -> Indices:
    """One fold id a row, from 0. Every fold has an event, so there are no more folds than events.

    Rows with the same `patient` share a fold.
    """
    check_number("the number of folds", n_folds, 2, whole=True)
    event = np.asarray(event, dtype=bool)
    if patient is not None:
        whose = np.unique(patient, return_inverse=True)[1]
        return make_folds(np.bincount(whose, event) > 0, n_folds, stratify=stratify, random_state=random_state)[whose]
    rows = np.random.default_rng(random_state).permutation(event.size)
    if stratify:
        rows = rows[np.argsort(~event[rows], kind="stable")]
    ids = np.empty(event.size, dtype=np.intp)
    ids[rows] = np.arange(event.size) % n_folds
    return _merge_eventless(ids, event)


def _merge_eventless(ids: Indices, event: Mask) -> Indices:
    """Renumber from 0, and share the folds without an event among the others."""
    require(event.sum() >= 2, f"cross-validation needs at least two events, and there are {event.sum()}")
    ids = np.unique(ids, return_inverse=True)[1]
    kept = np.bincount(ids, weights=event) > 0
    require(kept.sum() >= 2, "all events fall in one fold: use other folds, or stratify them")
    return np.where(kept, np.cumsum(kept) - 1, (np.cumsum(~kept) - 1) % kept.sum())[ids]


def _listed(cv: Any, event: Mask) -> list[Any]:
    """A splitter's splits, or the splits or fold ids given."""
    if isinstance(cv, str) or not hasattr(cv, "split"):
        return list(cv) if isinstance(cv, Iterable) else []
    try:
        return list(cv.split(np.empty((event.size, 0)), event))
    except ValueError as error:
        raise InputError(f"cv cannot split the rows: {error} If it needs groups, pass list(cv.split(...))") from None


def _mark_training(splits: list[Any], n: int) -> Mask:
    training = np.zeros((len(splits), n), dtype=bool)
    try:
        for mask, (train, _) in zip(training, splits, strict=True):
            mask[train] = True
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"cv's splits must be (train, test) pairs of positions among {n} rows: {error}") from None
    return training


def draw_folds(target: Target, n_folds: int, *, stratify: bool = True, random_state: Any = None) -> Indices:
    """As `make_folds`, but the rows are dealt in order of time, so the folds are the same however they are sorted."""
    event = target.event & (target.weight > 0)
    order = np.lexsort((event, target.time))
    patient = None if target.patient is None else target.patient[order]
    ids = make_folds(event[order], n_folds, stratify=stratify, random_state=random_state, patient=patient)
    return ids[np.argsort(order)]


def training_masks(
    cv: Any, target: Target, *, stratify: bool = True, random_state: Any = None, repeats: int = 1
) -> Mask:
    """All rows, then each fold's training rows. `cv` is as `TunedCox` describes it.

    The first of the `repeats` has the folds of `cv`, and each further one draws as many.
    """
    n = len(target)
    event = target.event & (target.weight > 0)
    everyone = np.ones((1, n), dtype=bool)
    if cv is None:
        require(repeats == 1, "repeats needs folds, but cv is None")
        return everyone
    draw = partial(draw_folds, target, stratify=stratify, random_state=np.random.default_rng(random_state))
    if isinstance(cv, Integral):
        first = draw(int(cv))
    elif not all(map(pd.api.types.is_scalar, given := _listed(cv, event))):
        training = _mark_training(given, n)
        if np.any(np.sum(~training, axis=0) != 1):  # not a partition, so there is nothing to merge into
            require(repeats == 1, "repeats needs cv to be a number of folds, or to hold out each row once")
            usable = (training & event).any(axis=1) & (~training & event).any(axis=1)
            require(usable.sum() >= 2, "cv must give at least two splits that have events on both sides")
            return np.vstack([everyone, training[usable]])
        first = _merge_eventless(training.argmin(axis=0), event)
    else:
        require(len(given) == n, f"cv must be a number of folds, a splitter, splits, or a fold id for all {n} rows")
        ids = pd.factorize(pd.Series(given), sort=True)[0]
        require(ids.min() >= 0, f"cv has no fold id in row {ids.argmin()} (from 0)")
        first = _merge_eventless(ids, event)
    n_folds = int(cv) if isinstance(cv, Integral) else int(first.max()) + 1
    further = [draw(n_folds) for _ in range(repeats - 1)]
    if further and np.array_equal(further[0], first):  # The folds given were drawn from the same seed.
        further = [*further[1:], draw(n_folds)]
    partitions = [first, *further]
    return np.vstack([everyone, *(ids != np.arange(ids.max() + 1)[:, None] for ids in partitions)])


def check_eligible(eligible: Any, n_masks: int, data: Data) -> Mask | None:
    """For each mask of training rows, the columns that pass a screen on these rows, and the unpenalised ones."""
    if eligible is None:
        return None
    eligible, shape = np.array(eligible, dtype=bool), (n_masks, data.X.shape[1])
    require(eligible.shape == shape, f"eligible must have the shape {shape}, not {eligible.shape}")
    eligible[:, data.unpenalized] = True
    return eligible
