"""Summaries over cohorts, each of which counts once."""

import numpy as np
import pandas as pd
from scipy import stats

from hazardbench.summary.paired import LEVEL, half_width


def over_cohorts(table: pd.DataFrame) -> pd.DataFrame:
    """For each column: its mean over the rows that have a value, with the 95% t interval."""
    cells = pd.DataFrame({"mean": table.mean(), "mcse": table.sem(), "n": table.count()})
    return cells.assign(low=cells["mean"] - half_width(cells), high=cells["mean"] + half_width(cells))


def mean_ranks(table: pd.DataFrame, sign: int) -> pd.Series:
    """Of the columns within each row, from 1 for the best. A method without a value comes last."""
    return (-sign * table).rank(axis="columns", na_option="bottom").mean().sort_values()


def critical_difference(methods: int, cohorts: int) -> float:
    """Two mean ranks differ, by Nemenyi's test, if they are further apart than this (Demšar 2006)."""
    quantile = stats.studentized_range.isf(LEVEL, methods, np.inf) / np.sqrt(2)
    return quantile * np.sqrt(methods * (methods + 1) / (6 * cohorts))


def cliques(ranks: pd.Series, critical: float) -> list[tuple[float, float]]:
    """The longest runs of sorted mean ranks that do not differ, as their first and last."""
    runs = {ranks[ranks <= first + critical].max(): first for first in ranks[::-1]}
    return sorted((first, last) for last, first in runs.items() if first < last)
