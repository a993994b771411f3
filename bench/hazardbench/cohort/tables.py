"""The sheets and the rows of a cohort's files that the user asks for."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from hazardbench.cohort.columns import find_column, hint, matching_columns, matching_names
from hazardbench.cohort.mapping import Translation
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.cohort.spec import Sources
from hazardbench.errors import UserError
from hazardbench.files import read_table, sheet_names

FEATURES, OUTCOME, FIRST_BLOCK = range(3)


class Tables:
    """A cohort's files, by number. An option may concern any of them, so its names are checked once all are read."""

    def __init__(self, spec: Sources) -> None:
        self.spec = spec
        paths = enumerate([spec.features, spec.outcome, *spec.block_files])
        self.paths = {number: path for number, path in paths if path}
        self._sheets = _sheets(self.paths, list(spec.sheet))
        self._translation = Translation(spec)
        self._columns: dict[int, list[str]] = {}
        self.wanted: dict[str, list[str]] = {}
        """The values that `where` allows in each of its columns."""
        for condition in spec.where:
            name, equals, value = condition.partition("=")
            if not equals:
                raise UserError(f"--where takes COL=VALUE, not {condition!r}.")
            self.wanted.setdefault(name.strip(), []).append(value.strip())

    def read(self, number: int) -> pd.DataFrame:
        table = read_table(self.paths[number], self._sheets.get(number))
        as_written = table.columns.tolist()
        table = self._translation.apply(table)
        self._columns[number] = [*as_written, *table.columns]
        return table

    def chosen(self, table: pd.DataFrame) -> pd.Series:
        """Which rows meet the conditions on the columns that this table has."""
        rows = pd.Series(True, index=table.index)
        for name, values in self.wanted.items():
            if matching_columns(table, name):
                cells = labels(table[find_column(table, name)])
                rows &= pd.concat([_equals(cells, value) for value in values], axis="columns").any(axis="columns")
        if not rows.any():
            raise UserError(f"No row has {' and '.join(self.spec.where)}.")
        return rows

    def check_names(self, features: Collection[str]) -> None:
        """Refuse a column in an option that no file has."""
        columns = [name for names in self._columns.values() for name in names]
        for asked, names in [
            ([*self.wanted, *self._translation.columns], columns),
            (self.spec.drop, [*columns, *features]),
        ]:
            for name in asked:
                if not matching_names(names, name):
                    raise UserError(f"There is no column {name!r}. {hint(name, names)}")


def _equals(cells: pd.Series, value: str) -> pd.Series:
    wanted = value.casefold()
    as_number = {"true": "1", "false": "0"}.get(wanted, wanted.removesuffix(".0"))
    rows = cells.str.casefold().isin([wanted, as_number])
    if not rows.any():
        raise UserError(f"Column {cells.name!r} has no {value!r}. It has {some(cells.dropna().unique(), 8)}.")
    return rows


def _sheets(paths: dict[int, Path], asked: list[str]) -> dict[int, str]:
    if not asked:
        return {}
    books = {number: names for number, path in paths.items() if (names := sheet_names(path))}
    if len(asked) == len(books):
        return dict(zip(books, asked, strict=True))
    if len(asked) > 1 or not books:
        raise UserError(f"--sheet names {len(asked)} sheets, and there are {len(books)} .xlsx files.")
    return dict.fromkeys([number for number in books if asked[0] in books[number]] or books, asked[0])
