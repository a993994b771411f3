"""Training rows, test rows, and the folds on which every method tunes."""

import numpy as np
from numpy.typing import NDArray

from hazardbench.records import Split
from hazardbench.scenarios.streams import Streams
from hazardbench.study import Scenario
from sparsehazard import InputError, make_folds


def make_split(
    is_test: NDArray[np.bool_], y: NDArray[np.void], scenario: Scenario, streams: Streams, number: int = 0
) -> Split:
    event, rng = y["event"][~is_test], streams.rng(f"folds {number}")
    try:
        folds = make_folds(event, scenario.tuning_folds, stratify=scenario.stratify, random_state=rng)
    except InputError:  # Too few events to tune on. That fails only the methods that tune.
        folds = np.zeros(len(event), dtype=np.intp)
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test), folds)
