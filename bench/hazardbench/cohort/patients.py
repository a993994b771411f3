"""Which samples are one patient's. Two of them on either side of a split would make noise look like signal."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from hazardbench.cohort.dates import are_dates
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.errors import UserError
from hazardbench.files.cells import is_identifier, is_quantity

_PATIENT = re.compile(r"[\W_]*(patient|subject|participant|donor|case)[\W_]*(id|barcode)", re.IGNORECASE)
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_NORMAL = re.compile(r"(?<![a-z])(normal|adjacent|healthy|non.?tumou?r)(?!.like)", re.IGNORECASE)
_TUMOUR = re.compile(r"tumou?r|cancer|carcinoma|primary", re.IGNORECASE)
_NORMAL_ID = r"(?:^|[^A-Z])(?:N|NT|NORM|NORMAL|ADJ|ADJACENT)(?:$|[^A-Z])"
_OUTCOME = ["time", "event"]


def find_patients(who: pd.DataFrame, about: pd.DataFrame, chosen: pd.Series | None) -> pd.Series:
    """Each sample's patient, named after the column that says so, if one does.

    All three have a row for each sample. Unless a column is `chosen`, it is the one whose repeats share their
    outcome, or failing that the part of the samples' ids which does.
    """
    if chosen is None:
        first = ~who["patient"].duplicated()
        distinct = who[first]
        found = [ids for ids in _candidates(distinct, about[first]) if _are_patients(ids, distinct)]
        if not found:
            return who["patient"].rename(None)
        best = min(found, key=lambda ids: ids.nunique() + ids.isna().sum())
        ids = who["patient"].map(best.set_axis(distinct["patient"])).rename(best.name)
    else:
        ids = labels(chosen)
        if not ids.count():
            raise UserError(f"The column of the patients' ids, {chosen.name!r}, is empty.")
    torn = who[_OUTCOME].groupby(ids).nunique().gt(1).any(axis="columns")
    if torn.any():
        raise UserError(
            f"Samples of one patient differ in time or event: {some(torn.index[torn])}. Choose one sample a patient "
            "with --where or, if these are several patients, name the column of the patients' ids with --patient."
        )
    return ids.fillna("sample " + who["patient"])


def _candidates(who: pd.DataFrame, about: pd.DataFrame) -> Iterator[pd.Series]:
    # A time in another unit, or a date, also repeats where the outcome does.
    for _, column in about.loc[:, (about.nunique() >= max(2, len(about) / 10)).to_numpy()].items():
        if is_numeric_dtype(column):
            if who["time"].nunique() > 1 and abs(column.rank().corr(who["time"].rank())) < 0.5:
                yield labels(column)
        elif is_identifier(column.name) or not (is_quantity(column) or are_dates(column)):
            yield column
    tokens = [_TOKEN.findall(patient) for patient in who["patient"]]
    for count in range(1, min(max(map(len, tokens)), 7)):
        for part in (slice(count), slice(-count, None)):
            yield pd.Series(["-".join(words[part]) for words in tokens], index=who.index)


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


def marked_normal(who: pd.DataFrame, owners: pd.Series) -> pd.Series:
    """The samples with an id like P1-N, where that mark tells some patient's samples apart."""
    marked = who["key"].str.contains(_NORMAL_ID) & ~who["has_code"]
    return marked & (marked.groupby(owners).nunique().max() > 1)


def refuse_mixed_samples(about: pd.DataFrame, owners: pd.Series, is_stated: bool) -> None:
    """Refuse samples of several kinds, of which the first would be an arbitrary choice.

    Once the patients' column `is_stated`, only a patient's normal tissue beside the tumour is refused.
    """
    repeated = owners.duplicated(keep=False)
    for _, column in about.loc[:, about.nunique().between(2, 5).to_numpy()].items():
        kinds = sorted(labels(column.dropna().drop_duplicates()))
        others = [kind for kind in kinds if not _NORMAL.search(kind)]
        varies = column[repeated].groupby(owners[repeated]).nunique() > 1
        has_normal = 0 < len(others) < len(kinds)
        if is_numeric_dtype(column):  # Some mutation differs within a few patients by chance.
            tells_apart = len(varies) >= 12 and varies.all() and len(kinds) <= owners.value_counts().max()
        else:
            tells_apart = len(varies) >= 3 and varies.mean() > 0.9
        is_mixed = tells_apart or (has_normal and any(map(_TUMOUR.search, others)))
        if (has_normal and varies.any()) or (is_mixed and not is_stated):
            choice = shlex.quote(f"{column.name}={(others or kinds)[0]}")
            otherwise = "" if has_normal and varies.any() else " To fit each patient's first sample, give --patient."
            raise UserError(
                f"Column {column.name!r} tells kinds of samples apart: {some(kinds, 5)}. "
                f"Choose one with --where, as in --where {choice}.{otherwise}"
            )


def refuse_hidden_repeats(who: pd.DataFrame, X: NDArray[Any]) -> None:
    """Refuse a cohort in which the sample most like another has its very outcome, far more often than by chance."""
    # Sorted by outcome, so that a large cohort's sample of rows keeps a patient's together.
    rows = np.lexsort((who["event"], who["time"]))[:1500]
    if len(rows) < 10 or X.shape[1] < 5:  # In few features, strangers are alike too.
        return
    columns = np.unique(np.linspace(0, X.shape[1] - 1, 300).astype(int))
    ranks = pd.DataFrame(X[np.ix_(rows, columns)]).rank(pct=True)
    points = np.nan_to_num((ranks - ranks.mean()).to_numpy())
    squares = np.square(points).sum(axis=1)
    distances = squares - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argmin(axis=1)
    own = np.arange(len(rows))
    # Rows that are equally near, as rows of a few categories are, show nothing.
    is_clear = (distances < distances.min(axis=1, keepdims=True) + 1e-9).sum(axis=1) == 1
    mutual = own[is_clear & (nearest[nearest] == own) & (own < nearest)]
    who = who.iloc[rows]
    agree, _, expected = _agreement(who, mutual, nearest[mutual])
    if agree > len(rows) / 100 and _is_beyond_chance(agree, expected, 1e-6):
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
    return count > 4 * expected and scipy.special.pdtrc(count - 1, expected) < level
