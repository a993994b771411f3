"""Finding the columns that a user names."""

import difflib
import re
from collections.abc import Collection, Sequence

import pandas as pd

from hazardbench.cohort.notes import some
from hazardbench.errors import UserError

# GDC writes a field's table before its name, and Xena after it.
_GDC_TABLE = "cases|demographic|diagnoses|exposures|follow_ups|samples|treatments"
_QUALIFIED = re.compile(rf"^({_GDC_TABLE})\.|\.({_GDC_TABLE})$")
_PUNCTUATION = re.compile(r"[\W_]+")


def plain(name: str) -> str:
    """A name without the differences of case, punctuation and GDC's releases."""
    return _PUNCTUATION.sub("_", _QUALIFIED.sub("", name.casefold()))


def matching_names(names: Sequence[str], name: str) -> list[str]:
    """Those that are `name` or, failing that, another spelling of it."""
    wanted = plain(name)
    return [other for other in names if other == name] or [other for other in names if plain(other) == wanted]


def matching_columns(table: pd.DataFrame, name: str) -> list[str]:
    return matching_names(table.columns.tolist(), name)


def find_column(table: pd.DataFrame, name: str) -> str:
    """The one column that `name` means."""
    found = matching_columns(table, name)
    if len(found) > 1:
        raise UserError(f"{len(found)} columns are called {name!r}. Rename all but one.")
    if not found:
        raise UserError(f"There is no column {name!r}. {hint(name, table.columns)}{table.attrs.get('advice', '')}")
    return found[0]


def hint(name: str, names: Collection[str]) -> str:
    """What to say of a `name` that is not among the `names`."""
    nearest = difflib.get_close_matches(name, list(names), n=3)
    return f"Did you mean {' or '.join(nearest)}?" if nearest else f"There are: {some(names, 8)}."


def without_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return table.drop(columns=[find_column(table, name) for name in names]) if names else table
