"""The one input check. Everything behind it may trust its arrays."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from sparsehazard.arrays import Floats, Indices, Mask, Matrix

LARGEST_VALUE = 1e30
"""Screening runs in single precision, whose range ends a few powers of ten above this."""


class InputError(ValueError):
    """Data or parameters that no model can be fitted to."""


@dataclass(frozen=True)
class Outcome:
    """Follow-up, one entry a row. A row is at risk after its entry and up to its time, within its stratum."""

    event: Mask
    time: Floats
    weight: Floats
    strata: NDArray[np.str_] | None
    entry: Floats | None
    offset: Floats


def require(condition: Any, message: str) -> None:
    if not condition:
        raise InputError(message)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    known = isinstance(value, str) and value in choices
    require(known, f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    valid = isinstance(value, Integral if whole else Real) and low <= float(value) <= min(high, 1e300)
    bounds = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
    require(valid, f"{name} must be a {'whole ' if whole else ''}number {bounds}, not {value!r}")


def check_vector(name: str, values: ArrayLike, length: int | None = None, low: float = -np.inf) -> Floats:
    """Finite numbers of at least `low`, as a new array."""
    try:
        vector = np.array(values, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    wanted = max(vector.size, 1) if length is None else length
    require(vector.shape == (wanted,), f"{name} must be a vector of length {wanted}, not of shape {vector.shape}")
    bad = ~np.isfinite(vector) | (vector < low)
    if bad.any():
        rule = "finite" if low == -np.inf else f"finite and at least {low:g}"
        raise InputError(f"{name} is {vector[bad][0]:g} in row {bad.argmax()} (from 0); it must be {rule}")
    return vector


def check_strata(strata: ArrayLike | None, n_rows: int) -> NDArray[np.str_] | None:
    """Stratum labels as text, in which 1 and 1.0 are one label."""
    if strata is None:
        return None
    require(np.shape(strata) == (n_rows,), f"strata must hold one label for each of the {n_rows} rows")
    codes, labels = pd.factorize(np.asarray(strata, dtype=object))
    require(codes.min() >= 0, f"strata is missing in row {codes.argmin()} (from 0)")
    return np.array([str(x).removesuffix(".0") if isinstance(x, Real) else str(x) for x in labels])[codes]


def check_outcome(
    y: Any,
    sample_weight: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Outcome:
    """Read `y` as scikit-survival builds it: a structured array of the event, then the time."""
    require(
        isinstance(y, np.ndarray) and y.ndim == 1 and len(y.dtype.names or ()) == 2,
        "y should be a 1d array with the fields event and time: build it with Surv.from_arrays(event, time)",
    )
    first, second = (y[name] for name in y.dtype.names)
    event, time = (second, first) if second.dtype == bool else (first, second)
    if event.dtype != bool and not np.isin(event, (0, 1)).all():
        raise InputError(
            f"events must be true/false or 1/0, but the values seen are {np.unique(event)[:6].tolist()}; "
            "say which one is the event, as in Surv.from_arrays(status == 2, time)"
        )
    n = len(y)
    outcome = Outcome(
        event=event.astype(bool),
        time=check_vector("time", time, n, low=0),
        weight=np.ones(n) if sample_weight is None else check_vector("sample_weight", sample_weight, n, low=0),
        strata=check_strata(strata, n),
        entry=None if entry is None else check_vector("entry", entry, n),
        offset=np.zeros(n) if offset is None else check_vector("offset", offset, n),
    )
    if outcome.entry is not None:
        late = outcome.entry >= outcome.time
        require(not late.any(), f"entry is not before time in row {late.argmax()} (from 0)")
    return outcome


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> Matrix:
    """X as a finite numeric matrix, not copied if it is one. After a fit, a frame's columns are found by name."""
    if isinstance(X, pd.DataFrame):
        X = numeric_frame(X, None if reset else getattr(estimator, "feature_names_in_", None))
    try:
        X = validate_data(estimator, X, reset=reset, accept_sparse="csc", ensure_all_finite=False)
    except ValueError as error:
        raise InputError(str(error)) from None
    values = X.data if sparse.issparse(X) else X
    if values.dtype.kind == "f" and values.size and not _in_range(values):
        rows, columns, entries = sparse.find(X)
        bad = np.argmin(np.abs(entries.astype(np.float64)) <= LARGEST_VALUE)
        names = getattr(estimator, "feature_names_in_", None)
        column = columns[bad] if names is None else repr(names[columns[bad]])
        value = "NaN" if np.isnan(entries[bad]) else entries[bad]
        raise InputError(
            f"X is {value} in row {rows[bad]} (from 0), column {column}; "
            f"values must be finite and at most {LARGEST_VALUE:g} in size"
        )
    return sparse.csc_array(X) if sparse.issparse(X) else X


def _in_range(values: NDArray[np.floating[Any]]) -> bool:
    return float(values.min()) >= -LARGEST_VALUE and float(values.max()) <= LARGEST_VALUE


def numeric_frame(X: pd.DataFrame, names: NDArray[np.object_] | None) -> pd.DataFrame:
    if not X.columns.is_unique:
        raise InputError(f"X has more than one column named {X.columns[X.columns.duplicated()][0]!r}")
    if names is not None:
        missing = names[X.columns.get_indexer(names) < 0]
        require(not missing.size, f"X lacks {missing.size} of the fitted columns, such as {list(missing[:5])}")
        X = X[names]
    for dtype in set(X.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            for name in X.columns[X.dtypes == dtype]:
                text = pd.to_numeric(X[name], errors="coerce").isna() & X[name].notna()
                if text.any():
                    raise InputError(f"column {name!r} holds {X[name][text].iloc[0]!r}; encode it as numbers")
    return X


def find_columns(what: str, wanted: Any, n_columns: int, names: pd.Index | None) -> Indices:
    """Sorted positions of the columns that `wanted` gives by name, by position from 0, or as a mask."""
    if wanted is None:
        return np.empty(0, dtype=np.intp)
    items = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    given = np.asarray(items)
    if given.dtype == bool:
        require(given.size == n_columns, f"{what} as a mask must have {n_columns} entries, not {given.size}")
        return np.flatnonzero(given)
    if given.dtype.kind in "iu" or not items:
        found = given.astype(np.intp)
    elif names is None:
        raise InputError(f"{what} holds {items[0]!r}: give whole positions, or fit a data frame to use names")
    else:
        found = names.get_indexer(items)
    unknown = (found < 0) | (found >= n_columns)
    if unknown.any():
        raise InputError(f"{what} holds {given[unknown][0].item()!r}, which is none of X's {n_columns} columns")
    return np.unique(found)
