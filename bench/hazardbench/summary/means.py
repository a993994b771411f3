"""Means over replicates, each with its Monte Carlo standard error and its counts."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from hazardbench.metrics import METRICS, describe, is_users
from hazardbench.metrics.registry import Pooling
from hazardbench.records import Floats
from hazardbench.scenarios import true_effects
from hazardbench.store import Results

ROW = ["scenario", "method"]
CELL = [*ROW, "metric"]


def values_of(results: Results) -> pd.DataFrame:
    """The `replicate_values` of a run, with the metrics that it asks for of all replicates together."""
    values, study = replicate_values(results.table), results.study
    scenarios = {one.name: one for one in study.scenarios}
    truth = lru_cache(1000)(
        lambda scenario, number: true_effects(scenarios[scenario], study.seed, number, study.folder)
    )

    def terms(pooling: Pooling, scenario: str, row: str) -> Iterator[tuple[int, Floats]]:
        for number, fits in results.fits(scenario, row):
            if (own := pooling.terms(fits, partial(truth, scenario, number))) is not None:
                yield number, own

    rows = values.index.droplevel("replicate").unique()
    for name in study.metrics or ():
        if not is_users(name) and (pooling := describe(name, study.folder).pooling):
            jackknifed = {row: _jackknife(partial(terms, pooling, *row), pooling.value) for row in rows}
            values[name] = [jackknifed[scenario, row].get(number, np.nan) for scenario, row, number in values.index]
    return values


def _jackknife(terms: Callable[[], Iterator[tuple[int, Floats]]], value: Callable[[Floats], float]) -> dict[int, float]:
    """Pseudo-values as in `_ratio_terms`. The terms are read twice, since together they may not fit in memory."""
    total = None
    for _, own in terms():
        if total is not None and own.shape != total.shape:
            return {}  # The replicates differ in what they estimate.
        total = own if total is None else total + own
    if total is None:
        return {}
    left_out = pd.Series({number: value(total - own) for number, own in terms()})
    if left_out.isna().all():  # Equal pseudo-values would claim an error of 0. A single one claims none.
        return {left_out.index[0]: value(total)}
    return (value(total) + (len(left_out) - 1) * (left_out.mean() - left_out).fillna(0)).to_dict()


def replicate_values(table: pd.DataFrame) -> pd.DataFrame:
    """The long table of results with one column a metric, indexed by scenario, method and replicate."""
    values = table.dropna(subset="value").pivot(index=[*ROW, "replicate"], columns="metric", values="value")
    values.columns = values.columns.astype(str)
    values.index = pd.MultiIndex.from_frame(values.index.to_frame().astype(dict.fromkeys(ROW, str)))
    values = values.sort_index()
    for name, metric in METRICS.items():
        if metric.ratio_of and set(metric.ratio_of) <= set(values):
            values[name] = _ratio_terms(values[list(metric.ratio_of)].dropna())
    return values


def _ratio_terms(counts: pd.DataFrame) -> pd.Series:
    """The jackknife's pseudo-values of the first column's sum over the second's, centred on that ratio.

    Their mean is the pooled FDR and their standard error is the jackknife's, so whatever takes means or
    paired differences can treat the pooled FDR as any other metric.
    """

    def ratio(sums: pd.DataFrame) -> pd.Series:
        return (sums.iloc[:, 0] / sums.iloc[:, 1]).where(sums.iloc[:, 1] > 0, 0.0)

    sums = counts.groupby(ROW).transform("sum")
    left_out = ratio(sums - counts)
    rows = left_out.groupby(ROW)
    return ratio(sums) + (rows.transform("size") - 1) * (rows.transform("mean") - left_out)


def moments(values: pd.DataFrame) -> pd.DataFrame:
    """The mean, sd, mcse and n of each scenario, method and metric that has a value."""
    rows = values.rename_axis(columns="metric").groupby(ROW)
    cells = pd.DataFrame({"mean": rows.mean().stack(), "sd": rows.std().stack(), "n": rows.count().stack()})
    cells = cells[cells["n"] > 0].astype({"n": int})
    return cells.assign(mcse=cells["sd"] / np.sqrt(cells["n"]))[["mean", "sd", "mcse", "n"]]


def summarise(table: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """One line a cell, in the order of `table`, with the number of replicates whose status is not "ok".

    A metric that is never defined keeps its line, with n = 0. So does a row that always failed.
    """
    cells = moments(values).reset_index()
    listed = pd.concat([table[CELL].drop_duplicates().astype(str), cells[CELL]]).drop_duplicates()
    listed = listed[(listed["metric"] != "") | ~listed.duplicated(ROW, keep=False)]
    failures = table.loc[table["status"] != "ok", [*ROW, "replicate"]].drop_duplicates().astype(str)
    failed = failures.groupby(ROW).size().rename("failed")
    summary = listed.merge(cells, how="left", on=CELL).merge(failed.reset_index(), how="left", on=ROW)
    summary = summary.fillna({"n": 0, "failed": 0}).astype({"n": int, "failed": int})
    return summary.iloc[summary.groupby(ROW, sort=False).ngroup().argsort(kind="stable")].set_index(CELL)


def replicates_needed(sd: pd.Series, mcse: float) -> pd.Series:
    """How many replicates bring a mean's Monte Carlo standard error down to `mcse`."""
    return np.ceil((sd / mcse) ** 2).clip(lower=2)
