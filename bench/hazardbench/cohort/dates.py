"""Times that are written as dates."""

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.errors import UserError
from hazardbench.files.cells import numbers

_DATE = r"(19|20)\d\d[01]\d[0-3]\d|\d{1,4}[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d{1,4}([ T]\d\d?:.*)?|\d\d[A-Za-z]{3}\d{4}"
_FORMATS = ("%Y%m%d", "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d%b%Y")
_CALENDARS = ((1900, 2100), (30_000, 55_000))
"""Years, and Excel's count of days. A cohort's durations do not all lie in one of these ranges."""


def are_dates(column: pd.Series) -> bool:
    cells = labels(column.dropna())
    return cells.str.fullmatch(_DATE).sum() > 0.9 * len(cells)


def refuse_dates(column: pd.Series) -> None:
    values = column.dropna()
    is_long = is_numeric_dtype(values) and len(values) >= 20 and values.nunique() > 2
    if are_dates(values) or (is_long and any(values.between(*span).all() for span in _CALENDARS)):
        raise UserError(
            f"Column {column.name!r} holds dates, such as {labels(values).iloc[0]}, and not durations. "
            "Name the column of the dates that time counts from with --start."
        )


def elapsed(ends: pd.DataFrame, start: pd.Series, factor: float) -> pd.DataFrame:
    """The time from `start` to each of the `ends`: in days times `factor` if they are dates, else in their own unit."""
    columns = [start, *(column for _, column in ends.items())]
    dated = [are_dates(column) for column in columns if column.count()]
    if not any(dated):
        return ends.apply(numbers).sub(numbers(start), axis="index")
    names = some(column.name for column in columns)
    if not all(dated):
        raise UserError(f"With --start, all or none of these columns must hold dates: {names}.")
    written = pd.concat(map(labels, columns), keys=range(len(columns)))
    cells = written.str.replace(r"[ T]\d\d?:.*", "", regex=True).str.replace(r"[/. ]", "-", regex=True)
    # All cells together settle whether the day or the month comes first.
    readings = [pd.to_datetime(cells, format=form, errors="coerce") for form in _FORMATS]
    best = max(readings, key=pd.Series.count)
    if (unread := written[written.notna() & best.isna()]).size:
        raise UserError(f"Columns {names}: {unread.iloc[0]!r} is not a clear date. Write all dates as 2014-05-26.")
    if any(other.count() == best.count() and not other.equals(best) for other in readings):
        raise UserError(f"Columns {names}: the day or the month may come first. Write the dates as 2014-05-26.")
    days = [(best[number] - best[0]).dt.days.astype(float) for number in range(1, len(columns))]
    return pd.concat(days, axis="columns", keys=ends.columns) * factor
