"""Columns that would give the outcome away, known by their names or by their values."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from hazardbench.cohort.columns import plain
from hazardbench.cohort.dates import are_dates
from hazardbench.records import Floats, Indices

# An outcome's name has one of these words, and besides them only qualifiers: a recurrence score is a feature.
_ENDPOINT = (
    "os|dss|dfi|dfs|pfi|pfs|rfs|efs|dmfs|ttp|fu|surv|survival|follow_?up|vital|event|death|dead|died|alive|time|status"
    "|censor|censored|censoring|relapse|recur|recurrence|progression|disease_?free|last_?contact"
)
_QUALIFIER = (
    "overall|disease|specific|free|distant|last|days?|weeks?|months?|years?|ind|stat"
    "|(?<![a-z])(age|cde|of|to|at|in|t|e|d|m|y|mos?|yrs?)(?![a-z])"  # Only as words: iNOS and EOS are features.
)
_WORDS = rf"_*((({_QUALIFIER})_?)*({_ENDPOINT})_?)(({_ENDPOINT}|{_QUALIFIER})_?)"
_OUTCOME = re.compile(rf"{_WORDS}*|{_WORDS}+_\d|(days|months|time)_to_.*|timetoevent")
_GENE = "EFS"
_ROW_NUMBER = re.compile(r"[\W_]*(x|v1|x\.\d|unnamed: \d+|\.\.\.\d+|no|nr|number|index|row|obs)?\W*", re.IGNORECASE)

MIN_ROWS = 20
_COPY = 0.995
# Rank correlations just above those of a feature with a log hazard ratio of 1.5 per SD.
_WITH_TIME, _WITH_CENSORING, _WITH_EVENT, _WITH_EARLY_EVENTS = 0.8, 0.7, 0.7, 0.85
_CHANCE = 1e-4
"""That some column of noise is taken for an outcome."""


def outcome_names(names: Collection[str]) -> set[str]:
    """Those that clinical files use for an outcome, such as `DFS_MONTHS` or `Overall Survival (Months)`."""
    found = {name for name in names if _OUTCOME.fullmatch(plain(name))}
    # EFS is also a gene. As event-free survival it needs a second column.
    return found if sum(_GENE in name.upper() for name in found) > 1 else found - {_GENE, _GENE.title()}


def bookkeeping(table: pd.DataFrame) -> set[str]:
    """The columns that number the rows or hold dates. In a table that was sorted by outcome, the former predict it."""
    if len(table) < MIN_ROWS:
        return set()
    found = set()
    for name, column in table.items():
        if is_numeric_dtype(column):
            values = column.to_numpy(dtype=float)
            counts = (np.diff(values) == 1).all() or (_ROW_NUMBER.fullmatch(name) and column.is_unique)
            if counts or (values[0] > 19_000_000 and are_dates(column)):
                found.add(name)
    return found


def find_leaks(X: NDArray[Any], time: Floats, event: Floats, named: Collection[int]) -> tuple[list[int], list[int]]:
    """The columns that are the time or the event in another form, and those that predict too well to be features.

    Among the latter is the status of any other endpoint's time, be that found here or `named` like one.
    """
    if X.dtype == np.int8:
        return [], []
    level = _CHANCE / X.shape[1]
    copies, suspects = [], []
    for j in np.union1d(_strongest(X, time), _strongest(X, event)).tolist():
        present = ~np.isnan(X[:, j])
        x, t, e = X[present, j], time[present], event[present]
        if len(x) < MIN_ROWS / 2:
            continue
        found = _Correlations.of(x, t, e)
        # With very few events, or very few censored, some rare mutation matches them by chance.
        may_copy_event = len(x) >= MIN_ROWS and 5 <= e.sum() <= len(e) - 5
        if abs(found.time) > _COPY or (may_copy_event and abs(found.event) > _COPY):
            copies.append(j)
        elif _follows_time(x, t, e, found, level) or _follows_event(x, e, found, level) or _is_derived(x, t, e):
            suspects.append(j)
    endpoints = [j for j in {*suspects, *named} - {*copies} if _levels(X[:, j]) > 2]
    statuses = [status for j in endpoints for status in _status_near(X, j, event)]
    return copies, sorted({*suspects, *statuses} - {*copies})


class _Correlations(NamedTuple):
    """A column's rank correlations with the outcome."""

    time: float
    event: float
    time_of_events: float
    time_of_censored: float

    @classmethod
    def of(cls, x: Floats, time: Floats, event: Floats) -> Self:
        ranks, happened = _ranks(x), event == 1
        by_status = (_correlation(x[rows], time[rows]) for rows in (happened, ~happened))
        # The ranks of two values are those values on another scale.
        return cls(_cosine(ranks, _ranks(time)), _cosine(ranks, event - event.mean()), *by_status)


