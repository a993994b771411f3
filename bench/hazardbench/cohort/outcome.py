"""Times and events from a clinical table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardbench.cohort.columns import find_column
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.errors import UserError
from hazardbench.files.cells import numbers

_EVENT = re.compile(r"1(\.0)?|1:.*|true|t|yes|y|dead|deceased|died|death|event")
_CENSORED = re.compile(r"0(\.0)?|0:.*|false|f|no|n|alive|living|censored")
_REVERSED = re.compile(r"censor|(?<![a-z])(cens|cnsr|alive|living|survived|survivor)(?![a-z])", re.IGNORECASE)
_YES_OR_NO = {"1", "0", "1.0", "0.0", "true", "false", "t", "f", "yes", "no", "y", "n"}
_GDC_TIME = re.compile(r"days_to_(death|last_follow_?up)$", re.IGNORECASE)


def read_events(column: pd.Series, event_values: Sequence[str]) -> pd.Series:
    """1 for an event, 0 for a censored time and NaN where missing."""
    text = labels(column.dropna()).str.casefold()
    seen = sorted(set(text))
    if event_values:
        events = {value.strip().casefold() for value in event_values}
        events = {value if value in seen else {"true": "1", "false": "0"}.get(value, value) for value in events}
        if events & set(seen) and (absent := sorted(events - set(seen))):
            raise UserError(f"The event column {column.name!r} has no {some(absent)}. It has {some(seen, 8)}.")
    else:
        events = set(filter(_EVENT.fullmatch, seen))
        if not all(value in events or _CENSORED.fullmatch(value) for value in seen):
            raise UserError(
                f"The event column {column.name!r} has the values {some(seen, 8)}. "
                "Say which means an event with --event-value (event_value in a study)."
            )
        if _REVERSED.search(str(column.name)) and _YES_OR_NO.issuperset(seen):
            raise UserError(
                f"In a column called {column.name!r}, 1 may mean censored or an event. "
                "Say which value means an event with --event-value (event_value in a study)."
            )
    if events.isdisjoint(seen):
        raise UserError(f"There is no event: column {column.name!r} has the values {some(seen, 8) or 'none'}.")
    return text.isin(events).astype(float).reindex(column.index)


def read_times(table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """The first value present among the named columns."""
    columns = [find_column(table, name) for name in names]
    gdc = sorted(filter(_GDC_TIME.search, table.columns))
    if len(gdc) == 2 and set(gdc) & set(columns) and columns[:2] != gdc:
        raise UserError(
            f"This file keeps the times of the dead and of the living apart. Name both, in this order: "
            f"--time {gdc[0]} --time {gdc[1]}."
        )
    times = pd.concat([numbers(table[column].replace([np.inf, -np.inf], np.nan)) for column in columns], axis="columns")
    times = times.bfill(axis="columns").iloc[:, 0]
    whole, broken = times[times % 1 == 0], times[times % 1 > 0]
    # Hundreds of days beside 3.409 and 1.222: each cell is a number, and only the column shows the fault.
    if whole.median() >= 100 and broken.between(1, 50).all() and (broken.round(2) != broken).any():
        raise UserError(
            f"Column {columns[0]!r} has {broken.iloc[0]} among whole numbers such as {whole.max():.0f}. "
            "If its point separates thousands, write the times without it."
        )
    return times
