"""What a model is fitted to: each row's follow-up, and how the row enters the likelihood."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sparsehazard.errors import InputError, require
from sparsehazard.inputs.checks import check_labels, check_vector
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix


@dataclass(frozen=True)
class Target:
    """The outcome with all that belongs to it: one entry per row, sliced as one.

    `check_target` builds one, and every estimator takes it in place of `y`.
    """

    event: Mask
    """Whether the row's time is an event's. Otherwise it is censored."""
    time: Floats
    """The row is at risk up to this time."""
    weight: Floats
    """1 where no weights were given."""
    strata: NDArray[np.str_] | None
    """A row is compared only with those of its stratum."""
    entry: Floats | None
    """The row is at risk only after this time."""
    offset: Floats
    """A known term of the log hazard, and 0 where none was given."""
    patient: NDArray[np.str_] | None = None
    """Rows of one patient share a fold. None means that each row is a patient."""
    sampled: bool = False
    """Whether the weights are sampling weights, whose scale means nothing. Otherwise they count repeated rows."""

    @classmethod
    def of(cls, event: Any, time: Any) -> Self:
        """Events and times alone, unchecked."""
        event, time = np.asarray(event, bool), np.asarray(time, float)
        return cls(event, time, np.ones(time.size), None, None, np.zeros(time.size))

    def __len__(self) -> int:
        return self.time.size

    def __getitem__(self, rows: Any) -> Self:
        per_row: dict[str, Any] = {name: x[rows] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **per_row)

    @property
    def needs_robust_errors(self) -> bool:
        """Whether the likelihood overstates the evidence: the weights are sampled, or a patient has several rows."""
        return self.sampled or (self.patient is not None and np.unique(self.patient).size < len(self))

    @property
    def y(self) -> NDArray[np.void]:
        """The events and times as scikit-survival holds them."""
        y = np.empty(len(self), dtype=[("event", bool), ("time", float)])
        y["event"], y["time"] = self.event, self.time
        return y

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of an estimator's `fit` that say more than `y` does."""
        options = {
            "sample_weight": self.weight if np.any(self.weight != 1) else None,
            "strata": self.strata if self.strata is not None and np.any(self.strata != self.strata[0]) else None,
            "entry": self.entry,
            "offset": self.offset if self.offset.any() else None,
        }
        return {name: values for name, values in options.items() if values is not None}


@dataclass(frozen=True)
class Data:
    """Checked training data."""

    X: Matrix
    target: Target
    names: pd.Index | None
    unpenalized: Indices
    n_screened_out: int = 0
    """How many more columns there were before a screen that saw the outcome."""


def _is_binary(values: NDArray[Any]) -> bool:
    return values.dtype == bool or bool(pd.Series(values).isin((0, 1)).all())


def check_target(
    y: Any,
    sample_weight: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    patient: ArrayLike | None = None,
) -> Target:
    """Read `y`: a structured array as scikit-survival builds it, a frame of the event and the time, or a Target."""
    if isinstance(y, Target):
        alone = all(given is None for given in (sample_weight, strata, entry, offset, patient))
        require(alone, "y is a Target, which holds its own weights, strata, entry times and offsets")
        return y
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
    target = Target(
        event=event.astype(bool),
        time=check_vector("time", time, n, low=0),
        weight=np.ones(n) if sample_weight is None else check_vector("sample_weight", sample_weight, n, low=0),
        strata=check_labels("strata", strata, n),
        entry=None if entry is None else check_vector("entry", entry, n),
        offset=np.zeros(n) if offset is None else check_vector("offset", offset, n),
        patient=check_labels("patient", patient, n),
    )
    if target.entry is not None:
        late = target.entry >= target.time
        require(not late.any(), f"entry is not before time in row {late.argmax()} (from 0)")
    return target


def check_training_target(n_rows: int, y: Any, *per_row: ArrayLike | None) -> Target:
    """As `check_target`, for an outcome that a model of `n_rows` rows can learn from."""
    target = check_target(y, *per_row)
    require(len(y) == n_rows, f"X has {n_rows} rows and y has {len(y)}")
    require(n_rows > 1, "one sample is too few to fit a model")
    require(target.weight.any(), "every sample_weight is zero")
    require(target.weight[target.event].any(), "y has no events: every row is censored")
    return target
