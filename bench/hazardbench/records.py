"""The records that flow from scenarios through learners to metrics."""

import hashlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsehazard import Target

Floats = NDArray[Any]
Indices = NDArray[np.intp]
Masks = NDArray[np.bool_]
Groups = Mapping[str, Indices]


@dataclass(frozen=True)
class Truth:
    """What a design knows of its columns: which have an effect and, where there are any, the log hazard ratios."""

    support: Masks
    coef: Floats | None = None


@dataclass(frozen=True)
class Dataset:
    """Rows with their features, clinical covariates and target."""

    X: NDArray[Any]
    target: Target
    covariates: pd.DataFrame | None = None
    """Numbers and categories, which are coded and imputed in each split and are always in the model."""
    features: tuple[str, ...] | None = None
    groups: Groups | None = None
    blocks: Groups | None = None
    """The columns of each kind of omics."""
    unpenalized: tuple[int, ...] = ()
    """The columns of X that are always in the model."""
    truth: Truth | None = None
    prepare: tuple[str, ...] | None = None
    """The steps that each split learns, besides imputation. With None, methods get X as it is."""
    normal: NDArray[Any] | None = None
    """Samples of normal tissue, which only the fold-change filter sees."""
    external: Masks | None = None
    """The rows of a cohort that no method trains on."""
    samples: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was read, joined, set aside and mapped."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.features or tuple(f"x{column + 1}" for column in range(self.X.shape[1]))

    def keeping(self, columns: Indices) -> "Dataset":
        """With only some of a cohort's features, in their order."""
        return replace(
            self,
            X=self.X[:, columns],
            features=tuple(np.take(self.names, columns).tolist()),
            groups=restrict(self.groups or {}, columns) or None,
            blocks=restrict(self.blocks or {}, columns) or None,
            normal=None if self.normal is None else self.normal[:, columns],
        )


@dataclass(frozen=True)
class Split:
    """Disjoint row numbers, the folds that all methods tune on (one id a training row), and their seed."""

    train: Indices
    test: Indices
    folds: Indices
    seed: int = 0


@dataclass(frozen=True)
class Replicate:
    """One data set with its splits: one split for a simulation, ten for a repeat of 10-fold validation."""

    data: Dataset
    splits: tuple[Split, ...]
    horizons: tuple[float, ...] = ()
    """The times at which predictions are judged."""

    X = property(lambda self: self.data.X)
    y = property(lambda self: self.data.target.y)
    groups = property(lambda self: self.data.groups)
    features = property(lambda self: self.data.features)
    unpenalized = property(lambda self: self.data.unpenalized)
    truth = property(lambda self: self.data.truth and self.data.truth.coef, doc="The true log hazard ratios, or None.")

    def read_only(self) -> "Replicate":
        """For users' metrics. Methods are not given this, since numba would compile their kernels a second time."""
        X = self.X.view()
        X.flags.writeable = False
        return replace(self, data=replace(self.data, X=X, truth=deepcopy(self.data.truth)))

    @cached_property
    def fingerprint(self) -> str:
        """Tells this draw from another in one pass over X. Single precision hides a processor's last digits."""
        numbers = [self.X.sum(axis=0), self.X[0], self.data.target.time, self.data.target.event]
        numbers += [np.r_[split.train, split.folds] for split in self.splits]
        return data_digest(self.data, *(np.float32(array) for array in numbers))


@dataclass(frozen=True)
class Fit:
    """What a method made of one split. Each part is optional: a metric applies where its parts are."""

    coef: Floats | None = None
    """Log hazard ratios, one for each column of the replicate."""
    selected: Masks | None = None
    inclusion: Floats | None = None
    risk: Floats | None = None
    """Test rows' scores: higher means earlier."""
    train_risk: Floats | None = None
    log_hazard: bool = False
    """Whether the risks are log hazards centred on the training rows, with any offset added. Only those are pooled."""
    survival: Floats | None = None
    """Test rows by `survival_times`."""
    survival_times: Floats | None = None
    converged: bool = True
    extras: Mapping[str, float] = field(default_factory=dict)
    """Further numbers, such as the chosen tuning value. Each becomes a metric of its own name."""
    warning: str = ""
    """What the method said where it did not converge."""
    importance: Floats | None = None
    """Ranks the columns: higher means more likely to have an effect, and 0 is the least."""
    interval: Floats | None = None
    """Each column's 95% interval, as (low, high)."""
    sets: Masks | None = None
    """Credible sets by columns. Each claims to hold a column with an effect."""


@dataclass(frozen=True)
class Wanted:
    """The parts of a fit that are costly to make or to keep, and so come only when a metric needs them."""

    parts: frozenset[str] = frozenset()
    """Of "curves", "interval" and "sets"."""
    horizons: tuple[float, ...] = ()
    """Further times of the survival curves."""

    def __str__(self) -> str:
        return " ".join([*sorted(self.parts), *map(repr, self.horizons)])

    def is_in(self, stored: str) -> bool:
        return set(str(self).split()) <= set(stored.split())


def curve_times(training: Target) -> Floats:
    """Where a survival curve is read, apart from any horizons."""
    return np.unique(np.quantile(training.time, np.linspace(0.05, 0.95, 30)))


def data_digest(data: Dataset, *arrays: Any) -> str:
    """Of some `arrays`, and of all that a data set holds besides its features, times and events."""
    hashed = hashlib.sha256(repr((data.unpenalized, data.target.sampled)).encode())
    covariates = None if data.covariates is None else pd.util.hash_pandas_object(data.covariates, index=False)
    others: list[Any] = [covariates, data.target.patient, *data.target.options.values(), *(data.groups or {}).values()]
    others += (data.blocks or {}).values()
    for array in (*arrays, *others, data.truth.support if data.truth else None):
        if array is not None:
            hashed.update(str(np.shape(array)).encode())
            hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()[:20]


def stack(targets: Sequence[Target]) -> Target:
    """Targets one below the other. No patient of one is a patient of another."""
    if len(targets) == 1:
        return targets[0]

    def joined(parts: list[Any]) -> Any:
        return None if parts[0] is None else np.concatenate(parts)

    entries = [np.full(len(one), -1.0) if one.entry is None else one.entry for one in targets]
    patients = [None if one.patient is None else np.char.add(f"{k} ", one.patient) for k, one in enumerate(targets)]
    return Target(
        **{
            name: joined([getattr(one, name) for one in targets])
            for name in ("event", "time", "weight", "strata", "offset")
        },
        entry=joined(entries) if any(one.entry is not None for one in targets) else None,
        patient=joined(patients),
        sampled=any(one.sampled for one in targets),
    )


def row_name(method: str, suffix: str) -> str:
    """One fit may give several rows of a table: `lasso.min` and `lasso.1se`."""
    return f"{method}.{suffix}" if suffix else method


def places_among(columns: Indices, kept: Indices) -> Indices:
    """The positions of `columns` among the columns `kept`, which ascend. Those not kept are left out."""
    places = np.searchsorted(kept, columns)
    return places[kept.take(places, mode="clip") == columns]


def restrict(groups: Groups, kept: Indices) -> dict[str, Indices]:
    """The groups as positions among the columns `kept`. Groups left empty are dropped."""
    inside = {name: places_among(columns, kept) for name, columns in groups.items()}
    return {name: places for name, places in inside.items() if places.size}
