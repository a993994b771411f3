"""The tables of a fit."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning

from hazardbench.analysis.fitting import Analysis
from hazardbench.analysis.model import WeibullHazard
from hazardbench.cohort.notes import some
from hazardbench.learners.estimators import block_shares, credible_sets, group_chances, intervals, own_scores
from hazardbench.metrics.measures import Z95
from hazardbench.report.page import Block, Table
from hazardbench.summary.variables import selection_frequency
from sparsehazard import CoxPH, WeibullPH

_STRONGEST = 20


def is_weibull(analysis: Analysis) -> bool:
    return analysis.trained.model is not None and isinstance(analysis.trained.model.baseline, WeibullHazard)


def coefficients(analysis: Analysis) -> pd.DataFrame:
    """Every feature in the file's order, then the covariates. A feature that a filter dropped has 0."""
    fitted, p = analysis.trained.fitted, len(analysis.data.names)
    task, parts = fitted.task, fitted.parts
    coef = None if parts.coef is None else parts.coef + task.held

    def widen(values: np.ndarray | None, otherwise: object = np.nan) -> object:
        return otherwise if values is None else np.r_[task.widen(values), values[task.columns.size :]]

    table = pd.DataFrame({"feature": [*analysis.data.names, *task.covariates.names], "coef": widen(coef)})
    with np.errstate(over="ignore"):
        table["hazard_ratio"] = np.exp(table["coef"])
    table["selected"] = widen(parts.selected, False)
    table["covariate"] = table.index >= p
    table["passed_filters"] = table.index.isin(task.passed) | table["covariate"]
    if parts.inclusion is not None:
        table["inclusion_probability"] = widen(parts.inclusion)
    if (limits := intervals(fitted.estimator)) is not None:
        table["coef_low"], table["coef_high"] = map(widen, limits.T)
    if (frequency := selection_frequency(analysis.fits)) is not None:
        table["selection_frequency"] = pd.Series(frequency)
    return table


def _by_task_column(analysis: Analysis) -> pd.DataFrame:
    """The rows of `coefficients` that the method saw, with their place in the task as `column`."""
    table, task = coefficients(analysis), analysis.trained.fitted.task
    return table.loc[np.r_[task.columns, table.index[table["covariate"]]]].assign(column=range(task.X.shape[1]))


def in_model(analysis: Analysis) -> pd.DataFrame:
    """The selected features, strongest first, then any covariates with effects. `column` is their place in the task.

    Of a dense model, `selected` marks the features that stand out, and the next strongest fill the table.
    """
    table, task = _by_task_column(analysis), analysis.trained.fitted.task
    if analysis.is_dense and "inclusion_probability" not in table:
        table = table.assign(selected=False).drop(columns="selection_frequency", errors="ignore")
    has_effect = table["covariate"] | (analysis.is_dense & (table["coef"] != 0))
    table = table[table["selected"] | (has_effect & table["coef"].notna())]
    spread = task.X[:, table["column"]].std(axis=0, ddof=1)
    table = table.assign(per_sd=np.where(spread > 0, spread, np.nan) * table["coef"])
    features = table[~table["covariate"]].sort_values(["selected", "per_sd"], key=abs, ascending=False)
    return pd.concat([features[: max(_STRONGEST, features["selected"].sum())], table[table["covariate"]]])


def beyond_the_table(analysis: Analysis) -> str:
    """A sentence, if the selected features and their weights are not the whole model."""
    fitted = analysis.trained.fitted
    if analysis.is_dense or fitted.parts.coef is None or fitted.parts.selected is None:
        return ""
    if others := np.count_nonzero((fitted.fit.coef != 0) & ~np.asarray(fitted.fit.selected)):
        return (
            f"The risks, and so the accuracy, also rest on smaller effects of {others:,} features that were not "
            "selected: coefficients.csv lists them."
        )
    if own_scores(fitted.estimator):
        return "The model reads each feature through a curve, so these weights only approximate the risks of `predict`."
    return ""


def effects_table(analysis: Analysis, table: pd.DataFrame) -> Table:
    dense = analysis.is_dense
    frame = pd.DataFrame(
        {
            "Feature": table["feature"].where(~table["covariate"], table["feature"] + " (covariate)"),
            "Log hazard ratio": table["coef"],
            "Hazard ratio": table["hazard_ratio"],
            "Hazard ratio per SD": np.exp(table["per_sd"]),
        }
    )
    if dense and "selection_frequency" in table and not table["selection_frequency"].any():
        table = table.drop(columns="selection_frequency")
    optional = {"inclusion_probability": "Inclusion probability", "selection_frequency": "Share of folds"}
    for column, heading in optional.items():
        if column in table:
            frame[heading] = table[column].mask(table["covariate"])
    note = "Hazard ratios are for one unit, or one standard deviation (SD), of the prepared feature."
    if "selection_frequency" in table:
        note += f" The share of folds is how often the pre-validation {'saw it stand out' if dense else 'selected it'}."
    if dense:
        note += " The model has all features: coefficients.csv lists them."
    note = f"{note} {beyond_the_table(analysis)}".strip()
    caption = "The strongest features" if dense else "Selected features, strongest first"
    caption += ", and the covariates." if table["covariate"].any() else "."
    return _table("selected", caption, frame, note, digits=4 if dense else 3)


