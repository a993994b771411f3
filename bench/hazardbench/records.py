"""The records that flow from scenarios through methods to metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Masks = NDArray[np.bool_]
Groups = Mapping[str, Indices]


@dataclass(frozen=True)
class Split:
    """Disjoint row numbers of a replicate, and the folds that all methods tune on (one id a training row)."""

    train: Indices
    test: Indices
    folds: Indices


@dataclass(frozen=True)
class Prepared:
    """A split's matrices after a preparation that was learned on its training rows."""

    train: Floats
    test: Floats
    columns: Indices
    """The replicate's column that each of these came from."""
    eligible: Masks | None = None
    """After a screen: which of them passed it on all training rows, and on those of each tuning fold."""


@dataclass(frozen=True)
class Replicate:
    """One data set with its splits: one split for a simulation, ten for a repeat of 10-fold validation."""

    X: Floats
    y: NDArray[np.void]
    """The outcome as scikit-survival builds it, with the fields `event` and `time`."""
    splits: tuple[Split, ...]
    truth: Floats | None = None
    """True log hazard ratios, one a column. A real cohort has none."""
    groups: Groups | None = None
    features: tuple[str, ...] | None = None
    unpenalized: tuple[int, ...] = ()
    prepare: Callable[[Split, Masks | None], Prepared] | None = None
    """Takes a split, and the masks of its training rows that the method tunes on."""


@dataclass(frozen=True)
class Fit:
    """What a method made of one split. Each part is optional: a metric applies where its parts are."""

    coef: Floats | None = None
    """Log hazard ratios, one for each column of the replicate."""
    selected: NDArray[np.bool_] | None = None
    inclusion: Floats | None = None
    risk: Floats | None = None
    """Test rows' scores: higher means earlier."""
    train_risk: Floats | None = None
    log_hazard: bool = False
    """Whether the risks are log hazards centred on the training rows. Only those are pooled across splits."""
    survival: Floats | None = None
    """Test rows by `survival_times`."""
    survival_times: Floats | None = None
    converged: bool = True
    extras: Mapping[str, float] = field(default_factory=dict)
    """Further numbers, such as the chosen tuning value. Each becomes a metric of its own name."""


def places_among(columns: Indices, kept: Indices) -> Indices:
    """The positions of `columns` among the columns `kept`, which ascend. Those not kept are left out."""
    places = np.searchsorted(kept, columns)
    return places[kept.take(places, mode="clip") == columns]


def restrict(groups: Groups, kept: Indices) -> dict[str, Indices]:
    """The groups as positions among the columns `kept`. Groups left empty are dropped."""
    inside = {name: places_among(columns, kept) for name, columns in groups.items()}
    return {name: places for name, places in inside.items() if places.size}
