"""Finding the columns that a user names."""

import difflib
import re
from collections.abc import Sequence

import pandas as pd

from hazardbench.cohort.notes import some
from hazardbench.errors import UserError


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold())


def matching_columns(table: pd.DataFrame, name: str) -> list[str]:
    """The columns of this name or, failing that, of this name in another case or punctuation."""
    exact = [column for column in table.columns if column == name]
    return exact or [column for column in table.columns if _plain(column) == _plain(name)]


def find_column(table: pd.DataFrame, name: str) -> str:
    """The one column that `name` means."""
    found = matching_columns(table, name)
    if len(found) > 1:
        raise UserError(f"{len(found)} columns are called {name!r}. Rename all but one.")
    if not found:
        nearest = difflib.get_close_matches(name, list(table.columns), n=3)
        hint = f"Did you mean {' or '.join(nearest)}?" if nearest else f"There are: {some(table.columns, 8)}."
        raise UserError(f"There is no column {name!r}. {hint}")
    return found[0]


def without_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return table.drop(columns=[find_column(table, name) for name in names]) if names else table
