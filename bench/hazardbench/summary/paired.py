"""Differences between methods on the same replicates, and the claims that they test."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from hazardbench.study.report_spec import Claim
from hazardbench.summary.means import CELL, moments

LEVEL = 0.05


@dataclass(frozen=True)
class Folds:
    """The splits of cohorts. A cohort's repeats reuse its patients, so their spread is no sampling error."""

    values: pd.DataFrame
    """As `Results.by_split` gives them."""
    overlap: Mapping[str, float]
    """For each scenario whose replicates are repeats: its test rows over its training rows."""

    def correct(self, cells: pd.DataFrame, reference: str | None = None) -> pd.DataFrame:
        """Means, or differences from `reference`, with the errors of Nadeau and Bengio where folds overlap."""
        cells = cells.assign(freedom=cells["n"] - 1)
        if not (repeated := cells.index.isin(list(self.overlap), "scenario")).any():
            return cells
        splits = pd.DataFrame(np.nan, cells.index, ["sd", "n"])
        if not self.values.empty:
            splits = moments(_minus(self.values, reference) if reference else self.values).reindex(cells.index)
        overlap = cells.index.get_level_values("scenario").map(self.overlap).astype(float)
        error = splits["sd"] * np.sqrt(1 / splits["n"] + overlap)
        return cells.assign(
            mcse=cells["mcse"].mask(repeated, error), freedom=cells["freedom"].mask(repeated, splits["n"] - 1)
        )


NO_FOLDS = Folds(pd.DataFrame(), {})


def half_width(cells: pd.DataFrame, level: float = LEVEL) -> pd.Series:
    """Of each mean's two-sided t interval."""
    return cells["mcse"] * stats.t.isf(level / 2, cells.get("freedom", cells["n"] - 1))


def _minus(values: pd.DataFrame, reference: str) -> pd.DataFrame:
    is_reference = values.index.get_level_values("method") == reference
    others = values[~is_reference]
    return others - values[is_reference].droplevel("method").reindex(others.index.droplevel("method")).to_numpy()


def paired_differences(values: pd.DataFrame, reference: str, folds: Folds = NO_FOLDS) -> pd.DataFrame:
    """Each other row minus `reference`, over the replicates that both have, with 95% intervals."""
    cells = folds.correct(moments(_minus(values, reference)), reference)
    return cells.assign(low=cells["mean"] - half_width(cells), high=cells["mean"] + half_width(cells))


def judge_claim(
    claim: Claim,
    values: pd.DataFrame,
    scenarios: Sequence[str],
    sign: Callable[[str], int],
    lost: Mapping[tuple[str, str], int],
    folds: Folds = NO_FOLDS,
) -> pd.DataFrame:
    """One line for each comparison that the claim makes, with its `margin` in the claim's favour and outcome.

    A claim needs every cell, so each "holds" by its own 95% interval. One cell can refute it, so "contradicted"
    allows for their number (Bonferroni). `lost` counts the replicates in which a scenario's row failed. Those may
    be the hardest, so the others decide nothing.
    """
    values = values[values.index.isin(scenarios, "scenario")].filter(claim.metrics)
    rivals = [*claim.better_than, *claim.no_worse_than]
    behind = paired_differences(values[values.index.isin([claim.method, *rivals], "method")], claim.method, folds)
    behind = behind.reset_index()
    signs = np.array([sign(metric) for metric in behind["metric"]])
    margins = claim.margin if isinstance(claim.margin, dict) else dict.fromkeys(claim.metrics, claim.margin)
    allowed = np.array([margins.get(metric, 0) for metric in behind["metric"]]) * behind["method"].isin(
        claim.no_worse_than
    )
    parts = [behind.assign(against=behind["method"], margin=allowed - signs * behind["mean"])]
    own = folds.correct(moments(values[values.index.isin([claim.method], "method")])).reset_index()
    if claim.at_least is not None:
        parts.append(own.assign(against=f"at least {claim.at_least:g}", margin=own["mean"] - claim.at_least))
    if claim.at_most is not None:
        parts.append(own.assign(against=f"at most {claim.at_most:g}", margin=claim.at_most - own["mean"]))
    cells = pd.concat(parts, ignore_index=True)
    pairs = zip(cells["scenario"], cells["against"], strict=True)
    cells["failed"] = [
        lost.get((scenario, claim.method), 0) + lost.get((scenario, rival), 0) for scenario, rival in pairs
    ]
    refuted = cells["margin"] < -half_width(cells, LEVEL / max(len(cells), 1))
    is_tied = cells["against"].isin(claim.better_than) & (cells["margin"] == 0)
    proven = (cells["margin"] >= half_width(cells)) & ~is_tied
    outcome = np.select([cells["failed"] > 0, refuted, proven], ["undecided", "contradicted", "holds"], "undecided")
    return cells.assign(method=claim.method, outcome=outcome)[[*CELL, "against", "margin", "mcse", "outcome", "failed"]]
