"""A stored model on new patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardbench.analysis.matching import is_training_cohort, score_rows, time_unit_mismatch
from hazardbench.analysis.model import Model
from hazardbench.cohort import CohortSpec, Sources
from hazardbench.cohort.load import load_samples
from hazardbench.cohort.notes import some
from hazardbench.errors import UserError
from hazardbench.records import Floats
from sparsehazard import Target


@dataclass(frozen=True)
class Prediction:
    table: pd.DataFrame
    """`sample`, `risk`, and `survival_T` for each time T."""
    notes: list[str]
    prepared: Floats
    """For each row of the table, the columns that the model's coefficients multiply."""
    aligned: bool


@dataclass(frozen=True)
class External:
    """Another cohort's outcomes, with the model's risks."""

    spec: CohortSpec
    target: Target
    clinical: pd.DataFrame
    """The columns that the model takes, as they were read."""
    prepared: Floats
    """The columns that its coefficients multiply."""
    risk: Floats
    aligned: bool
    times: list[float]
    """Those that the user named."""
    unit_mismatch: str
    """Why its times cannot be held against the model's survival, if they cannot."""
    notes: list[str]


def predict(model: Model, sources: Sources, times: Sequence[float] = (), align: bool = False) -> Prediction:
    """Score every sample of a file, in its order. Features are found by name.

    Parameters
    ----------
    model : Model
        From `read_model`.
    sources : Sources
        The files of the samples.
    times : list of float
        The times at which to give survival.
    align : bool
        Whether the cohort is put on the fitted one's scale, by its ranks.
    """
    needed = list(dict.fromkeys([*model.clinical_columns, *(model.design.strata if times else ())]))
    matrix, clinical = load_samples(sources, model.known_features, needed)
    prepared, risk, notes = score_rows(model, matrix, clinical, align)
    scores = pd.DataFrame({"sample": matrix.samples, "risk": risk})
    if times:
        survival = model.survival(risk, np.array(times, dtype=float), model.design.read_strata(clinical))
        scores = scores.assign(**{f"survival_{t:.15g}": s for t, s in zip(times, survival.T, strict=True)})
        notes += ["Survival is by the baseline hazard of the first cohort that was fitted."] * model.aligned
    if (blank := scores["sample"][scores.isna().any(axis=1)]).size:
        notes.append(f"Left blank the samples without an offset or a fitted stratum ({blank.size:,}): {some(blank)}.")
    return Prediction(scores, notes, prepared, align or model.aligned)


def with_outcomes(model: Model, spec: CohortSpec, scored: Prediction, times: Sequence[float] = ()) -> External:
    """A cohort's outcomes beside the risks that `predict` gave, which no outcome has shaped."""
    cohort, target = model.design.load(spec, model.clinical_columns, model.known_features)
    # A cohort has the first of the rows that share an id.
    first = scored.table["sample"].drop_duplicates()
    rows = pd.Series(first.index, first)[list(cohort.samples)].to_numpy()
    risk, notes = scored.table["risk"].to_numpy()[rows], [*cohort.notes, *scored.notes]
    if is_training_cohort(model, target, risk):
        raise UserError(
            "These are the patients that the model was fitted to, so they cannot validate it. The report of `fit` has "
            "its pre-validated accuracy. For their risks alone, leave out --time and --event."
        )
    if (mismatch := time_unit_mismatch(model, target, risk)) and times:
        raise UserError(mismatch)
    prepared = scored.prepared[rows]
    return External(spec, target, cohort.clinical, prepared, risk, scored.aligned, list(times), mismatch, notes)
