"""Which samples are one patient's. Two of them on either side of a split would make noise look like signal."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype
from scipy.special import pdtrc

from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.errors import UserError

_PATIENT = re.compile(r"[\W_]*(patient|subject|participant|donor|case)[\W_]*(id|barcode)", re.IGNORECASE)
_TOKEN = r"(?:[\W_]*(?:\d+(?!\d)|[^\W\d_]+(?![^\W\d_])))"
_OUTCOME = ["time", "event"]
_EDGE = 50
"""Of a wide table's columns of numbers, only so many at either end may number the patients."""


def find_patients(who: pd.DataFrame, clinical: pd.DataFrame, chosen: str | None) -> pd.Series:
    """Each sample's patient, named after the column that says so, if one does.

    `who` and `clinical` have a row for each sample. Unless a column is `chosen`, it is the one whose repeats
    share their outcome, or failing that the part of the samples' ids which does.
    """
    if chosen is None:
        found = [ids for ids in _candidates(who, clinical) if _are_patients(ids, who)]
        if not found:
            return who["patient"].rename(None)
        ids = min(found, key=lambda ids: ids.nunique() + ids.isna().sum())
    else:
        ids = labels(clinical[chosen])
    torn = who[_OUTCOME].groupby(ids).nunique().gt(1).any(axis="columns")
    if torn.any():
        raise UserError(
            f"Samples of one patient differ in time or event: {some(torn.index[torn])}. Choose one sample a patient "
            "with --where or, if these are several patients, name the column of the patients' ids with --patient."
        )
    return ids.fillna("sample " + who["patient"])


def _candidates(who: pd.DataFrame, clinical: pd.DataFrame) -> Iterator[pd.Series]:
    for position, dtype in enumerate(clinical.dtypes):
        if not is_numeric_dtype(dtype):
            column = clinical.iloc[:, position]
            # A date, or a time with its unit, also repeats where the outcome does.
            if not column.str.fullmatch(r"\d+(\W\w+\W\d+.*|[\d.,]* \D+)", na=False).any():
                yield column
        elif position < _EDGE or position >= clinical.shape[1] - _EDGE:
            column = clinical.iloc[:, position].astype(float)
            is_whole = column.mod(1).eq(0).all() and column.nunique() > max(1, len(column) / 10)
            if is_whole and who["time"].nunique() > 1 and abs(column.rank().corr(who["time"].rank())) < 0.5:
                yield labels(column)
    for tokens in range(1, 7):
        yield who["patient"].str.extract(f"^({_TOKEN}{{{tokens}}})", expand=False).rename(None)


def _are_patients(ids: pd.Series, who: pd.DataFrame) -> bool:
    """Whether values repeat, and bring the same outcome with them."""
    if ids.nunique() < len(ids) / 10 or not ids.dropna().duplicated().any():
        return False
    if _PATIENT.fullmatch(str(ids.name)):
        return True
    rows = np.arange(len(ids))
    previous = pd.Series(rows, index=ids.index).groupby(ids).shift().to_numpy()
    later = ~np.isnan(previous)
    agree, pairs, expected = _agreement(who, rows[later], previous[later].astype(int))
    return agree >= 0.8 * pairs and _is_beyond_chance(agree, expected, 1e-3)


def refuse_hidden_repeats(who: pd.DataFrame, X: NDArray[Any]) -> None:
    """Refuse a cohort in which the sample most like another has its very outcome, far more often than by chance."""
    # Sorted by outcome, so that a large cohort's sample of rows keeps a patient's together.
    rows = np.lexsort((who["event"], who["time"]))[:1500]
    if len(rows) < 10:
        return
    columns = np.unique(np.linspace(0, X.shape[1] - 1, 500).astype(int))
    ranks = pd.DataFrame(X[np.ix_(rows, columns)]).rank(pct=True)
    points = (ranks - ranks.mean()).fillna(0).to_numpy()
    squares = np.square(points).sum(axis=1)
    distances = squares - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argmin(axis=1)
    own = np.arange(len(rows))
    # Rows that are equally near, as rows of a few categories are, show nothing.
    is_clear = np.isclose(distances, distances.min(axis=1, keepdims=True)).sum(axis=1) == 1
    mutual = own[is_clear & (nearest[nearest] == own) & (own < nearest)]
    who = who.iloc[rows]
    agree, _, expected = _agreement(who, mutual, nearest[mutual])
    if _is_beyond_chance(agree, expected, 1e-6):
        outcomes = who[_OUTCOME].to_numpy()
        first = next(row for row in mutual if (outcomes[row] == outcomes[nearest[row]]).all())
        raise UserError(
            f"{agree} pairs of samples are alike and have the same time and event, as "
            f"{' and '.join(who['sample'].iloc[[first, nearest[first]]])} do, so each seems to be one patient. "
            "Name a column of the patients' ids with --patient; if each sample is a patient, name the samples' ids."
        )


def _agreement(who: pd.DataFrame, first: NDArray[np.intp], second: NDArray[np.intp]) -> tuple[int, int, float]:
    """How many pairs of rows have one outcome, of how many, and how many would by chance.

    An outcome that many share, as at the end of a trial, tells nothing, and its pairs do not count.
    """
    outcome = who.groupby(_OUTCOME).ngroup().to_numpy()
    chance = (np.bincount(outcome)[outcome] - 1) / (len(outcome) - 1)
    counts = chance[first] < 0.2
    agree = outcome[first] == outcome[second]
    return int(agree[counts].sum()), int(counts.sum()), float(chance[first][counts].sum())


def _is_beyond_chance(count: int, expected: float, level: float) -> bool:
    # True signal also makes like patients' outcomes alike, but not several times as often.
    return count > 4 * expected and pdtrc(count - 1, expected) < level
