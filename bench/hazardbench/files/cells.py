"""What the cells of a table mean: a name, a number or a missing value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from hazardbench.errors import UserError

MISSING = ("", "NA", "N/A", "#N/A", "NaN", "null", ".", "?", "--", "'--", "missing", "not reported", "unknown")
_PLACEHOLDER = "|".join([*map(re.escape, MISSING), r"\[[a-z ]+\]"])
_WORD = r"[a-z][\w.-]*\d.*|[a-eghj-su-z].*"  # No number, and not inf, TRUE or FALSE.
_NUMBER = r"\W?\d[\d.,\s]*(e[-+]?\d+)?"
_IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|(?-i:ids|Ids|IDs)|barcode|uuid)"  # IDS is a gene.
    r"|[\W_]*(sample|patient|subject|case|participant)s?[\W_]?(ids?|name|no|number)?"
    r"|mrn|(pat|pt|u?subj)id|(?-i:pid|#?IID|#?FID|.*[a-z]ID)",
    re.IGNORECASE,
)


def is_identifier(name: str) -> bool:
    """Whether a column of this name holds ids. They are read as text, so that 007 stays 007."""
    return not name or _IDENTIFIER.fullmatch(name) is not None


def numeric_columns(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Which columns hold numbers. A wide table has few types, and pandas is slow to judge each."""
    types = table.dtypes.tolist()
    is_numeric = {kind: is_numeric_dtype(kind) for kind in set(types)}
    return np.array([is_numeric[kind] for kind in types], dtype=bool)


@dataclass(frozen=True)
class Marks:
    """How a file writes its numbers."""

    decimal: str = "."
    thousands: str = ""
    """Known only once some cell has shown which mark is the decimal one."""


def find_marks(cells: Sequence[str], default: str) -> Marks:
    """The marks that the cells show. 1,234 and 1.234 show nothing, since they can be read both ways."""

    def evidence(mark: str) -> int:
        decimal = re.compile(rf"-?(?![1-9]\d{{0,2}}[.,]\d{{3}}$)\d+(\D\d{{3}})*[{mark}]\d+")
        return sum(cell.count(mark) == 1 and bool(decimal.fullmatch(cell)) for cell in cells)

    commas, points = evidence(","), evidence(".")
    return Marks(",", ".") if commas > points else Marks(".", ",") if points else Marks(default)


def tidy(column: pd.Series, marks: Marks) -> pd.Series:
    """A column that was read as text, trimmed, with placeholders missing, and as numbers if all of it is."""
    text = column.astype("str").mask(column.isna(), "")
    if text.str.contains("[^ -~]", na=False).any():
        text = text.str.normalize("NFKC")
    text = text.str.strip().str.strip('"')
    text = text.mask(text.str.fullmatch(_PLACEHOLDER, case=False, na=False))
    if text.isna().all():
        return text.astype(float)
    if is_identifier(str(column.name)) or text.head(20).str.fullmatch(_WORD, case=False).any():
        return text
    digits = text.str.upper().str.replace("\N{MINUS SIGN}", "-")
    digits = digits.mask(digits == "TRUE", "1").mask(digits == "FALSE", "0")
    digits = digits.str.replace(rf"(?<=\d)[ {marks.thousands}](?=\d{{3}}\b)", "", regex=True)
    if marks.decimal == ",":  # Swapped, so that a point makes a cell no number.
        digits = digits.str.translate(str.maketrans(",.", ".,"))
    parsed = pd.to_numeric(digits, errors="coerce")
    return parsed if parsed.count() == text.count() else text


def is_quantity(column: pd.Series) -> bool:
    """Whether a column is meant to hold numbers, though some may be mistyped or carry a unit.

    A few values that recur, such as 6TH and 7TH or 3 and 4ER+, are the names of categories.
    """
    if is_numeric_dtype(column):
        return True
    cells = column.dropna()
    plain, levels = cells.str.fullmatch(_NUMBER).mean(), cells.nunique()
    if levels > 12:
        return cells.str.fullmatch(_NUMBER + r"\D{0,6}").mean() > 0.5
    return plain > (0.5 if levels > len(cells) / 2 else 0.95)


def numbers(column: pd.Series, remedy: str = "") -> pd.Series:
    """The column as floats, finite or missing, or a message that names its least number-like cell."""

    def place(at: np.intp) -> str:
        return f"Column {column.name!r}, {column.index.name or 'row'} {column.index[at]}"

    if is_numeric_dtype(column):
        values = column.astype(float)
        if np.isinf(values).any():
            raise UserError(f"{place(np.isinf(values).argmax())}: the value is infinite.")
        return values
    if column.str.fullmatch(r"-?\d+", na=True).all():  # The cell at fault is in a row that is not in use.
        raise UserError(
            f"Column {column.name!r} holds text in a row that is no sample, such as units. Remove that row."
        )
    forms = (r"-?\d+", r"-?[\d.]+", r"-?[\d.,]+")
    at = np.sum([column.str.fullmatch(form, na=True) for form in forms], axis=0).argmin()
    raise UserError(
        f"{place(at)}: {column.iloc[at]!r} is not a plain number. "
        f"Write numbers with one kind of decimal mark, and without units or thousands separators{remedy}."
    )
