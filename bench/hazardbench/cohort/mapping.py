"""Another cohort's words and units for the same columns, levels and genes."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pandas as pd

from hazardbench.cohort.columns import find_column, matching_columns, plain
from hazardbench.cohort.dates import are_dates
from hazardbench.cohort.features import as_floats
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.cohort.spec import CohortSpec, Sources
from hazardbench.errors import UserError
from hazardbench.files import Matrix, read_table
from hazardbench.files.cells import Marks, numbers, tidy


class Translation:
    """`rename`, then `recode` and `rescale`, for whichever of a cohort's tables has the column."""

    def __init__(self, spec: Sources) -> None:
        self._names = dict(_pair(text, "rename", "OLD=NEW") for text in spec.rename)
        self._factors = _factors(spec)
        self._levels: dict[str, dict[str, str]] = {}
        for text in spec.recode:
            column, _, change = text.partition(":")
            old, new = _pair(change, "recode", "COL:OLD=NEW")
            self._levels.setdefault(column.strip(), {})[old.casefold()] = new
        self.columns = [*self._names, *self._levels, *self._factors]

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        renamed = {column: new for old, new in self._names.items() for column in matching_columns(table, old)}
        if renamed:  # A column that had the new name makes way.
            table = table.drop(columns=[new for new in renamed.values() if new in table and new not in renamed])
            table = table.rename(columns=renamed)
        for name, levels in self._levels.items():
            for column in matching_columns(table, name):
                cells = labels(table[column])
                table[column] = tidy(cells.str.casefold().map(levels).astype("string").fillna(cells), Marks())
        for name, factor in self._factors.items():
            for column in matching_columns(table, name):
                if not are_dates(table[column]):  # `time_factor` is for the days between those.
                    table[column] = numbers(table[column]) * factor
        return table


def _factors(spec: Sources) -> dict[str, float]:
    pairs = (_pair(text, "rescale", "COL=FACTOR") for text in spec.rescale)
    return {name: _factor(text) for name, text in pairs}


def time_factor(spec: CohortSpec, table: pd.DataFrame) -> float:
    """The factor of the days between dates. Other columns of times are rescaled already: all of them, or none."""
    factors = {plain(name): factor for name, factor in _factors(spec).items()}
    columns = [*spec.time, *filter(None, [spec.entry, spec.start])]
    given = {factors[plain(name)] for name in columns if plain(name) in factors}
    if not given:
        return 1.0
    if spec.start and are_dates(table[find_column(table, spec.start)]):
        if len(given) > 1:
            raise UserError("All times between dates are in days, so --rescale takes one factor for them.")
        return given.pop()
    if left := [name for name in columns if plain(name) not in factors]:
        raise UserError(
            f"--rescale changes the unit of some columns of times, but not that of {some(left)}. "
            "Give each its factor, which is 1 if it has the new unit already."
        )
    return 1.0


def _pair(text: str, option: str, form: str) -> tuple[str, str]:
    left, equals, right = text.rpartition("=")
    if not (left and equals):
        raise UserError(f"--{option} takes {form}, not {text!r}.")
    return left.strip(), right.strip()


def _factor(text: str) -> float:
    above, _, below = text.partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if (factor := Fraction(above) / Fraction(below or 1)) > 0:
            return float(factor)
    raise UserError(f"--rescale takes a positive factor such as 30.44 or 1/365.25, not {text!r}.")


def read_gene_map(path: Path) -> pd.DataFrame:
    """Its first two columns as `id` and `gene`. The header is a pair too, since the file may have none."""
    table = read_table(path)
    if table.shape[1] < 2:
        raise UserError(f"{path.name} needs two columns: the ids in the features' file, then their genes.")
    ids, genes = ([table.columns[at], *labels(table.iloc[:, at])] for at in (0, 1))
    pairs = pd.DataFrame({"id": ids, "gene": genes}).dropna()
    pairs = pairs.assign(gene=pairs["gene"].str.split(r"\s*///\s*")).explode("gene")  # as GEO lists a probe's genes
    spelling = pairs["gene"].groupby(pairs["gene"].str.upper().to_numpy()).transform("min")
    return pairs.assign(gene=spelling).drop_duplicates()


def by_gene(matrix: Matrix, genes: pd.DataFrame) -> Matrix:
    """A gene is the mean of its probes. A feature that the map lacks keeps its name."""
    probes = pd.DataFrame({"id": matrix.features}).reset_index().merge(genes, how="left", on="id")
    if probes["gene"].isna().all():
        raise UserError(f"The gene map's first column ({some(genes['id'])}) has none of {some(matrix.features)}.")
    values = pd.DataFrame(as_floats(matrix.X).T[probes["index"]])
    means = values.groupby(probes["gene"].fillna(probes["id"]).to_numpy(), sort=False).mean()
    note = f"Mapped {probes.dropna()['id'].nunique():,} features to {probes['gene'].nunique():,} genes."
    if (unmapped := probes["id"][probes["gene"].isna()]).size:
        note += f" Those not in the map keep their names ({unmapped.size:,}): {some(unmapped)}."
    return replace(matrix, X=means.to_numpy().T, features=tuple(means.index), notes=(*matrix.notes, note))
