"""What the cells of a table mean: a name, a number or a missing value."""

import re

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hazardbench.errors import UserError

MISSING = (
    "",
    "NA",
    "N/A",
    "#N/A",
    "NaN",
    "null",
    ".",
    "?",
    "--",
    "'--",
    "missing",
    "not reported",
    "unknown",
)
_MISSING = re.compile("|".join([*map(re.escape, MISSING), r"\[[a-z ]+\]"]), re.IGNORECASE)
_IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|ids|barcode|uuid)|[\W_]*(sample|patient|subject|case|participant)s?[\W_]?(id|name|no|number)?"
    r"|(?-i:pid|IID|FID)",
    re.IGNORECASE,
)


def is_identifier(name: str) -> bool:
    """Whether a column of this name holds ids. They are read as text, so that 007 stays 007."""
    return not name or _IDENTIFIER.fullmatch(name) is not None


def tidy(column: pd.Series, decimal: str) -> pd.Series:
    """A column that was read as text, trimmed, with placeholders missing, and as numbers if all of it is."""
    text = column.astype("str").where(column.notna()).str.strip().str.strip('"')
    text = text.mask(text.str.fullmatch(_MISSING.pattern, case=False, na=False))
    if is_identifier(str(column.name)):
        return text
    digits = text.str.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":  # Swapped, so that 1.234 is no number here.
        digits = digits.str.translate(str.maketrans(",.", ".,"))
    digits = digits.str.upper().replace({"TRUE": "1", "FALSE": "0"})
    parsed = pd.to_numeric(digits, errors="coerce")
    return parsed if parsed.count() == text.count() else text


def is_quantity(column: pd.Series) -> bool:
    """Whether a column is meant to hold numbers, though some may be mistyped or carry a unit."""
    if is_numeric_dtype(column):
        return True
    return bool(
        column.dropna().astype("str").str.fullmatch(r"\W?\d[\d.,\s]*(e[-+]?\d+)?\D{0,6}").mean() > 0.5
    )


def numbers(column: pd.Series, remedy: str = "") -> pd.Series:
    """The column as floats, or a message that names a cell that is no number."""
    if is_numeric_dtype(column):
        return column.astype(float)
    text = column.dropna().astype("str")
    parsed = pd.to_numeric(text, errors="coerce")
    if parsed.notna().all() and not text.str.contains(".", regex=False).any():
        return pd.to_numeric(column).astype(float)
    # Name the least number-like cell: with decimal commas, every cell fails to parse here.
    position = (
        pd.to_numeric(text.str.replace(",", "."), errors="coerce").isna().add(parsed.isna() * 1).argmax()
    )
    raise UserError(
        f"Column {column.name!r}, row {text.index[position]}: {text.iloc[position]!r} is not a plain number. "
        f"Write numbers with one kind of decimal mark, and without units or thousands separators{remedy}."
    )
