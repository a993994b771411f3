"""Sample ids: which column holds them, and which ids mean the same patient."""

import re
from collections.abc import Iterable

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hazardbench.cohort.columns import find_column
from hazardbench.files.cells import is_identifier, is_quantity

BARCODE = re.compile(r"(TCGA-\w{2}-\w{4})(?:-(\d\d)\w?(?:-.*)?)?")


def canonical(sample: object) -> str:
    """An id without the differences that R and spreadsheets make: case, dots, spaces, a leading X or zeros."""
    return re.sub(r"^X?0*(?=\d)", "", str(sample).upper().replace(".", "-").replace(" ", "-"))


def describe(samples: Iterable[object]) -> pd.DataFrame:
    """For each id, by position: `sample`, its `patient`, and TCGA's `tissue` code, which is 1 for other ids.

    Codes below 10 are tumours, the primary one first, and 10 to 19 are normal tissue.
    """
    rows = []
    for sample in samples:
        key = canonical(sample)
        barcode = BARCODE.fullmatch(key)
        rows.append((sample, key, barcode[1], int(barcode[2] or 1)) if barcode else (sample, key, key, 1))
    return pd.DataFrame(rows, columns=["sample", "key", "patient", "tissue"])


def patients(samples: Iterable[object]) -> set[str]:
    return set(describe(sample for sample in samples if pd.notna(sample))["patient"])


def id_columns(table: pd.DataFrame, chosen: str | None = None) -> list[pd.Series]:
    """The columns that may hold sample ids, the likeliest first."""
    if chosen is not None:
        return [table[find_column(table, chosen)]]
    text = [table.iloc[:, at] for at, dtype in enumerate(table.dtypes) if not is_numeric_dtype(dtype)]
    named = [column for column in text if column.name and is_identifier(column.name)]
    others = [column for column in text if not (column.name and is_identifier(column.name))]
    found = named + [c for c in others if c.nunique() > 0.9 * len(c) and not is_quantity(c)]
    # R and pandas write row numbers without a heading. Two files' row numbers match, but mean nothing.
    return [column for column in found if column.count()] or [c for c in others if not c.name]


def labels(column: pd.Series) -> pd.Series:
    """A column as text, whole numbers without a decimal point."""
    if is_numeric_dtype(column):
        column = column.map("{:.15g}".format, na_action="ignore")
    return column.astype("string")
