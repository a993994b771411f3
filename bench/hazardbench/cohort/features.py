"""From a table to a matrix of features, whichever way round it lies."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hazardbench.cohort.leaks import bookkeeping, outcome_names
from hazardbench.cohort.names import match_features
from hazardbench.cohort.notes import set_aside, some
from hazardbench.cohort.samples import BARCODE, canonical, descriptions, id_columns, labels, text_columns
from hazardbench.errors import UserError
from hazardbench.files import Matrix, read_bed, read_table
from hazardbench.files.cells import is_identifier, is_quantity, numbers, numeric_columns
from sparsehazard import preprocessing
from sparsehazard.preprocessing import MISSING_GENOTYPE

_GENE_LABEL = re.compile(r".*(gene|symbol|entrez|ensembl|probe|feature|transcript|id_ref).*", re.IGNORECASE)
_ANNOTATION = re.compile(r".*entrez.*|(gene.?)?(chr|chrom|chromosome|start|end|strand|length)", re.IGNORECASE)
_SAMPLE_LABEL = re.compile(r".*(sample|patient|subject|case|participant|barcode).*|#?[FI]ID|pid", re.IGNORECASE)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_EXCEL_DATE = rf"(?i)X?\d\d?[-. ]{_MONTH}([-. ]\d+)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d.*|\d\d?/\d\d?/\d+"
_READ_TOTALS = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),  # HTSeq
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),  # STAR
}


def load_matrix(path: Path, *, genes_in_rows: bool | None = None) -> Matrix:
    """A file's features as floats, with no outcome to join. A missing value becomes its feature's mean."""

    def from_table(table: pd.DataFrame) -> Matrix:
        if genes_in_rows or (genes_in_rows is None and looks_like_genes_in_rows(table)):
            return from_rows(table)
        return from_columns(table, sample_ids(table))

    matrix = read_features(path, from_table)
    if outcomes := outcome_names(matrix.features):
        kept = [name not in outcomes for name in matrix.features]
        matrix = replace(matrix, X=matrix.X[:, kept], features=tuple(compress(matrix.features, kept)))
    is_whole = matrix.X.dtype.kind == "f" and not np.isnan(matrix.X.sum())
    return matrix if is_whole else replace(matrix, X=preprocessing.MeanImputer().fit_transform(matrix.X))


def looks_like_genes_in_rows(table: pd.DataFrame) -> bool:
    """Whether the header ends in a TCGA barcode, or the first column is headed as genes are."""
    first = table.iloc[:, 0]
    is_name = not is_numeric_dtype(first) or first.dropna().mod(1).eq(0).all()
    return bool(BARCODE.fullmatch(canonical(table.columns[-1])) or (is_name and _GENE_LABEL.fullmatch(first.name)))


def has_genes_in_rows(table: pd.DataFrame, known: Sequence[str]) -> bool:
    """Genes lie wherever more of the `known` ones are found. Failing that, the headings must show it."""
    places = [table.columns.tolist(), *(labels(column).dropna().tolist() for _, column in table.iloc[:, :2].items())]
    in_header, *in_columns = (np.count_nonzero(match_features(known, names) >= 0) for names in places)
    if max(in_columns) != in_header:
        return bool(max(in_columns) > in_header)
    if looks_like_genes_in_rows(table):
        return True
    ids = sample_ids(table)
    if known or _SAMPLE_LABEL.fullmatch(ids.name) or BARCODE.fullmatch(canonical(ids.iloc[0])):
        return False
    raise UserError(
        f"Nothing shows whether the samples are {some(ids)} or {some(table.columns[1:])}. "
        "Say so with --layout genes-in-columns or --layout genes-in-rows."
    )


def read_features(path: Path, from_table: Callable[[pd.DataFrame], Matrix]) -> Matrix:
    """Read genotypes, or a table that `from_table` turns the right way round."""
    return read_bed(path) if path.suffix.lower() == ".bed" else from_table(read_table(path))


def as_floats(X: np.ndarray) -> np.ndarray:
    """Floats with NaN where missing."""
    return np.where(X == MISSING_GENOTYPE, np.float32("nan"), X) if X.dtype == np.int8 else X


def count_missing(X: np.ndarray) -> np.ndarray:
    """For each sample. A mask of all of X would be as large as the genotypes themselves."""
    counts = np.zeros(len(X), dtype=np.intp)
    for part in np.array_split(X, 1 + X.size // 2**24, axis=1):
        counts += np.count_nonzero(part == MISSING_GENOTYPE if X.dtype == np.int8 else np.isnan(part), axis=1)
    return counts


def sample_ids(table: pd.DataFrame, chosen: str | None = None) -> pd.Series:
    """The ids of a table with samples in rows: its likeliest column, or else the row numbers."""
    candidates = id_columns(table, chosen)
    return candidates[0] if candidates else table.index.to_series(name="")


def from_columns(
    table: pd.DataFrame, ids: pd.Series, exclude: Collection[str] = (), unwanted: Collection[str] = ()
) -> Matrix:
    """Features from a table with one row a sample, less the columns to `exclude`.

    Those that are `unwanted` or named like an outcome stay if they hold clean numbers, for `leaks` to look at.
    """
    about = descriptions(table).reset_index(drop=True)
    exclude, counters = {*exclude, ids.name}, bookkeeping(about)
    unwanted = {*unwanted, *outcome_names(table.columns.tolist())}
    for position in np.flatnonzero(table.columns.isin(unwanted)):
        column = table.iloc[:, position]
        if not is_numeric_dtype(column) or np.isinf(column.astype(float)).any():
            exclude.add(column.name)
    table = table.loc[:, ~table.columns.isin(exclude)]
    reserved = np.array([is_identifier(name) or name in counters for name in table.columns.tolist()], dtype=bool)
    usable = ~reserved & _quantities(table)
    _refuse_long(table, ids, usable.sum())
    notes = [
        *set_aside("columns of ids, row numbers or dates", table.columns[reserved]),
        *set_aside("columns of text", table.columns[~reserved & ~usable]),
    ]
    samples = labels(ids).fillna("(row " + ids.index.to_series().astype("str") + ")")
    return replace(_matrix(_values(table.loc[:, usable]), samples, table.columns[usable], {}, notes), about=about)


def _refuse_long(table: pd.DataFrame, ids: pd.Series, features: int) -> None:
    """Refuse a table whose rows are measurements or mutations, several to a sample."""
    if not ids.dropna().duplicated().any():
        return
    rows_each = ids.count() / ids.nunique()
    is_narrow = features <= 30
    varying = [column for column in text_columns(table) if column.groupby(ids).nunique().max() > 1]
    has_genes = any(_GENE_LABEL.fullmatch(column.name) for column in varying)
    has_keys = any(2 < column.nunique() < len(column) / 2 for column in varying)
    if has_genes or (is_narrow and rows_each > (2.5 if has_keys else 5)):
        raise UserError(
            f"The features' file is a long table: {len(ids):,} rows for the {ids.nunique():,} values of {ids.name!r}. "
            "Pivot it to one row a sample and one column a feature, or choose one row a sample with --where."
        )


def from_rows(table: pd.DataFrame) -> Matrix:
    """Features from a table with one row a gene. One column names it, and further ids are its aliases."""
    header, is_text = table.columns, ~_quantities(table)
    annotation = np.array([bool(_ANNOTATION.fullmatch(name)) for name in header])
    # The first column, unless it holds mere numbers and another holds text.
    at = 0 if _GENE_LABEL.fullmatch(header[0]) else int(np.argmax(is_text & ~annotation))
    names = labels(table.iloc[:, at])
    others = np.arange(len(header)) != at
    is_sample = others & ~is_text & ~annotation & ~np.array([*map(is_identifier, header)])
    aliases: dict[str, str] = {}
    for position in np.flatnonzero(others & ~is_sample):
        if _GENE_LABEL.fullmatch(header[position]):
            aliases |= dict(zip(labels(table.iloc[:, position]).tolist(), names.tolist(), strict=True))
    no_gene = names.isin(_READ_TOTALS).to_numpy()
    named = names.notna().to_numpy() & ~no_gene
    notes = [
        *set_aside("columns of annotation", header[others & ~is_sample]),
        *set_aside("rows without a gene's name", table.index[names.isna()]),
        *set_aside("rows of a counter's totals", names[no_gene]),
    ]
    values = _values(table.loc[:, is_sample])
    values = values if named.all() else values[named]
    return _matrix(values.T, header[is_sample], pd.Index(names[named]), aliases, notes)


def _quantities(table: pd.DataFrame) -> np.ndarray:
    kinds = enumerate(numeric_columns(table))
    return np.array([is_numeric or is_quantity(table.iloc[:, at]) for at, is_numeric in kinds], dtype=bool)


def _values(table: pd.DataFrame) -> np.ndarray:
    """All columns at once. Only a faulty one is looked at alone, so that `numbers` names its cell."""
    for position in np.flatnonzero(~numeric_columns(table)).tolist():
        numbers(table.iloc[:, position], ", or leave the column out with --drop")
    values = table.to_numpy(dtype=float)
    for position in np.flatnonzero(np.isinf(values).any(axis=0)).tolist():
        numbers(table.iloc[:, position])
    return values


def _matrix(
    X: np.ndarray, samples: Iterable[str], features: pd.Index, aliases: dict[str, str], notes: list[str]
) -> Matrix:
    """Average the features that share a name, which needs no other sample and no order."""
    if X.size == 0:
        raise UserError("The features' file has no column of numbers besides ids and outcomes.")
    is_date = features.str.fullmatch(_EXCEL_DATE)
    if features.str.isdigit().mean() < 0.01:  # Among symbols, a date may also show as Excel's count of days.
        is_date |= features.str.fullmatch(r"[34]\d{4}")
    if is_date.any():
        damaged = features[is_date]
        notes.append(f"Kept apart damaged names, which Excel made dates ({len(damaged):,}): {some(damaged)}.")
        repeat = features.to_series().groupby(level=0).cumcount().add(1).astype("str").to_numpy()
        features = features.where(~(is_date & features.duplicated(keep=False)), features + "#" + repeat)
    shared = features.duplicated(keep=False)
    if shared.any():
        means = pd.DataFrame(X[:, shared].T).groupby(features[shared].to_numpy(), sort=False).mean()
        first = ~features.duplicated()
        X, features = X[:, first], features[first]
        X[:, shared[first]] = means.to_numpy().T
        notes.append(f"Averaged the repeats of features that share a name ({len(means):,}).")
    aliases = {alias: name for alias, name in aliases.items() if isinstance(alias, str) and isinstance(name, str)}
    return Matrix(X, tuple(samples), tuple(features.tolist()), aliases, tuple(notes))
