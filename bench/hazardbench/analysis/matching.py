"""Matching a new cohort to a stored model, and refusing one that is on another scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from hazardbench.analysis.model import Model, Scale
from hazardbench.cohort.features import as_floats
from hazardbench.cohort.names import match_features
from hazardbench.cohort.notes import some
from hazardbench.cohort.pooling import OTHER_UNIT
from hazardbench.errors import UserError
from hazardbench.files import Matrix
from hazardbench.files.cells import numbers
from hazardbench.records import Floats
from sparsehazard import Target
from sparsehazard.preprocessing.maps import may_be_counts

_SHIFT = 1.5
"""In standard deviations. A ranked feature that lies wholly outside its training values is off by 1.73."""
_ENOUGH = 10
_MOST_LACKING = 0.1
_ABSURD_RISK = 10
_ALIGNED = (
    "Aligned each feature by its ranks in this cohort, without its outcome. Risks order its patients; their "
    "level, and so absolute survival, assumes a like mix of patients as in the fitted cohort."
)


def score_rows(model: Model, matrix: Matrix, clinical: pd.DataFrame, align: bool) -> tuple[Floats, Floats, list[str]]:
    """A new cohort's prepared columns and risks, and notes on how it differs."""
    align = align or model.aligned
    if align and model.features and not model.spread:
        raise UserError("This model does not hold its features' spreads, which --align needs. Fit it again.")
    matrix, notes = _normalised(model, matrix, align)
    found = match_features(model.features, matrix.features)
    notes += _absent(model, found < 0, matrix.features) + [_ALIGNED] * align
    X = np.where(found < 0, np.nan, as_floats(matrix.X[:, found]))
    notes += _check_covariates(model, clinical)
    if model.features and not align:
        _check_features(model, X, matrix, clinical)
    prepared = model.prepared(X, clinical, align)
    risk = model.risk(prepared, clinical)
    if pd.Series(np.abs(risk)).median() > _ABSURD_RISK:
        raise UserError(f"Most hazard ratios would pass {np.exp(_ABSURD_RISK):,.0f}. A column must be in another unit.")
    incomplete = np.isnan(X[:, found >= 0]).any(axis=1) | clinical.isna().to_numpy().any(axis=1)
    if (imputed := clinical.index[incomplete & ~np.isnan(risk)]).size:
        notes.append(f"Imputed missing values of samples ({imputed.size:,}): {some(imputed)}.")
    return prepared, risk, notes


def _normalised(model: Model, matrix: Matrix, align: bool) -> tuple[Matrix, list[str]]:
    """Where the model normalises counts, its known features so treated, under its own names for them."""
    if not (model.depth and model.features):
        return matrix, []
    found, reference = match_features(model.known_features, matrix.features), model.depth.reference
    names, X = np.compress(found >= 0, model.known_features).tolist(), as_floats(matrix.X[:, found[found >= 0]])
    if not may_be_counts(X):
        if align:  # Another platform has no depth.
            return matrix, []
        raise UserError("The model takes counts, and these values are logged or centred. Give counts, or use --align.")
    lacking = sorted(reference.keys() - set(np.compress(~np.isnan(X).all(axis=0), names)))
    what = f"{len(lacking):,} of the {len(reference):,} genes that give a sample's depth: {some(lacking)}"
    if len(lacking) > _MOST_LACKING * len(reference):
        raise UserError(f"The file lacks {what}. Give the counts of all genes, or fit again with --shared-with.")
    normalised = replace(matrix, X=model.depth.apply(X, names), features=tuple(names))
    return normalised, [f"Did without {what}."] if lacking else []


def _absent(model: Model, absent: NDArray[np.bool_], features: Sequence[str]) -> list[str]:
    if not absent.any():
        return []
    names = np.array(model.features)
    needed = absent.all() | ~(np.isin(names, model.unselected) | model.dense)
    if (lacking := names[absent & needed]).size:
        raise UserError(
            f"The file lacks {lacking.size:,} of the model's {needed.sum():,} features: {some(lacking, 8)}. It has "
            f"{some(features)}. Map other ids with --gene-map, or fit again with --shared-with."
        )
    weight = np.square(np.multiply(model.spread or 1, model.coef[: names.size]))
    share = weight[absent].sum() / weight.sum()
    held = f"({absent.sum():,}): {some(names[absent])}. They hold {share:.1%} of the squared effects per SD."
    if model.dense and share > 0.5:
        raise UserError(f"The file lacks most of the model {held} Fit it again with --shared-with.")
    return [f"Used training means for absent features{'' if model.dense else ' that were not selected'} {held}"]


