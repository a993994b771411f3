"""A cohort, ready to fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sksurv.util import Surv

from hazardbench.cohort.columns import find_column
from hazardbench.cohort.features import count_missing
from hazardbench.cohort.join import clinical_columns, outcomes, read_sources, rows_of
from hazardbench.cohort.leaks import copies_of_outcome
from hazardbench.cohort.notes import set_aside
from hazardbench.cohort.pathways import map_pathways
from hazardbench.cohort.patients import find_patients, refuse_hidden_repeats
from hazardbench.cohort.samples import describe
from hazardbench.cohort.spec import CohortSpec
from hazardbench.errors import UserError
from hazardbench.records import Groups, restrict


@dataclass(frozen=True)
class Cohort:
    """One row a patient, in the order of their ids, so that the order in the files changes nothing."""

    X: NDArray[Any]
    """As read, with missing values: a method gets it only through `make_preparation`."""
    y: NDArray[np.void]
    samples: tuple[str, ...]
    features: tuple[str, ...]
    groups: Groups | None
    clinical: pd.DataFrame
    """The further columns that were asked for."""
    normal: NDArray[Any]
    """The samples of normal tissue, which only the fold-change filter sees."""
    prepare: tuple[str, ...]
    notes: tuple[str, ...]
    """What was read, joined, set aside and mapped."""

    def without(self, rows: NDArray[np.bool_], what: str) -> Self:
        """The cohort less some rows, with a note that says `what` they were."""
        if not rows.any():
            return self
        samples = np.array(self.samples, dtype=object)
        return replace(
            self,
            X=self.X[~rows],
            y=self.y[~rows],
            samples=tuple(samples[~rows]),
            clinical=self.clinical[~rows],
            notes=(*self.notes, *set_aside(what, samples[rows])),
        )


def load_cohort(spec: CohortSpec, columns: Sequence[str] = ()) -> Cohort:
    """Read and join a cohort's files. The clinical `columns` are kept beside the features, not among them."""
    matrix, table, ids = read_sources(spec, [*spec.time, spec.event, *columns])
    patient = find_column(table, spec.patient) if spec.patient else None
    own = {find_column(table, name) for name in (*spec.time, spec.event)}
    if twice := [name for name in columns if find_column(table, name) in own]:
        raise UserError(f"Column {twice[0]!r} is the outcome, so it cannot also predict it.")
    outcome = outcomes(spec, table, ids)
    n, p = matrix.X.shape
    notes = [f"Read {n:,} samples and {p:,} features from {spec.features.name}.", *matrix.notes]
    if spec.outcome:
        notes.append(f"Read {len(outcome):,} outcomes from {spec.outcome.name}, by column {ids.name!r}.")

    who = describe(matrix.samples).assign(blank=count_missing(matrix.X) == p).join(outcome, on="patient")
    who = who.sort_values(["patient", "tissue", "key"])
    who_normal = who.index[who["tissue"].between(10, 19)]
    for what, unusable in _UNUSABLE.items():
        rows = unusable(who)
        notes += set_aside(what, who["sample"][rows])
        who = who[~rows]
    if not who["event"].any():
        raise UserError(" ".join([*notes, "No patient with an event is left."]))
    owners = find_patients(who, rows_of(table, ids, who["patient"]), patient)
    further = owners.duplicated()
    by = f", by column {owners.name!r}" if owners.name else ""
    notes += set_aside(f"further samples of a patient{by}", who["sample"][further])
    who = who[~further]
    notes.append(f"Joined {len(who):,} patients with {who['event'].sum():,.0f} events.")

    X, features, groups = matrix.X[who.index], matrix.features, None
    normal = matrix.X[who_normal]
    copies = copies_of_outcome(X, *who[["time", "event"]].to_numpy(dtype=float).T).tolist()
    notes += set_aside("features that are copies of the time or the event", [features[j] for j in copies])
    if unfit := copies + ([features.index(owners.name)] if owners.name in features else []):
        X, normal = np.delete(X, unfit, axis=1), np.delete(normal, unfit, axis=1)
        features = tuple(np.delete(features, unfit).tolist())
        if not features:
            raise UserError(" ".join([*notes, "No feature is left."]))
    if patient is None:
        refuse_hidden_repeats(who, X)
    if spec.groups:
        groups = map_pathways(spec.groups, features, matrix.aliases)
        mapped = np.unique(np.concatenate(list(groups.values())))
        notes.append(f"Mapped {len(mapped):,} features to {len(groups):,} sets of {spec.groups.name}.")
        if spec.pathway_genes_only:
            notes += set_aside("features in no set", np.delete(features, mapped))
            X, features, groups = X[:, mapped], tuple(features[j] for j in mapped), restrict(groups, mapped)
            normal = normal[:, mapped]
    elif spec.pathway_genes_only:
        raise UserError("To keep only pathway genes, name a gene-set file with --groups (groups in a study).")

    return Cohort(
        X=X,
        y=Surv.from_arrays(who["event"] == 1, who["time"]),
        samples=tuple(who["sample"]),
        features=features,
        groups=groups,
        clinical=clinical_columns(table, ids, columns).loc[who["patient"]].set_axis(pd.Index(who["sample"])),
        normal=normal,
        prepare=tuple(spec.prepare),
        notes=tuple(notes),
    )


# In this order: a patient's first sample is chosen among the tumours.
_UNUSABLE = {
    "samples of normal or control tissue": lambda who: who["tissue"] >= 10,
    "samples without any value": lambda who: who["blank"],
    "samples without a time or an event": lambda who: who["time"].isna() | who["event"].isna(),
    "samples with a negative time": lambda who: who["time"] < 0,
    "further samples of a patient": lambda who: who["patient"].duplicated(),
}
