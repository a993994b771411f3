"""Bringing features and clinical rows together, one row a patient."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hazardbench.cohort.blocks import partners, side_by_side
from hazardbench.cohort.columns import find_column, matching_columns, without_columns
from hazardbench.cohort.features import from_columns, from_rows, has_genes_in_rows, sample_ids
from hazardbench.cohort.mapping import by_gene, read_gene_map
from hazardbench.cohort.notes import set_aside, some
from hazardbench.cohort.outcome import read_outcome
from hazardbench.cohort.samples import describe, family_ids, id_columns, labels, patients, text_columns
from hazardbench.cohort.spec import CohortSpec, Sources
from hazardbench.cohort.tables import FEATURES, FIRST_BLOCK, OUTCOME, Tables
from hazardbench.errors import UserError
from hazardbench.files import Matrix, read_bed
from hazardbench.files.cells import is_quantity


def read_sources(
    spec: Sources, named: Sequence[str], known: Sequence[str] = ()
) -> tuple[Matrix, pd.DataFrame, pd.Series]:
    """The features, the clinical table that holds the `named` columns, and its column of ids.

    A model's `known` features show which way round a file lies where no clinical table does.
    """
    tables, genes = Tables(spec), read_gene_map(spec.gene_map) if spec.gene_map else None
    known = known if genes is None else [*known, *genes["id"].unique()]
    matrix, table, ids = _read_pair(tables, named) if spec.outcome else _read_single(tables, named, known)
    if spec.block_files:
        matrix = _add_blocks(matrix, tables, table if spec.outcome else ids.to_frame(), ids, named, known)
    tables.check_names(matrix.features)
    return matrix if genes is None else by_gene(matrix, genes), table, ids


def _read_single(tables: Tables, named: Sequence[str], known: Sequence[str]) -> tuple[Matrix, pd.DataFrame, pd.Series]:
    spec = tables.spec
    is_bed = spec.features.suffix.lower() == ".bed"
    if named and (is_bed or spec.layout == "genes-in-rows"):
        raise UserError("A bed file, or one with genes in rows, holds no clinical columns. Name theirs with --outcome.")
    if is_bed:
        matrix = read_bed(spec.features)
    else:
        table = tables.read(FEATURES)
        table = table[tables.chosen(table)] if spec.where else table
        try:
            exclude = [find_column(table, name) for name in named]
        except UserError as error:
            raise UserError(f"{error} If it is in another file, name it with --outcome.") from None
        dropped = _present(table, spec.drop)
        others = table.drop(columns=[*exclude, *dropped])
        is_open = not spec.layout and not named
        if spec.layout == "genes-in-rows" or (is_open and has_genes_in_rows(others, known)):
            matrix = from_rows(others)
        else:
            ids = sample_ids(others, spec.id)
            matrix = from_columns(table, ids, [*exclude, *_present(table, tables.wanted)], dropped)
            if named:
                return matrix, table, pd.Series(matrix.samples, index=table.index, name=ids.name)
    matrix = _by_family(matrix)
    ids = pd.Series(matrix.samples, name="sample")
    return matrix, ids.to_frame(), ids


def _read_pair(tables: Tables, named: Sequence[str]) -> tuple[Matrix, pd.DataFrame, pd.Series]:
    clinical = tables.read(OUTCOME)
    others = without_columns(clinical, named)
    if others.empty:
        raise UserError(f"{tables.paths[OUTCOME].name} has no column of sample ids to join it by.")
    matrix, ids = _read_joined(tables, FEATURES, others, named)
    rows = tables.chosen(clinical)
    if rows.all():
        return matrix, clinical, ids
    # A patient's tumour may be chosen and the same patient's metastasis not.
    who = describe(matrix.samples, patients(ids))
    chosen, spurned = (describe(ids[part].dropna()).set_index(["patient", "tissue"]).index for part in (rows, ~rows))
    is_spurned = who.set_index(["patient", "tissue"]).index.isin(spurned.difference(chosen))
    kept = who["patient"].isin(chosen.get_level_values("patient")) & ~is_spurned
    return _only(matrix, kept, "samples that --where leaves out"), clinical[rows], ids[rows]


def _read_joined(tables: Tables, number: int, clinical: pd.DataFrame, named: Sequence[str]) -> tuple[Matrix, pd.Series]:
    """A file of features, and the column of `clinical` that holds its samples' ids."""
    spec, path = tables.spec, tables.paths[number]
    chosen = spec.id if number == FEATURES else None
    candidates = _candidates(clinical, chosen)
    if path.suffix.lower() == ".bed":
        matrix = read_bed(path)
    else:
        known = set().union(*map(patients, candidates))
        matrix = _orient(tables, number, known, named)
    families = family_ids(clinical)
    matrix = _by_family(matrix, families is not None and families.nunique() > clinical["IID"].nunique())
    ids, found = _best_ids(candidates if families is None else [*candidates, families], matrix.samples)
    if not found:
        raise UserError(
            f"No sample id of {path.name} ({some(matrix.samples)}) is in {(spec.outcome or spec.features).name} "
            f"({some(ids.dropna())}). If its ids are in another column, name that with --id."
        )
    return matrix, ids


