"""Summaries that take the stored fits, since they have one number for each variable."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from hazardbench.records import Fit, Floats, Groups

_EDGES = np.array([0, 0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99, 1])
"""Nearly all probabilities lie near 0 or 1, so the bins are narrow there."""


def selection_frequency(fits: Iterable[Fit], groups: Groups | None = None) -> Floats | None:
    """The share of the fits that select each variable or, given `groups`, any variable of each group."""
    total: Floats | float = 0.0
    count = 0
    members = list((groups or {}).values())
    columns = np.concatenate([np.empty(0, np.intp), *members])
    group_of = np.repeat(np.arange(len(members)), list(map(len, members)))
    for mask in (fit.selected for fit in fits if fit.selected is not None):
        total = total + (mask if groups is None else np.bincount(group_of[mask[columns]], minlength=len(members)) > 0)
        count += 1
    return np.asarray(total / count) if count else None


def calibration(replicates: Iterable[tuple[Floats, Floats]]) -> pd.DataFrame:
    """From pairs of inclusion probabilities and true effects: each bin's mean probability and true share.

    A replicate's variables are not independent, so the share's standard error is a ratio's, over replicates.
    """
    sums = np.array(
        [
            [np.histogram(stated.clip(0, 1), _EDGES, weights=w)[0] for w in (None, stated, (truth != 0) * 1.0)]
            for stated, truth in replicates
        ]
    ).reshape(-1, 3, _EDGES.size - 1)
    count, stated, real = sums[:, :, sums[:, 0].any(axis=0)].swapaxes(0, 1)
    total = count.sum(axis=0)
    share = real.sum(axis=0) / total
    mcse = np.sqrt(((real - share * count) ** 2).sum(axis=0)) / total
    return pd.DataFrame({"stated": stated.sum(axis=0) / total, "share": share, "mcse": mcse, "count": total})
