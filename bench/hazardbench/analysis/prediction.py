"""A stored model on new patients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.analysis.accuracy import accuracy_blocks, measured
from hazardbench.analysis.matching import differences, model_features
from hazardbench.analysis.model import Model
from hazardbench.cohort import CohortSpec
from hazardbench.cohort.columns import without_columns
from hazardbench.cohort.features import (
    count_missing,
    from_columns,
    from_rows,
    looks_like_genes_in_rows,
    read_features,
    sample_ids,
)
from hazardbench.cohort.join import clinical_columns, read_sources
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import canonical, describe, labels
from hazardbench.cohort.spec import Sources
from hazardbench.files import Matrix
from hazardbench.outputs import OutputFolder
from hazardbench.records import Dataset, Fit, Replicate, Split
from hazardbench.report.page import Section, write_page


@dataclass(frozen=True)
class Prediction:
    table: pd.DataFrame
    """`sample`, `risk`, and `survival_T` for each time T."""
    notes: list[str]


def predict(model: Model, sources: Sources, times: Sequence[float] = ()) -> Prediction:
    """Score every sample of a file, in its order. Features are found by name."""
    needed = list(dict.fromkeys([*model.clinical_columns, *(model.design.strata if times else ())]))
    if needed:
        matrix, table, ids = read_sources(sources, needed)
        clinical = clinical_columns(table, ids, needed).reindex(describe(matrix.samples)["patient"])
    else:
        matrix = read_features(sources.features, partial(_orient, model=model, sources=sources))
        clinical = pd.DataFrame(index=range(len(matrix.samples)))
    clinical.index = pd.Index(matrix.samples, name="sample")
    X, absent = model_features(model, matrix.X, matrix.features)
    scores = pd.DataFrame({"sample": matrix.samples, "risk": model.risk(X, clinical)})
    if times:
        strata = model.design.read_strata(clinical)
        survival = model.survival(scores["risk"].to_numpy(), np.array(times, dtype=float), strata)
        scores = scores.assign(**{f"survival_{t:.15g}": s for t, s in zip(times, survival.T, strict=True)})

    incomplete = (count_missing(X[:, ~absent]) > 0) | clinical.isna().to_numpy().any(axis=1)
    unscored = scores.isna().any(axis=1)
    notes = [
        f"{what} ({rows.sum():,}): {some(scores['sample'][rows])}."
        for what, rows in [
            ("Imputed missing values of samples", incomplete & ~unscored),
            ("Left blank the samples without an offset or a fitted stratum", unscored),
        ]
        if rows.any()
    ]
    return Prediction(scores, [*notes, *differences(model, X, absent, clinical)])


def validate(model: Model, spec: CohortSpec, out: Path | str | None = None) -> str:
    """Judge the model on a new cohort, and return what the terminal shows. `out` gets a report."""
    cohort, target = model.design.load(spec, model.clinical_columns)
    X, absent = model_features(model, cohort.X, cohort.features)
    risk = model.risk(X, cohort.clinical)
    rows = np.arange(len(X))
    replicate = Replicate(Dataset(X, target), (Split(rows[:0], rows, rows[:0]),))
    found = measured(replicate, [Fit(risk=risk, log_hazard=True)])
    if out is not None:
        blocks = accuracy_blocks(found, target, risk, ", ".join(spec.time), "the stored model's risk")
        notes = [*cohort.notes, *differences(model, X, absent, cohort.clinical)]
        sections = [Section("Accuracy", blocks), Section("Data", notes)]
        write_page(OutputFolder(out), f"{model.method} validated on {spec.features.name}", sections)
    return "\n".join([*cohort.notes, "", "Validated:", *(f"  {name}: {value}" for name, value in found.items())])


def _orient(table: pd.DataFrame, model: Model, sources: Sources) -> Matrix:
    """Features lie wherever more of the model's are found: in the header, or in a leading column."""
    wanted = set(map(canonical, model.features))
    table = without_columns(table, sources.drop)

    def count(names: Iterable[object]) -> int:
        return len(wanted.intersection(map(canonical, names)))

    in_rows = max(count(labels(column)) for _, column in table.iloc[:, :2].items())
    in_header = count(table.columns)
    if in_rows > in_header or (in_rows == in_header and looks_like_genes_in_rows(table)):
        return from_rows(table)
    return from_columns(table, sample_ids(table, sources.id))