def named_sets(analysis: Analysis) -> list[pd.DataFrame] | None:
    """Each credible set's rows of `coefficients`, the likeliest first. None for a method that gives no sets."""
    fitted = analysis.trained.fitted
    sets = credible_sets(fitted.estimator) if fitted.parts.sets is None else map(np.flatnonzero, fitted.parts.sets)
    if sets is None:
        return None
    table = _by_task_column(analysis)
    if "inclusion_probability" in table:
        table = table.sort_values("inclusion_probability", ascending=False, kind="stable")
    return [table[table["column"].isin(np.ravel(members))] for members in sets]


def sets_table(sets: list[pd.DataFrame]) -> Block:
    if not sets:
        return "There is no credible set: no effect can be placed among a few correlated features."
    members = pd.concat([one.assign(number=number) for number, one in enumerate(sets, 1)])
    headings = {"number": "Set", "feature": "Feature", "inclusion_probability": "Inclusion probability"}
    frame = members.filter(list(headings)).rename(columns=headings)
    note = "The features of a set can stand in for each other, so a set may hold an effect though none is selected."
    return _table("credible-sets", "Credible sets, each of which probably holds at least one effect.", frame, note)


def block_table(analysis: Analysis) -> list[Block]:
    fitted = analysis.trained.fitted
    shares, blocks = block_shares(fitted.estimator), fitted.task.blocks or {}
    rows = [(name, len(members), shares[name]) for name, members in blocks.items() if name in shares]
    if not rows:
        return []
    numbers = pd.DataFrame(rows, columns=["Block", "Features", "Share"])
    frame = numbers.assign(Share=numbers["Share"].map("{:.0%}".format))
    note = "A share is the variance of the block's part of the risk, over the sum of those variances."
    return [Table("blocks", "Each block's share of the model.", frame, note, numbers)]


def refit_table(analysis: Analysis, table: pd.DataFrame) -> Block:
    task = analysis.trained.fitted.task
    table = table[(task.held[table["column"]] == 0) & (table["selected"] | table["covariate"])]
    if table.empty:
        return "There is no classical refit: too few events bear on these variables."
    if len(table) > (events := task.target.event.sum()) / 2:
        return f"There is no classical refit: {len(table)} variables are too many for {events} events."
    kind, refit = ("Weibull", WeibullPH()) if is_weibull(analysis) else ("Cox", CoxPH())
    rows = task.target.time > 0 if is_weibull(analysis) else slice(None)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        refit.fit(task.X[:, table["column"]][rows], task.target[rows])
    coef, margin = refit.coef_, Z95 * refit.standard_error_
    with np.errstate(over="ignore"):
        frame = pd.DataFrame(
            {
                "Feature": table["feature"].to_numpy(),
                "Hazard ratio": np.exp(coef),
                "95% from": np.exp(coef - margin),
                "95% to": np.exp(coef + margin),
                "p, after selection": 2 * norm.sf(np.abs(coef / refit.standard_error_)),
            }
        )
    note = "The same patients chose these features, so the intervals are too narrow and the p-values too small."
    if not refit.converged_:
        note += " The refit did not converge: a coefficient may be infinite."
    return _table("refit", f"Classical {kind} model of these variables, without a penalty.", frame, note)


def pathway_table(analysis: Analysis, table: pd.DataFrame) -> Block:
    chances, selected = group_chances(analysis.trained.fitted.estimator), table.loc[table["selected"], "feature"]
    rows = [
        {
            "Pathway": name,
            "Features": len(members),
            "Selected": len(found),
            **{heading: by_group.get(name) for heading, by_group in chances.items()},
            "Which": some(found, 12),
        }
        for name, members in (analysis.data.groups or {}).items()
        if len(found := selected[selected.index.isin(members)])
    ]
    if not rows:
        return "No selected feature is in a pathway."
    frame = pd.DataFrame(rows).sort_values(["Selected", "Features"], ascending=[False, True])
    note = "These are counts, not a test of enrichment."
    return _table("pathways", "Pathways with a selected feature.", frame, note)


def _table(name: str, caption: str, frame: pd.DataFrame, note: str, digits: int = 3) -> Table:
    """With trailing zeros: a hazard ratio of 1.00 is not one of exactly 1."""

    def printed(cell: object) -> object:
        is_number = isinstance(cell, float) and not np.isnan(cell)
        return f"{cell:#.{digits}g}".rstrip(".").replace("-", "\N{MINUS SIGN}") if is_number else cell

    return Table(name, caption, frame.map(printed), note, numbers=frame)
