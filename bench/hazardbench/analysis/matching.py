"""Matching a new cohort to a stored model, and saying where the two differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hazardbench.analysis.model import Model
from hazardbench.cohort.features import as_floats
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import canonical
from hazardbench.errors import UserError
from hazardbench.records import Floats

# In standard deviations. A ranked feature that lies wholly outside its training values is off by 1.73.
_FAR = 1.5
_ENOUGH_SAMPLES = 10


def model_features(model: Model, X: NDArray[Any], features: Sequence[str]) -> tuple[Floats, NDArray[np.bool_]]:
    """The model's features, found by name or as R rewrote it, and which are absent. Those are all missing."""
    exact = {name: position for position, name in enumerate(features)}
    loose = {canonical(name): position for name, position in exact.items()}
    found = np.array([exact.get(name, loose.get(canonical(name), -1)) for name in model.features], dtype=np.intp)
    absent = found < 0
    spare = set() if absent.all() else set(model.unselected)
    if needed := [model.features[j] for j in np.flatnonzero(absent) if model.features[j] not in spare]:
        raise UserError(
            f"The file lacks {len(needed):,} of the model's {len(found) - len(spare):,} features: "
            f"{some(needed, 8)}. It has {some(features)}."
        )
    return np.where(absent, np.nan, as_floats(X[:, found])), absent


def differences(model: Model, X: Floats, absent: NDArray[np.bool_], clinical: pd.DataFrame) -> list[str]:
    """Notes on new levels, absent features and another scale."""
    notes = [
        f"Imputed {coding.column} where the model does not know the level ({len(new):,}): {some(new.unique())}."
        for coding in model.covariates.codings
        if len(new := coding.strangers(clinical[coding.column]))
    ]
    if not model.spread:
        return notes
    p, names, spread = absent.size, np.array(model.features), np.array(model.spread)
    weight = (spread * model.coef[:p]) ** 2
    if absent.any():
        notes.append(
            f"Used training means for absent features that were not selected ({absent.sum():,}): "
            f"{some(names[absent])}. They hold {weight[absent].sum() / weight.sum():.1%} of the squared effects per SD."
        )
    far = np.abs(model.prepared(X, clinical)[:, :p].mean(axis=0) - model.mean[:p]) > _FAR * spread
    if len(X) >= _ENOUGH_SAMPLES and weight[far].sum() > weight.sum() / 2:
        notes.append(
            f"Warning: features lie far from the fitted cohort's values ({far.sum():,}): {some(names[far])}. "
            "If this file is on another scale, such as counts against logs, its risks are wrong."
        )
    return notes
