"""Means and contrasts over several scenarios, whose replicates may share their draws."""

import numpy as np
import pandas as pd

from hazardbench.summary.means import ROW


def weighted_sums(values: pd.DataFrame, weights: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The sum of the cells' means times their `weight`, for each group `by` and metric, with its `mcse` and `n`.

    `weights` has a line for each scenario and method in a group. The cells of a grid share the draws of each
    replicate, so their errors do not cancel: they are added up by replicate before they are squared. A group gets
    no line for a metric that one of its cells lacks, since the rest would be another mix of scenarios.
    """
    long = values.rename_axis(columns="metric").stack().dropna().rename("value").reset_index()
    long = long.merge(weights.assign(cells=weights.groupby(by)["weight"].transform("size")), on=ROW)
    keys = [*by, "metric"]
    cells = long.groupby(list(dict.fromkeys([*keys, *ROW])), sort=False)["value"]
    count = cells.transform("size")
    long["term"] = long["weight"] * long["value"] / count
    long["error"] = long["weight"] * (long["value"] - cells.transform("mean")) / np.sqrt(count * (count - 1))
    long = long.assign(n=count, found=1 / count)
    sums = long.groupby(keys).agg(mean=("term", "sum"), n=("n", "min"), found=("found", "sum"), cells=("cells", "max"))
    squares = long.groupby([*keys, "replicate"])["error"].sum() ** 2
    sums["mcse"] = np.sqrt(squares.groupby(keys).sum()).where(sums["n"] > 1)
    return sums.loc[sums["found"].round() == sums["cells"], ["mean", "mcse", "n"]]


def averages(values: pd.DataFrame, members: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each group's mean, in which every scenario counts once."""
    return weighted_sums(values, members.assign(weight=1 / members.groupby(by)["scenario"].transform("size")), by)