def _check_features(model: Model, X: Floats, matrix: Matrix, clinical: pd.DataFrame) -> None:
    if scales := model.scales:
        found = match_features(list(scales), matrix.features)
        table = pd.DataFrame(as_floats(matrix.X[:, found[found >= 0]]), columns=np.compress(found >= 0, list(scales)))
    else:  # Format 1 knows only the prepared features' means and spreads.
        moments = zip(model.features, model.mean, model.spread, strict=False)
        scales = {name: Scale(low=mean - 3 * sd, high=mean + 3 * sd, mean=mean, sd=sd) for name, mean, sd in moments}
        prepared = np.where(np.isnan(X), np.nan, model.prepared(X, clinical)[:, : X.shape[1]])
        table = pd.DataFrame(prepared, columns=model.features)[list(scales)]
    table = table.dropna(axis="columns", how="all")
    # One unusual patient may stray in a few features, and a group at high risk may be shifted in the model's own.
    far, main = _strays(table, scales), table.loc[:, table.columns.isin(model.features)]
    if not far and main.size >= _ENOUGH:
        far = _strays(main, scales)
    shifted = [name for name in table if abs(table[name].median() - scales[name].mean) > _SHIFT * scales[name].sd]
    if not far and len(table) >= _ENOUGH and len(shifted) > table.shape[1] / 2:
        far = shifted
    if far:
        raise UserError(
            f"The features are on another scale than the fitted cohort's: {_example(table[far[0]], scales[far[0]])}. "
            "Bring them to that scale, or use --align."
        )


def _check_covariates(model: Model, clinical: pd.DataFrame) -> list[str]:
    notes = []
    for coding in model.covariates.codings:
        name = coding.column
        if len(new := coding.strangers(clinical[name])):
            notes.append(
                f"Imputed {name} where the model does not know the level ({len(new):,}): {some(new.unique())}."
            )
        if coding.fences:
            values, (low, high) = numbers(clinical[name]), coding.fences
            if (scale := model.covariate_scales.get(name)) and _strays(values.to_frame(name), {name: scale}):
                raise UserError(
                    f"A covariate is on another scale than the fitted cohort's: {_example(values, scale)}. "
                    f"Convert it with --rescale {name}=FACTOR."
                )
            if (far := clinical.index[(values < low) | (values > high)]).size:
                notes.append(f"Clipped outlying values of {name} ({far.size:,}): {some(far)}.")
    return notes


def _strays(table: pd.DataFrame, scales: Mapping[str, Scale]) -> list[str]:
    """If most values lie well outside their columns' ranges, the columns by how often. The fewer, the further out."""
    if not (count := table.count().sum()):
        return []
    low, high = np.transpose([(scales[name].low, scales[name].high) for name in table])
    margin = 0.25 + 2 / count
    # Counts are skewed: their logarithms are only a small part of the range below them, but many times smaller.
    floor = np.maximum(low - margin * (high - low), np.where(low > 0, low / (1 + 4 * margin), -np.inf))
    outside = ((table < floor) | (table > high + margin * (high - low))).sum()
    return list(outside.sort_values(ascending=False).index) if outside.sum() > count / 2 else []


def _example(values: Any, scale: Scale) -> str:
    return f"{values.name} is about {values.median():.4g}, and was from {scale.low:.4g} to {scale.high:.4g}"


def is_training_cohort(model: Model, target: Target, risk: Floats) -> bool:
    """A model stores no patient. But no other cohort has its very tertiles of risk and its longest time."""
    if not model.cut_offs or np.unique(risk).size <= _ENOUGH or target.time.max() != model.longest_time:
        return False
    from hazardbench.metrics.measures import tertile_cut_offs  # Plain scoring needs no measure, and they import slowly.

    return bool(np.allclose(tertile_cut_offs(risk), model.cut_offs, rtol=0, atol=1e-4 * risk.std()))


def time_unit_mismatch(model: Model, target: Target, risk: Floats) -> str:
    """Why a cohort's times cannot be in the fitted unit, if they cannot. A short follow-up has few events."""
    ratio = target.time.max() / model.longest_time
    too_long = ratio > OTHER_UNIT or (ratio > OTHER_UNIT / 2 and np.median(target.time) > model.longest_time)
    if too_short := ratio < 2 / OTHER_UNIT:
        steps = np.unique(np.quantile(target.time, np.linspace(0, 1, 50)))
        survival = model.survival(risk, steps, target.strata)[np.arange(risk.size), np.searchsorted(steps, target.time)]
        expected, observed = np.nansum(-np.log(survival.clip(1e-12))), target.event.sum()
        too_short = observed > 3 * expected and scipy.stats.poisson.sf(observed - 1, expected) < 0.01
    if not (too_long or too_short):
        return ""
    return (
        f"This cohort's times reach {target.time.max():g} and the fitted one's {model.longest_time:g}, so their units "
        "seem to differ. Convert each column of times with --rescale COL=FACTOR; 30.44 takes months to days."
    )
