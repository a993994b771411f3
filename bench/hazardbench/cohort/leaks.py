"""Columns that would give the outcome away, known by their names or by their values."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hazardbench.records import Floats, Indices

# An outcome's name has one of these words, and besides them only qualifiers: a recurrence score is a feature.
_ENDPOINT = (
    "os|dss|dfi|dfs|pfi|pfs|rfs|efs|dmfs|ttp|fu|surv|survival|follow_?up|vital|event|death|dead|died|alive|time|status"
    "|censor|censored|censoring|relapse|recurrence|progression|disease_?free|last_?contact"
)
_QUALIFIER = (
    "overall|disease|specific|free|distant|last|days?|weeks?|months?|years?|ind|stat"
    "|(?<![a-z])(age|cde|of|to|at|in|t|e)(?![a-z])"  # Only as words: iNOS and EOS are features.
)
_WORDS = rf"_*((({_QUALIFIER})_?)*({_ENDPOINT})_?)(({_ENDPOINT}|{_QUALIFIER})_?)"
_OUTCOME = re.compile(rf"{_WORDS}*|{_WORDS}+_\d|(days|months|time)_to_.*|timetoevent")
_PUNCTUATION = re.compile(r"[\W_]+")
_GENE = "EFS"
_ROW_NUMBER = re.compile(r"[\W_]*(x|v1|x\.\d|unnamed: \d+|\.\.\.\d+|no|nr|number|index|row|obs)?\W*", re.IGNORECASE)

MIN_ROWS = 20
_COPY = 0.995


def outcome_names(names: Collection[str]) -> set[str]:
    """Those that clinical files use for an outcome, such as `DFS_MONTHS` or `Overall Survival (Months)`."""
    found = {name for name in names if _OUTCOME.fullmatch(_PUNCTUATION.sub("_", name.casefold()))}
    # EFS is also a gene. As event-free survival it needs a second column.
    return found if sum(_GENE in name.upper() for name in found) > 1 else found - {_GENE, _GENE.title()}


def row_numbers(table: pd.DataFrame) -> set[str]:
    """The columns that number the rows. In a table that was sorted by outcome they predict it."""
    columns = (table.iloc[:, at] for at, name in enumerate(table.columns) if _ROW_NUMBER.fullmatch(name))
    return {
        column.name
        for column in columns
        if len(column) >= MIN_ROWS and column.is_unique and pd.to_numeric(column, errors="coerce").mod(1).eq(0).all()
    }


def copies_of_outcome(X: NDArray[Any], time: Floats, event: Floats) -> Indices:
    """The columns that are the time in another unit or the event in another coding."""
    if len(X) < MIN_ROWS or X.dtype == np.int8:
        return np.array([], dtype=np.intp)
    # With very few events, or very few censored, some rare mutation matches them by chance.
    targets = [time, event] if 5 <= event.sum() <= len(X) - 5 else [time]
    copies = []
    for target in targets:
        # A few rows from both ends rule out nearly every column, at a small part of the cost.
        ends = np.argsort(target)[np.r_[:5, -5:0]]
        suspects = np.flatnonzero(~(_correlation(X[ends], target[ends]) < 0.98))
        values = X[:, suspects]
        enough = np.count_nonzero(~np.isnan(values), axis=0) >= MIN_ROWS
        copies.append(suspects[enough & (_correlation(values, target) > _COPY)])
    return np.unique(np.concatenate(copies))


def _correlation(X: Floats, target: Floats) -> Floats:
    """Its size for each column, over the rows where that has a value. NaN where either is constant."""
    present = ~np.isnan(X)
    with np.errstate(all="ignore"):
        a, b = (np.where(present, values, 0) for values in (X, target[:, None]))
        a, b = (present * (values - values.sum(axis=0) / present.sum(axis=0)) for values in (a, b))
        return np.abs((a * b).sum(axis=0)) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
