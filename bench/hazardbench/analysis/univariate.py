"""One Cox model for each feature. These describe a cohort, and no risk depends on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from hazardbench.analysis.accuracy import p_text, with_limits
from hazardbench.metrics.measures import Z95
from hazardbench.records import Floats, Indices
from hazardbench.report.page import Block, Table
from sparsehazard import Target
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.preprocessing.step import fill_with_mean, read_columns
from sparsehazard.screening import screen

_SHOWN = 20
_RATIO = ["hazard_ratio_per_sd", "low", "high"]


def univariate_results(X: NDArray[Any], names: Sequence[str], target: Target) -> pd.DataFrame:
    """The features that vary, with the smallest p first."""
    sd = np.zeros(len(names))

    def read(columns: Indices | slice) -> Floats:
        block = fill_with_mean(read_columns(X, columns))
        sd[columns] = block.std(axis=0, ddof=1)
        return block

    if not (len(names) and target.weight[target.event].any()):
        return pd.DataFrame(columns=["feature", *_RATIO, "p", "q"])
    fits = screen(CoxLikelihood(target), np.empty((len(X), 0)), read, len(names))
    table = pd.DataFrame({"feature": names})
    with np.errstate(over="ignore", invalid="ignore"):
        logs = fits.coef[:, None] + fits.standard_error[:, None] * [0, -Z95, Z95]
        table[_RATIO] = np.exp(logs * sd[:, None])
    table = table.assign(p=fits.p_value("likelihood-ratio"))[fits.tested]
    return table.assign(q=false_discovery_control(table["p"])).sort_values("p", kind="stable")


def univariate_blocks(table: pd.DataFrame, which: str) -> list[Block]:
    if table.empty:
        return []
    top = table[:_SHOWN]
    frame = pd.DataFrame(
        {
            "Feature": top["feature"],
            "Hazard ratio per SD (95% CI)": [with_limits(row) for row in top[_RATIO].to_numpy()],
            "p": top["p"].map(p_text),
            "q": top["q"].map(p_text),
        }
    )
    caption = (
        f"One Cox model for each of {which}: {(table['q'] <= 0.05).sum():,} of {len(table):,} have q of 0.05 or less."
    )
    note = "No covariate is adjusted for. p is the likelihood ratio test's, and q is Benjamini and Hochberg's."
    if len(table) > _SHOWN:
        note += f" These are the first {_SHOWN}; the table's CSV file has all."
    return [Table("univariate", caption, frame, note, table)]
