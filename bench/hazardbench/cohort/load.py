"""A cohort, ready to fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from hazardbench.cohort.blocks import bare_names, find_blocks
from hazardbench.cohort.clinical import clinical_columns
from hazardbench.cohort.columns import find_column, hint, matching_columns, matching_names
from hazardbench.cohort.dates import elapsed
from hazardbench.cohort.features import count_missing
from hazardbench.cohort.join import outcomes, read_sources, rows_of
from hazardbench.cohort.leaks import find_leaks, outcome_names
from hazardbench.cohort.mapping import time_factor
from hazardbench.cohort.notes import set_aside, some
from hazardbench.cohort.pathways import map_pathways
from hazardbench.cohort.patients import find_patients, marked_normal, refuse_hidden_repeats, refuse_mixed_samples
from hazardbench.cohort.samples import describe, descriptions, patients
from hazardbench.cohort.spec import CohortSpec, Sources
from hazardbench.errors import UserError
from hazardbench.files import Matrix
from hazardbench.files.cells import numbers
from hazardbench.records import Groups, Indices, restrict
from sparsehazard import Target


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
    blocks: Mapping[str, Indices] | None = None
    """The positions of each omics block's features."""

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


def load_cohort(spec: CohortSpec, columns: Sequence[str] = (), known: Sequence[str] | None = None) -> Cohort:
    """Read and join a cohort's files. The clinical `columns` are kept beside the features, not among them.

    To validate a model, give the features that it has `known`. No column is then suspected of being an outcome.
    """
    own = [*spec.time, spec.event]
    matrix, table, ids = read_sources(spec, [*own, *filter(None, [spec.start]), *columns], known or ())
    if twice := [name for name in columns if find_column(table, name) in {find_column(table, o) for o in own}]:
        raise UserError(f"Column {twice[0]!r} is the outcome, so it cannot also predict it.")
    outcome = outcomes(spec, table, ids)
    dropped = _positions(matrix.features, spec.drop)
    named, kept = _named_like_outcomes(matrix, spec) if known is None else (set(), set())
    unused = sorted(dropped | (named - kept))
    n, p = len(matrix.samples), len(matrix.features) - len(unused)
    files = ", ".join(path.name for path in [spec.features, *spec.block_files])
    notes = [f"Read {n:,} samples and {p:,} features from {files}.", *matrix.notes]
    notes += set_aside("features named like an outcome", [matrix.features[j] for j in unused if j not in dropped])
    if spec.outcome:
        notes.append(f"Read {len(outcome):,} outcomes from {spec.outcome.name}, by column {ids.name!r}.")

    blank = count_missing(matrix.X) - count_missing(matrix.X[:, unused]) == p
    everyone = describe(matrix.samples, set(outcome.index))
    who = everyone.assign(blank=blank & (p > 0)).join(outcome, on="patient")
    who = who.sort_values(["patient", "tissue", "key"])
    who_normal = who.index[who["tissue"].between(10, 19)]
    for what, unusable in _UNUSABLE.items():
        rows = unusable(who)
        notes += set_aside(what, who["sample"][rows])
        who = who[~rows]
    if not who["event"].any():
        raise UserError(" ".join([*notes, "No patient with an event is left."]))
    who, patient_column = _one_sample_each(who, matrix, table, ids, spec, notes)
    if (undated := who["sample"][who["undated"].eq(True)]).size:
        notes.append(f"Took the next time given for events without a time ({len(undated):,}): {some(undated)}.")
    notes.append(f"Joined {len(who):,} patients with {who['event'].sum():,.0f} events.")

    X = matrix.X[who.index]
    unused += [j for j, name in enumerate(matrix.features) if name == patient_column]
    if known is None:
        time, event = who[["time", "event"]].to_numpy(dtype=float).T
        copies, suspects = find_leaks(X, time, event, named - kept)
        _refuse_suspects([matrix.features[j] for j in suspects if j not in {*unused, *kept}])
        copies = [j for j in copies if j not in {*unused, *kept}]
        notes += set_aside("features that are copies of the time or the event", [matrix.features[j] for j in copies])
        unused += copies
    used = np.delete(np.arange(X.shape[1]), unused)
    if not used.size:
        raise UserError(" ".join([*notes, "No feature is left."]))
    groups, used = _gene_sets(spec, matrix, used, notes)
    features = tuple(matrix.features[j] for j in used)
    X = X if len(used) == X.shape[1] else X[:, used]
    if spec.patient is None:
        refuse_hidden_repeats(who, X)

    if spec.start and spec.entry:
        entry, start = find_column(table, spec.entry), table[find_column(table, spec.start)]
        table = table.assign(**{entry: elapsed(table[[entry]], start, time_factor(spec, table))[entry]})
    clinical = clinical_columns(table, ids, columns, everyone, who.index, not spec.outcome)
    if known is None:
        _refuse_outcomes_as_covariates(clinical.filter([*spec.adjust, *spec.categorical]), who)
    return Cohort(
        X=X,
        y=Target.of(who["event"] == 1, who["time"]).y,
        samples=tuple(who["sample"]),
        features=features,
        groups=groups,
        clinical=clinical,
        normal=matrix.X[who_normal][:, used],
        prepare=tuple(spec.prepare),
        notes=tuple(notes),
        blocks=find_blocks(features, spec.prefixes, matrix.origins) if spec.blocks else None,
    )


