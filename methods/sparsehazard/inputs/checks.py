"""Checks of parameters, vectors and the matrix of features."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike, NDArray

from sparsehazard.errors import InputError, require
from sparsehazard.inputs.columns import read_matrix
from sparsehazard.kernels.arrays import Floats, Matrix

LARGEST_VALUE = 1e30
"""Screening runs in single precision, whose range ends a few powers of ten above this."""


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


def check_labels(name: str, values: ArrayLike | None, n_rows: int) -> NDArray[np.str_] | None:
    """One label a row as text, in which 1 and 1.0 are one label."""
    if values is None:
        return None
    require(np.shape(values) == (n_rows,), f"{name} must hold one label for each of the {n_rows} rows")
    codes, labels = pd.factorize(np.asarray(values, dtype=object))
    require(codes.min() >= 0, f"{name} is missing in row {codes.argmin()} (from 0)")
    return np.array([str(x).removesuffix(".0") if isinstance(x, Real) else str(x) for x in labels])[codes]


def check_features(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """X as a finite numeric matrix, not copied if it is one. After a fit, a frame's columns are found by name."""
    X = read_matrix(estimator, X, reset=reset, accept_sparse="csc", ensure_all_finite=False)
    values = X.data if scipy.sparse.issparse(X) else X
    if values.dtype.kind == "f" and values.size and not _in_range(values):
        rows, columns, entries = scipy.sparse.find(X)
        bad = np.argmin(np.abs(entries.astype(np.float64)) <= LARGEST_VALUE)
        names = getattr(estimator, "feature_names_in_", None)
        column = columns[bad] if names is None else repr(names[columns[bad]])
        value = "NaN" if np.isnan(entries[bad]) else entries[bad]
        raise InputError(
            f"X is {value} in row {rows[bad]} (from 0), column {column}; "
            f"values must be finite and at most {LARGEST_VALUE:g} in size"
        )
    return scipy.sparse.csc_array(X) if scipy.sparse.issparse(X) else X


def _in_range(values: NDArray[np.floating[Any]]) -> bool:
    if values.flags.forc:  # one pass settles nearly every case
        flat = values.ravel(order="K")
        with np.errstate(over="ignore", invalid="ignore"):
            if float(flat @ flat) < LARGEST_VALUE**2:
                return True
    return float(values.min()) >= -LARGEST_VALUE and float(values.max()) <= LARGEST_VALUE
