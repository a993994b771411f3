"""Columns by name: reading a data frame, and matching parameters to its columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from sparsehazard.errors import InputError, require
from sparsehazard.kernels.arrays import Indices, Matrix


def read_matrix(estimator: Any, X: Any, *, reset: bool, **options: Any) -> Matrix:
    """scikit-learn's `validate_data`, except that after a fit a frame's columns are found by name."""
    from sklearn.utils.validation import validate_data  # Who has no estimator need not wait for scikit-learn.

    if isinstance(X, pd.DataFrame):
        names = None if reset else fitted_names(estimator)
        if names is not None or not _is_positional(X.columns):
            X = _named(X, names)
        X = _numeric(X)
    try:
        return validate_data(estimator, X, reset=reset, **options)
    except ValueError as error:
        raise InputError(str(error)) from None


def fitted_names(estimator: Any) -> pd.Index | None:
    return pd.Index(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None


def _is_positional(labels: pd.Index) -> bool:
    return labels.equals(pd.RangeIndex(len(labels)))


def _as_text(labels: pd.Index) -> pd.Index:
    """scikit-learn drops labels that are numbers, such as Entrez ids, and would then match by position."""
    return labels if labels.inferred_type == "string" else pd.Index([str(label) for label in labels])


def _named(X: pd.DataFrame, names: pd.Index | None) -> pd.DataFrame:
    labels = _as_text(X.columns)
    if not labels.is_unique:
        raise InputError(f"X has more than one column named {labels[labels.duplicated()][0]!r}")
    if labels is not X.columns:
        X = X.set_axis(labels, axis=1)
    if names is None:
        return X
    missing = names[labels.get_indexer(names) < 0]
    require(not missing.size, f"X lacks {missing.size} of the fitted columns, such as {list(missing[:5])}")
    return X[names]


def _numeric(X: pd.DataFrame) -> pd.DataFrame:
    others = [dtype for dtype in set(X.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
    if not others:
        return X
    other = X.dtypes.isin(others).to_numpy()
    given = X.loc[:, other].to_numpy(dtype=object)
    numbers = pd.to_numeric(given.ravel(), errors="coerce").reshape(given.shape)
    for row, column in np.argwhere(pd.isna(numbers) & pd.notna(given))[:1]:
        raise InputError(f"column {X.columns[other][column]!r} holds {given[row, column]!r}; encode it as numbers")
    converted = pd.DataFrame(numbers, X.index, X.columns[other])
    return pd.concat([X.loc[:, ~other], converted], axis=1)[X.columns]


def in_column_order(what: str, values: Any, names: pd.Index | None) -> Any:
    """A series that is indexed by column names, with NaN for those that it lacks. Anything else as it is."""
    if names is None or not isinstance(values, pd.Series) or _is_positional(values.index):
        return values
    labels = _as_text(values.index)
    if not names.isin(labels).any():
        return values
    if not labels.is_unique:
        raise InputError(f"{what} has more than one entry for {labels[labels.duplicated()][0]!r}")
    return values.set_axis(labels).reindex(names, fill_value=False if values.dtype == bool else np.nan)


def find_columns(what: str, wanted: Any, n_columns: int, names: pd.Index | None, *, lenient: bool = False) -> Indices:
    """Sorted positions of the columns that `wanted` gives by name, by position from 0, or as a mask.

    If `lenient`, names that are not X's are passed over.
    """
    if wanted is None:
        return np.empty(0, dtype=np.intp)
    if isinstance(wanted, pd.Series) and wanted.dtype == bool:
        wanted = in_column_order(what, wanted, names)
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
        require(all(isinstance(item, str) for item in items), f"{what} must hold only names or only whole positions")
        found = names.get_indexer(items)
        found = found[found >= 0] if lenient else found
    unknown = (found < 0) | (found >= n_columns)
    if unknown.any():
        raise InputError(f"{what} holds {given[unknown][0].item()!r}, which is none of X's {n_columns} columns")
    return np.unique(found)
