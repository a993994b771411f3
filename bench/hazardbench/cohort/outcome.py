"""Times and events from a clinical table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardbench.cohort.columns import find_column, plain
from hazardbench.cohort.dates import elapsed, refuse_dates
from hazardbench.cohort.mapping import time_factor
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.cohort.spec import CohortSpec
from hazardbench.errors import UserError
from hazardbench.files.cells import numbers

_EVENT = re.compile(r"1(\.0)?|1:(?!living|alive|censored).*|true|t|yes|y|dead|deceased|died|death|event")
_CENSORED = re.compile(r"0(\.0)?|0:.*|false|f|no|n|alive|living|censored")
_REVERSED = re.compile(r"censor|(?<![a-z])(cens|cnsr|alive|living|survived|survivor)(?![a-z])", re.IGNORECASE)
_YES_OR_NO = {"1", "0", "1.0", "0.0", "true", "false", "t", "f", "yes", "no", "y", "n"}
_ENDPOINTS = {"os": "os", "dss": "os"} | {name: name for name in ("dfi", "dfs", "pfi", "pfs", "rfs", "efs", "dmfs")}
"""Each endpoint's time. Disease-specific survival ends when overall survival does."""
_DEATH = re.compile(r"days_to_death|death_days_to")
_FOLLOW_UP = re.compile(r"days_to_last_follow_?up|last_contact_days_to")


def read_outcome(table: pd.DataFrame, spec: CohortSpec) -> pd.DataFrame:
    """Each row's `time` and `event`, whether its times contradict its event, and whether its event is undated."""
    event = read_events(table[find_column(table, spec.event)], spec.event_value)
    columns = [find_column(table, name) for name in spec.time]
    _refuse_half_of_gdc(table, columns)
    _refuse_other_endpoint(columns[0], find_column(table, spec.event))
    factor = time_factor(spec, table)
    if spec.start:
        times = elapsed(table[columns], table[find_column(table, spec.start)], factor)
    else:
        times = pd.concat([_durations(table[column]) for column in columns], axis="columns")
    time = times.bfill(axis="columns").iloc[:, 0]
    if time.count() >= 10 and time.dropna().isin([0, 1]).all():
        raise UserError(f"Column {columns[0]!r} holds only 0 and 1, so it is a status and not a time.")
    _refuse_thousands(time.rename(columns[0]))
    _refuse_lopsided(time, event)

    # A column that nearly only those with an event have is the event's time.
    present = times.notna()
    is_of_event = (present[event == 1].mean() - present[event == 0].mean() > 0.6).to_numpy()
    outcome = pd.DataFrame({"time": time, "event": event, "contradicts": False, "undated": False})
    if len(columns) > 1 and is_of_event.any():
        of_event = times.iloc[:, is_of_event.argmax()]
        if (time < of_event)[event == 1].mean() > 0.1:
            raise UserError(f"Column {of_event.name!r} holds the events' times. Name it first.")
        outcome = outcome.assign(contradicts=of_event.notna() & (event == 0), undated=of_event.isna() & (event == 1))
    return outcome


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


def _durations(column: pd.Series) -> pd.Series:
    refuse_dates(column)
    return numbers(column.mask(column.isin([np.inf, -np.inf])))


def _refuse_other_endpoint(time: str, event: str) -> None:
    of_time, of_event = ({_ENDPOINTS.get(word) for word in plain(name).split("_")} - {None} for name in (time, event))
    if of_time and of_event and of_time.isdisjoint(of_event):
        raise UserError(
            f"The time {time!r} and the event {event!r} are of different endpoints. Name one endpoint's two columns, "
            "or give one another name with --rename if they do belong together."
        )


def _refuse_half_of_gdc(table: pd.DataFrame, columns: Sequence[str]) -> None:
    """The dead have a last follow-up too, so only the names show that it is not their time."""
    names = [*columns, *table.columns]
    both = [next((name for name in names if kind.fullmatch(plain(name))), None) for kind in (_DEATH, _FOLLOW_UP)]
    if all(both) and (columns == both[:1] or columns[0] == both[1]):
        raise UserError(
            f"This file keeps the times of the dead and of the living apart. Name both, in this order: "
            f"--time {both[0]} --time {both[1]}."
        )


def _refuse_lopsided(time: pd.Series, event: pd.Series) -> None:
    """Setting aside most of one outcome, and not of the other, would bias everything."""
    for value, whom in ((1, "with an event"), (0, "that are censored")):
        lacking, others = time[event == value].isna(), time[event == 1 - value].isna()
        if lacking.sum() >= 3 and lacking.mean() > max(0.5, others.mean() + 0.25):
            raise UserError(
                f"{lacking.sum():,} of the {len(lacking):,} rows {whom} have no time. If theirs is in another "
                "column, name that too with a further --time, the events' column first."
            )


def _refuse_thousands(times: pd.Series) -> None:
    whole, broken = times[times % 1 == 0], times[times % 1 > 0]
    # Hundreds of days beside 3.409 and 1.222: each cell is a number, and only the column shows the fault.
    if whole.median() >= 100 and broken.between(1, 50).all() and (broken.round(2) != broken).any():
        raise UserError(
            f"Column {times.name!r} has {broken.iloc[0]} among whole numbers such as {whole.max():.0f}. "
            "If its point separates thousands, write the times without it."
        )
