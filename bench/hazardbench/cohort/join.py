"""Bringing features and clinical rows together, one row a patient."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from hazardbench.cohort.columns import find_column, matching_columns, without_columns
from hazardbench.cohort.features import from_columns, from_rows, read_features, sample_ids
from hazardbench.cohort.notes import some
from hazardbench.cohort.outcome import read_events, read_times
from hazardbench.cohort.samples import describe, id_columns, labels, patients
from hazardbench.cohort.spec import CohortSpec, Sources
from hazardbench.errors import UserError
from hazardbench.files import Matrix, read_table


def read_sources(spec: Sources, named: Sequence[str]) -> tuple[Matrix, pd.DataFrame, pd.Series]:
    """The features, the clinical table that holds the `named` columns, and its column of ids."""
    if spec.outcome is None:
        if spec.features.suffix.lower() == ".bed":
            raise UserError("A bed file holds no clinical columns. Name their file with --outcome.")
        table = read_table(spec.features)
        try:
            exclude = [find_column(table, name) for name in [*named, *spec.drop]]
        except UserError as error:
            raise UserError(f"{error} If it is in another file, name it with --outcome.") from None
        ids = sample_ids(table.drop(columns=exclude), spec.id)
        matrix = from_columns(table, ids, exclude)
        return matrix, table, pd.Series(matrix.samples, index=table.index, name=ids.name)

    clinical = read_table(spec.outcome)
    others = without_columns(clinical, named)
    if others.empty:
        raise UserError(f"{spec.outcome.name} has no column of sample ids to join it by.")
    known = set().union(*map(patients, _candidates(others, spec.id)))
    matrix = read_features(spec.features, partial(_orient, known=known, spec=spec, named=named))
    ids, found = _best_ids(others, spec.id, patients(matrix.samples))
    if not found:
        raise UserError(
            f"No sample id of {spec.features.name} ({some(matrix.samples)}) is in {spec.outcome.name} "
            f"({some(ids.dropna())}). If its ids are in another column, name that with --id."
        )
    return matrix, clinical, ids


def _candidates(table: pd.DataFrame, chosen: str | None) -> list[pd.Series]:
    return [labels(column) for column in id_columns(table, chosen) or [table.iloc[:, 0]]]


def _best_ids(table: pd.DataFrame, chosen: str | None, wanted: set[str]) -> tuple[pd.Series, int]:
    """The column that names the most of the `wanted` patients, and how many."""
    matches = [(column, patients(column) & wanted) for column in _candidates(table, chosen)]
    best, found = max(matches, key=lambda match: len(match[1]) * _trust(match[0]))
    for rival, also in matches:
        if rival is not best and len(also & found) > 0.9 * len(found):
            both = (best.notna() & rival.notna()).to_numpy()
            if describe(best[both])["patient"].ne(describe(rival[both])["patient"]).mean() > 0.5:
                raise UserError(
                    f"Columns {best.name!r} and {rival.name!r} both hold the other file's ids, but in different "
                    "rows. Name the right one with --id."
                )
    return best, len(found)


def _trust(ids: pd.Series) -> float:
    """Small whole numbers count for less: two files that each number their rows match by chance."""
    return 0.25 if pd.to_numeric(ids.dropna(), errors="coerce").le(2 * len(ids)).fillna(False).all() else 1


def _orient(table: pd.DataFrame, known: set[str], spec: Sources, named: Sequence[str]) -> Matrix:
    """Samples lie wherever more of the `known` patients are found: in the header, or in a column."""
    table = without_columns(table, spec.drop)
    # Shares, not counts: among 20,000 Entrez ids are all the numbers that a study gave its patients.
    in_header = len(patients(table.columns) & known) / table.shape[1]
    if in_header > 0.5:
        return from_rows(table)
    chosen = spec.id if spec.id and matching_columns(table, spec.id) else None
    ids, found = _best_ids(table, chosen, known)
    if in_header >= found / len(table):
        return from_rows(table)
    return from_columns(table, ids, [column for name in named for column in matching_columns(table, name)])


def outcomes(spec: CohortSpec, table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Each patient's `time` and `event`, on which the patient's rows must agree."""
    event = read_events(table[find_column(table, spec.event)], spec.event_value)
    rows = _by_patient(pd.DataFrame({"time": read_times(table, spec.time), "event": event}), ids)
    torn = rows.nunique().gt(1).any(axis="columns")
    if torn.any():
        raise UserError(
            f"Rows of one patient differ in time or event: {some(torn.index[torn])}. Keep one row a patient "
            f"or, if column {ids.name!r} does not hold the ids, name the one that does with --id."
        )
    return rows.first()


def clinical_columns(table: pd.DataFrame, ids: pd.Series, names: Sequence[str]) -> pd.DataFrame:
    """Each patient's first value present, a tumour's before normal tissue's."""
    columns = pd.DataFrame({name: table[find_column(table, name)] for name in names}, index=table.index)
    return _by_patient(columns, ids).first()


def rows_of(table: pd.DataFrame, ids: pd.Series, wanted: pd.Series) -> pd.DataFrame:
    """The first row of each of the `wanted` patients, under their index."""
    ids = ids.dropna()
    rows = pd.Series(ids.index, index=describe(ids)["patient"])
    return table.loc[rows[~rows.index.duplicated()][wanted]].set_axis(wanted.index)


def _by_patient(table: pd.DataFrame, ids: pd.Series) -> DataFrameGroupBy:
    ids = ids.dropna()
    who = describe(ids).set_axis(ids.index).sort_values(["tissue", "key"])
    return table.loc[who.index].groupby(who["patient"])