def load_samples(spec: Sources, known: Sequence[str], columns: Sequence[str] = ()) -> tuple[Matrix, pd.DataFrame]:
    """Every sample of a file, in its order, and their clinical `columns`, for a model of the `known` features."""
    matrix, table, ids = read_sources(spec, columns, known)
    who = describe(matrix.samples, patients(ids))
    return matrix, clinical_columns(table, ids, columns, who, who.index, not spec.outcome)


_UNUSABLE = {
    "samples of normal or control tissue": lambda who: who["tissue"] >= 10,
    "samples without any value": lambda who: who["blank"],
    "samples whose times contradict their event": lambda who: who["contradicts"].eq(True),
    "samples without a time or an event": lambda who: who["time"].isna() | who["event"].isna(),
    "samples with a negative time": lambda who: who["time"] < 0,
}


def _positions(features: Sequence[str], names: Sequence[str]) -> set[int]:
    return {features.index(found) for name in names for found in matching_names(features, name)}


def _named_like_outcomes(matrix: Matrix, spec: CohortSpec) -> tuple[set[int], set[int]]:
    """The positions of such features, and of those that the user keeps whatever they look like."""
    for name in spec.keep:
        if not matching_names(matrix.features, name):
            raise UserError(f"There is no feature {name!r} to keep. {hint(name, matrix.features)}")
    # A name that several files have ends in its file's number.
    names = bare_names(matrix.features, ()) if matrix.origins else matrix.features
    found = set() if matrix.X.dtype == np.int8 else outcome_names(names)
    return {j for j, name in enumerate(names) if name in found}, _positions(matrix.features, spec.keep)


def _refuse_suspects(names: Sequence[str]) -> None:
    if names:
        raise UserError(
            f"These predict the outcome far better than a gene could, or are the status of a time that does: "
            f"{some(names, 20)}. Leave out each that is another endpoint, or was measured after the start, with "
            "--drop NAME. Name each true feature with --keep NAME."
        )


def _refuse_outcomes_as_covariates(covariates: pd.DataFrame, who: pd.DataFrame) -> None:
    """A covariate may be far stronger than a gene, so it must be a copy, or be named like an outcome as well."""
    time, event = who[["time", "event"]].to_numpy(dtype=float).T
    for name, column in covariates.loc[:, ~covariates.columns.duplicated()].items():
        if is_numeric_dtype(column):
            coded = numbers(column).to_frame()
        else:
            coded = pd.get_dummies(column)[column.value_counts().index[:2]].astype(float)
            coded[column.isna()] = np.nan
        copies, suspects = find_leaks(coded.to_numpy(dtype=float), time, event, ()) if coded.size else ([], [])
        if copies or (suspects and outcome_names([str(name)])):
            raise UserError(f"The covariate {name!r} gives the outcome away, so it cannot predict it. Leave it out.")


def _one_sample_each(
    who: pd.DataFrame, matrix: Matrix, table: pd.DataFrame, ids: pd.Series, spec: CohortSpec, notes: list[str]
) -> tuple[pd.DataFrame, str | None]:
    """Each patient's first sample of a tumour, and the column that names the patients, if one does."""
    about, chosen = matrix.about.reindex(who.index), None
    if spec.outcome:
        about = pd.concat([about, rows_of(descriptions(table), ids, who["patient"])], axis="columns")
    if spec.patient and matching_columns(matrix.about, spec.patient):
        chosen = matrix.about[find_column(matrix.about, spec.patient)][who.index]
    elif spec.patient:
        chosen = rows_of(table[[find_column(table, spec.patient)]], ids, who["patient"]).iloc[:, 0]
    owners = find_patients(who, about, chosen)
    normal = marked_normal(who, owners)
    notes += set_aside("samples whose id marks normal tissue", who["sample"][normal])
    # Among rows that merely repeat each other there is nothing to choose.
    is_copy = pd.DataFrame(matrix.X[who.index, :100], index=who.index).assign(owner=owners).duplicated()
    unclear = ~(who["has_code"] | normal | is_copy)
    refuse_mixed_samples(about[unclear], owners[unclear], chosen is not None)
    who, further = who[~normal], owners[~normal].duplicated()
    by = f", by column {owners.name!r}" if owners.name else ""
    notes += set_aside(f"further samples of a patient{by}", who["sample"][further])
    return who[~further], owners.name


def _gene_sets(spec: CohortSpec, matrix: Matrix, used: Indices, notes: list[str]) -> tuple[Groups | None, Indices]:
    """The sets among the `used` features, and the features that are still used."""
    if not spec.groups:
        if spec.pathway_genes_only:
            raise UserError("To keep only pathway genes, name a gene-set file with --groups (groups in a study).")
        return None, used
    features = [matrix.features[j] for j in used]
    groups = map_pathways(spec.groups, features, matrix.aliases, bare_names(features, spec.prefixes))
    mapped = np.unique(np.concatenate(list(groups.values())))
    notes.append(f"Mapped {len(mapped):,} features to {len(groups):,} sets of {spec.groups.name}.")
    if not spec.pathway_genes_only:
        return groups, used
    notes += set_aside("features in no set", np.delete(features, mapped))
    return restrict(groups, mapped), used[mapped]