def _by_family(matrix: Matrix, is_needed: bool = False) -> Matrix:
    """PLINK's samples as FID_IID, where the IID alone names several."""
    ids = family_ids(matrix.about)
    if ids is not None and (is_needed or ids.nunique() > matrix.about["IID"].nunique()):
        return replace(matrix, samples=tuple(ids))
    return matrix


def _candidates(table: pd.DataFrame, chosen: str | None) -> list[pd.Series]:
    likely = id_columns(table, chosen) or [table.iloc[:, 0]]
    names = {column.name for column in likely}
    # Ids under an unusual heading may repeat, where a patient has several rows.
    others = [c for c in text_columns(table) if c.name not in names and c.nunique() > 10 and not is_quantity(c)]
    return [labels(column) for column in (likely if chosen else likely + others)]


def _best_ids(candidates: Sequence[pd.Series], samples: Sequence[str]) -> tuple[pd.Series, int]:
    """The column that names the most of the samples' patients, and how many."""
    known, wanted = [patients(column) for column in candidates], patients(samples)
    if all(map(wanted.isdisjoint, known)):
        wanted = set(describe(samples, set().union(*known))["patient"])
    matches = [(column, names & wanted) for column, names in zip(candidates, known, strict=True)]
    best, found = max(matches, key=lambda match: len(match[1]) and len(match[1]) * _trust(match[0]))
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


def _orient(tables: Tables, number: int, known: set[str], named: Sequence[str]) -> Matrix:
    """Samples lie wherever more of the `known` patients are found: in the header, or in a column."""
    spec, table = tables.spec, tables.read(number)
    layout = spec.layout if number == FEATURES else None
    dropped = _present(table, spec.drop)
    others = table.drop(columns=dropped)
    # Shares, not counts: among 20,000 Entrez ids are all the numbers that a study gave its patients.
    in_header = describe(others.columns, known)["patient"].isin(known).mean()
    if layout == "genes-in-rows" or (not layout and in_header > 0.5):
        return from_rows(others)
    chosen = spec.id if spec.id and matching_columns(others, spec.id) else None
    candidates = _candidates(others, chosen)
    hits = [describe(column.dropna().unique(), known)["patient"].isin(known).sum() for column in candidates]
    if not layout and in_header >= max(hits) / len(table):
        return from_rows(others)
    ids, found = _best_ids(candidates, list(known))
    ids = ids if found else candidates[int(np.argmax(hits))]
    rows = tables.chosen(table)
    return from_columns(table[rows], ids[rows], _present(table, [*named, *tables.wanted]), dropped)


def _present(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [column for name in names for column in matching_columns(table, name)]


def _only(matrix: Matrix, kept: pd.Series, others: str) -> Matrix:
    """The `kept` samples, with a note on the `others`."""
    notes = set_aside(others, np.array(matrix.samples)[~kept])
    return replace(matrix.take(np.flatnonzero(kept)), notes=(*matrix.notes, *notes))


def _add_blocks(
    matrix: Matrix, tables: Tables, clinical: pd.DataFrame, ids: pd.Series, named: Sequence[str], known: Sequence[str]
) -> Matrix:
    """The samples that every further file has too, each file being joined by its own column of `clinical`."""
    matrices, paths = [matrix], tables.spec.block_files
    clinical = clinical.drop(columns=_present(clinical, named))
    for number, path in enumerate(paths, FIRST_BLOCK):
        block, block_ids = _read_joined(tables, number, clinical, named)
        both = ids.notna() & block_ids.notna()
        link = dict(zip(describe(ids[both])["patient"], describe(block_ids[both])["patient"], strict=True))
        ours = describe(matrices[0].samples, patients(ids))
        ours["patient"] = ours["patient"].map(link)
        rows = partners(ours, describe(block.samples, patients(block_ids)), path)
        kept = rows.notna()
        matrices = [
            _only(matrices[0], kept, f"samples that are not in {path.name}"),
            *(other.take(np.flatnonzero(kept)) for other in matrices[1:]),
            block.take(rows[kept].to_numpy(dtype=np.intp)),
        ]
    return side_by_side(matrices, [tables.spec.features, *paths], known)


def outcomes(spec: CohortSpec, table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Each patient's `time` and `event`, on which the patient's rows must agree, with the marks of `read_outcome`."""
    present = ids.dropna()
    rows = read_outcome(table, spec).loc[present.index].groupby(describe(present)["patient"].set_axis(present.index))
    torn = rows[["time", "event"]].nunique().gt(1).any(axis="columns")
    if torn.any():
        raise UserError(
            f"Rows of one patient differ in time or event: {some(torn.index[torn])}. Choose one row a patient with "
            f"--where or, if column {ids.name!r} does not hold the ids, name the one that does with --id."
        )
    return rows.max()


def rows_of(table: pd.DataFrame, ids: pd.Series, wanted: pd.Series) -> pd.DataFrame:
    """The first row of each of the `wanted` patients, under their index."""
    ids = ids.dropna()
    rows = pd.Series(ids.index, index=describe(ids)["patient"])
    return table.loc[rows[~rows.index.duplicated()][wanted]].set_axis(wanted.index)
