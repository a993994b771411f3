"""Differences between methods on the same replicates, and the claims that they test."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from hazardbench.study.report_spec import Claim
from hazardbench.summary.means import CELL, moments

LEVEL = 0.05


def half_width(cells: pd.DataFrame, level: float = LEVEL) -> pd.Series:
    """Of each mean's two-sided t interval."""
    return cells["mcse"] * stats.t.isf(level / 2, cells["n"] - 1)


def paired_differences(values: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each other row minus `reference`, over the replicates that both have, with 95% intervals."""
    is_reference = values.index.get_level_values("method") == reference
    others = values[~is_reference]
    partners = values[is_reference].droplevel("method").reindex(others.index.droplevel("method"))
    cells = moments(others - partners.to_numpy())
    return cells.assign(low=cells["mean"] - half_width(cells), high=cells["mean"] + half_width(cells))


def judge_claim(
    claim: Claim, values: pd.DataFrame, scenarios: Sequence[str], sign: Callable[[str], int]
) -> pd.DataFrame:
    """One line for each comparison that the claim makes, with its `margin` in the claim's favour and outcome.

    One cell can refute a claim, so "contradicted" allows for the number of cells (Bonferroni). A claim to be
    better needs every cell, so each "holds" by its own 95% interval and is otherwise "undecided". A claim to
    be no worse, or within a bound, holds unless it is contradicted.
    """
    values = values[values.index.isin(scenarios, "scenario")].filter(claim.metrics)
    rivals = [*claim.better_than, *claim.no_worse_than]
    behind = paired_differences(values[values.index.isin([claim.method, *rivals], "method")], claim.method)
    behind = behind.reset_index()
    signs = np.array([sign(metric) for metric in behind["metric"]])
    parts = [behind.assign(against=behind["method"], margin=-signs * behind["mean"])]
    own = moments(values[values.index.isin([claim.method], "method")]).reset_index()
    if claim.at_least is not None:
        parts.append(own.assign(against=f"at least {claim.at_least:g}", margin=own["mean"] - claim.at_least))
    if claim.at_most is not None:
        parts.append(own.assign(against=f"at most {claim.at_most:g}", margin=claim.at_most - own["mean"]))
    cells = pd.concat(parts, ignore_index=True)
    refuted = cells["margin"] < -half_width(cells, LEVEL / max(len(cells), 1))
    unproven = cells["against"].isin(claim.better_than) & (cells["margin"] <= half_width(cells))
    outcome = np.select([refuted, unproven | (cells["n"] < 2)], ["contradicted", "undecided"], "holds")
    return cells.assign(method=claim.method, outcome=outcome)[[*CELL, "against", "margin", "mcse", "outcome"]]