def _strongest(X: Floats, target: Floats) -> Indices:
    """The columns that best order some pairs of rows which lie far apart in `target`. Only these are tested."""
    first, second = np.random.default_rng(0).integers(len(X), size=(2, 20_000))
    ranks = _ranks(target)
    apart = np.flatnonzero(ranks[first] - ranks[second] > len(X) / 3)[:200]
    ordered, present = np.zeros((2, X.shape[1]))
    for high, low in zip(first[apart], second[apart], strict=True):
        signs = np.sign(X[high] - X[low])
        is_known = ~np.isnan(signs)
        ordered += np.where(is_known, signs, 0)
        present += is_known
    return np.argsort(np.abs(ordered) / (present + 5))[-25:]


def _follows_time(x: Floats, time: Floats, event: Floats, found: _Correlations, level: float) -> bool:
    """Another endpoint shares the end of follow-up, which no gene knows, and often is the time itself."""
    happened = event == 1
    # With the end of follow-up only a rise counts: the year of entry falls with it, and is a sound feature.
    tests = [
        (abs(found.time_of_events), _WITH_TIME, happened.sum()),
        (found.time_of_censored, _WITH_CENSORING, (~happened).sum()),
        (found.time, _WITH_TIME, len(x)),
    ]
    if any(_is_above(*test, level) for test in tests):
        return True
    # The rows where it is the time in some unit, counting tied times once.
    rows = np.flatnonzero((x > 0) & (time > 0))
    rows = rows[np.unique(time[rows], return_index=True)[1]]
    if len(rows) < MIN_ROWS:
        return False
    rows = rows[np.argsort(x[rows] / time[rows])]
    ratios = x[rows] / time[rows]
    counts = np.searchsorted(ratios, 1.02 * ratios) - np.arange(len(rows))
    same = rows[counts.argmax() :][: counts.max()]
    is_spread = np.ptp(np.log(time[same])) > 1 and _correlation(x[same], time[same]) > 0.98
    return is_spread and len(same) >= max(10, len(rows) / 5)


def _follows_event(x: Floats, event: Floats, found: _Correlations, level: float) -> bool:
    """Another endpoint's status may also hold every event, as progression does, or nothing else, as one cause does."""
    fewer = min(event.sum(), len(event) - event.sum())
    rows, correlation = min(len(x), 4 * fewer), found.event
    # What truly raises the hazard also brings the events earlier, and is allowed more.
    hastens = -np.sign(correlation) * found.time_of_events * np.sqrt(event.sum()) > 1
    bound = _WITH_EARLY_EVENTS if hastens else _WITH_EVENT
    is_significant = abs(correlation) * np.sqrt(rows) > -scipy.special.ndtri(level)
    if is_significant and _is_above(abs(correlation), bound, rows, level):
        return True
    if hastens or _levels(x) != 2 or fewer < 10:
        return False
    worse = max((x == x.min(), x == x.max()), key=lambda group: event[group].mean())
    events = event[worse].sum()
    is_nested = events == event.sum() or (events == worse.sum() and events > event.sum() / 2)
    return is_nested and scipy.stats.hypergeom.sf(events - 1, len(x), event.sum(), worse.sum()) < level / 100


def _is_derived(x: Floats, time: Floats, event: Floats) -> bool:
    """Whether it cuts the events from the censored without fault, as a cause of death does, or early from late ones."""
    cuts = [(x, event == 1)]
    if _levels(x) == 2:
        cuts.append((time[event == 1], x[event == 1] == x.max()))
    for values, group in cuts:
        inside, outside = values[group], values[~group]
        is_no_chance = scipy.special.comb(len(values), len(inside)) > 1e15
        if is_no_chance and (inside.min() > outside.max() or inside.max() < outside.min()):
            return True
    return False


def _status_near(X: Floats, j: int, event: Floats) -> list[int]:
    """Of the two-valued columns beside an endpoint's time, the one that goes most with the event, if any does."""
    scores = {}
    for near in range(max(j - 3, 0), min(j + 4, X.shape[1])):
        present = ~np.isnan(X[:, near])
        if _levels(X[:, near]) == 2:
            scores[near] = abs(_correlation(X[present, near], event[present])) * np.sqrt(present.sum())
    return [near for near, score in scores.items() if score == max(scores.values()) and score > 2.5]


def _is_above(correlation: float, bound: float, rows: float, level: float) -> bool:
    """Whether a correlation is clearly over the bound, and more than chance gives at this `level`."""
    if rows < 10:
        return False
    z, error = np.arctanh(np.clip(correlation, 0, 0.9999)), np.sqrt(1.06 / (rows - 3))
    return z > np.arctanh(bound) + 3 * error and z > (1 - scipy.special.ndtri(level)) * error


def _levels(x: Floats) -> int:
    return len(np.unique(x[~np.isnan(x)]))


def _correlation(x: Floats, target: Floats) -> float:
    """The rank correlation, which is 0 where either is constant."""
    return _cosine(_ranks(x), _ranks(target))


def _cosine(a: Floats, b: Floats) -> float:
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else 0.0


def _ranks(x: Floats) -> Floats:
    """Centred, with ties averaged. On short columns SciPy's own takes several times as long."""
    _, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts + len(x)) / 2)[level]
