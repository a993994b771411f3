"""Sample ids: which column holds them, and which ids mean the same patient."""

import re
from collections.abc import Iterable, Set

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hazardbench.cohort.columns import find_column
from hazardbench.files.cells import is_identifier, is_quantity, numeric_columns

BARCODE = re.compile(r"(TCGA-\w{2}-\w{4}|TARGET-\d\d-\w{6})(?:-(\d\d)\w?(?:-.*)?)?")
_EDGE = 50
"""Of a wide table's columns of numbers, only so many at either end may describe its samples."""


def canonical(sample: object) -> str:
    """An id without the differences that R and spreadsheets make: case, dots, spaces, a leading X or zeros."""
    return re.sub(r"^X?0*(?=\d)", "", str(sample).upper().replace(".", "-").replace(" ", "-"))


def describe(samples: Iterable[object], known: Set[str] = frozenset()) -> pd.DataFrame:
    """For each id, by position: `sample`, its `key`, its `patient`, and a barcode's `tissue` code, or else 1.

    Codes below 10 are tumours, the primary one first, and 10 to 19 are normal tissue. If no id is among the
    `known` patients, one that begins with a known id, as P-0000001-T01 does, is that patient's.
    """
    rows = []
    for sample in samples:
        key = canonical(sample)
        barcode = BARCODE.fullmatch(key.replace("_", "-"))
        code = barcode[2] if barcode else None
        rows.append((sample, key, barcode[1] if barcode else key, int(code or 1), code is not None))
    who = pd.DataFrame(rows, columns=["sample", "key", "patient", "tissue", "has_code"])
    if known and known.isdisjoint(who["patient"]):
        who["patient"] = [_known_start(patient, known) for patient in who["patient"]]
    return who


def _known_start(key: str, known: Set[str]) -> str:
    starts = (key[: mark.start()] for mark in re.finditer(r"[-_]|(?<=\d)(?=[A-Z])", key))
    # A small number is as likely a site's or a row's.
    return max((start for start in starts if start in known and not re.fullmatch(r"\d{,3}", start)), default=key)


def patients(samples: Iterable[object]) -> set[str]:
    return set(describe(pd.Series(samples).dropna().unique())["patient"])


def id_columns(table: pd.DataFrame, chosen: str | None = None) -> list[pd.Series]:
    """The columns that may hold sample ids, the likeliest first."""
    if chosen is not None:
        return [table[find_column(table, chosen)]]
    text = text_columns(table)
    named = [column for column in text if column.name and is_identifier(column.name) and column.count()]
    others = [column for column in text if not (column.name and is_identifier(column.name))]
    found = sorted(named, key=lambda column: -column.nunique())
    found += [column for column in others if column.nunique() > 0.9 * len(column) and not is_quantity(column)]
    found.sort(key=lambda column: column.nunique() < len(column) / 4)  # The id of a study or a site comes last.
    # R and pandas write row numbers without a heading. Two files' row numbers match, but mean nothing.
    return found or [column for column in others if not column.name]


def text_columns(table: pd.DataFrame) -> list[pd.Series]:
    return [table.iloc[:, at] for at in np.flatnonzero(~numeric_columns(table))]


def descriptions(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that may say whose a sample is, or of what kind: text, and whole numbers."""
    is_text = ~numeric_columns(table)
    numeric = np.flatnonzero(~is_text)
    edges = np.union1d(numeric[:_EDGE], numeric[-_EDGE:])
    values = table.iloc[:, edges].to_numpy(dtype=float)
    return table.iloc[:, np.union1d(np.flatnonzero(is_text), edges[(values == values.round()).all(axis=0)])]


def family_ids(table: pd.DataFrame) -> pd.Series | None:
    """FID_IID, if the table has these columns of PLINK's."""
    family = next((name for name in ("FID", "#FID") if name in table), None)
    return (labels(table[family]) + "_" + labels(table["IID"])).rename("FID_IID") if family and "IID" in table else None


def labels(column: pd.Series) -> pd.Series:
    """A column as text, whole numbers without a decimal point."""
    if is_numeric_dtype(column):
        column = column.map("{:.15g}".format, na_action="ignore")
    return column.astype("string")


def level_keys(values: pd.Series) -> pd.Series:
    """Levels as text in lower case, so that MALE and male are one."""
    return labels(values).str.casefold()
