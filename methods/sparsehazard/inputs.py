"""The one input check. Everything behind it may trust its arrays."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator

from sparsehazard.arrays import Floats, Mask, Matrix
from sparsehazard.columns import read_matrix
from sparsehazard.errors import InputError as InputError
from sparsehazard.errors import require as require

LARGEST_VALUE = 1e30
"""Screening runs in single precision, whose range ends a few powers of ten above this."""


@dataclass(frozen=True)
class Outcome:
    """Follow-up, one entry a row. A row is at risk after its entry and up to its time, within its stratum."""

    event: Mask
    time: Floats
    weight: Floats
    strata: NDArray[np.str_] | None
    entry: Floats | None
    offset: Floats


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


def _is_binary(values: NDArray[Any]) -> bool:
    return values.dtype == bool or bool(pd.Series(values).isin((0, 1)).all())


def check_outcome(
    y: Any,
    sample_weight: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Outcome:
    """Read `y`: a structured array as scikit-survival builds it, or a frame, of the event and the time."""
    if isinstance(y, pd.DataFrame):
        y = y.to_records(index=False)
    require(
        isinstance(y, np.ndarray) and y.ndim == 1 and len(y.dtype.names or ()) == 2,
        "y should be a 1d array with the fields event and time: build it with Surv.from_arrays(event, time)",
    )
    event, time = (y[name] for name in y.dtype.names)
    if time.dtype == bool or (not _is_binary(event) and pd.unique(time).size < pd.unique(event).size):
        event, time = time, event  # R's order
    if not _is_binary(event):
        seen = pd.Series(event).drop_duplicates().sort_values().tolist()
        raise InputError(
            f"events must be true/false or 1/0, but the values seen are {seen[:6]}; "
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


def check_training_outcome(n_rows: int, y: Any, *per_row: ArrayLike | None) -> Outcome:
    """As `check_outcome`, for an outcome that a model of `n_rows` rows can learn from."""
    outcome = check_outcome(y, *per_row)
    require(len(y) == n_rows, f"X has {n_rows} rows and y has {len(y)}")
    require(n_rows > 1, "one sample is too few to fit a model")
    require(outcome.weight.any(), "every sample_weight is zero")
    require(outcome.weight[outcome.event].any(), "y has no events: every row is censored")
    return outcome


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> Matrix:
    """X as a finite numeric matrix, not copied if it is one. After a fit, a frame's columns are found by name."""
    X = read_matrix(estimator, X, reset=reset, accept_sparse="csc", ensure_all_finite=False)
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
    if values.flags.forc:  # one pass settles nearly every case
        flat = values.ravel(order="K")
        with np.errstate(over="ignore", invalid="ignore"):
            if float(flat @ flat) < LARGEST_VALUE**2:
                return True
    return float(values.min()) >= -LARGEST_VALUE and float(values.max()) <= LARGEST_VALUE
