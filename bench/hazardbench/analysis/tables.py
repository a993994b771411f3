"""The tables of a fit."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning

import sparsehazard
from hazardbench.analysis.fitting import Analysis
from hazardbench.cohort.notes import some
from hazardbench.report.page import Block, Table


def coefficients(analysis: Analysis) -> pd.DataFrame:
    """Every feature in the file's order, then the covariates. A feature that a filter dropped has 0."""
    trained, p = analysis.trained, len(analysis.cohort.features)
    estimator, names = trained.estimator, [*analysis.cohort.features, *trained.model.covariates.names]
    fitted = np.r_[trained.kept, np.arange(p, len(names))]

    def widen(values: np.ndarray) -> np.ndarray:
        wide = np.zeros(len(names), dtype=values.dtype)
        wide[fitted] = values
        return wide

    coef = widen(estimator.coef_)
    with np.errstate(over="ignore"):
        table = pd.DataFrame({"feature": names, "coef": coef, "hazard_ratio": np.exp(coef)})
    table["selected"] = widen(estimator.selected_)
    table["covariate"] = table.index >= p
    table["passed_filters"] = table.index.isin(trained.passed) | table["covariate"]
    if hasattr(estimator, "inclusion_probability_"):
        table["inclusion_probability"] = widen(estimator.inclusion_probability_)
    if hasattr(estimator, "coef_interval"):
        table["coef_low"], table["coef_high"] = map(widen, estimator.coef_interval().T)
    if analysis.prevalidation:
        table["selection_frequency"] = pd.Series(analysis.prevalidation.frequency)
    return table


def in_model(analysis: Analysis) -> tuple[pd.DataFrame, np.ndarray]:
    """The selected features, strongest first, then the covariates; and their prepared columns."""
    cohort, trained = analysis.cohort, analysis.trained
    table = coefficients(analysis)
    stored = np.r_[trained.used, table.index[table["covariate"]]]
    X = pd.DataFrame(trained.model.prepared(cohort.X[:, trained.used], cohort.clinical), columns=stored)
    table = table.assign(per_sd=X.std() * table["coef"]).loc[stored]
    selected = table[table["selected"]].sort_values("per_sd", key=abs, ascending=False)
    table = pd.concat([selected, table[table["covariate"]]])
    return table, X[table.index].to_numpy()


def effects_table(table: pd.DataFrame) -> Table:
    frame = pd.DataFrame(
        {
            "Feature": table["feature"].where(~table["covariate"], table["feature"] + " (covariate)"),
            "Log hazard ratio": table["coef"],
            "Hazard ratio": table["hazard_ratio"],
            "Hazard ratio per SD": np.exp(table["per_sd"]),
        }
    )
    optional = {"inclusion_probability": "Inclusion probability", "selection_frequency": "Share of folds"}
    for column, heading in optional.items():
        if column in table:
            frame[heading] = table[column].mask(table["covariate"])
    note = "Hazard ratios are for one unit, or one standard deviation (SD), of the prepared feature."
    if "selection_frequency" in table:
        note += " The share of folds is how often the pre-validation selected it."
    return _table("selected", "Selected features, strongest first, and covariates.", frame, note)


def refit_table(analysis: Analysis, table: pd.DataFrame, X: np.ndarray) -> Block:
    follow_up, kind = analysis.follow_up, "Weibull" if analysis.choice.is_weibull else "Cox"
    if len(table) > (events := follow_up.y["event"].sum()) / 2:
        return f"There is no classical refit: {len(table)} variables are too many for {events} events."
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        refit = getattr(sparsehazard, f"{kind}PH")().fit(X, follow_up.y, **follow_up.options)
    coef, margin = refit.coef_, norm.ppf(0.975) * refit.standard_error_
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
    estimator, selected = analysis.trained.estimator, table.loc[table["selected"], "feature"]
    # Of the methods with groups, gsslasso learns a prior for each and Cox BMA gives a posterior.
    chance = getattr(estimator, "group_probability_", getattr(estimator, "theta_", ()))
    by_group = dict(zip(getattr(estimator, "group_names_", ()), np.atleast_1d(chance), strict=False))
    heading = "Posterior probability" if hasattr(estimator, "group_probability_") else "Prior inclusion"
    rows = [
        {
            "Pathway": name,
            "Features": len(members),
            "Selected": len(found),
            heading: by_group.get(name),
            "Which": some(found, 12),
        }
        for name, members in (analysis.cohort.groups or {}).items()
        if len(found := selected[selected.index.isin(members)])
    ]
    if not rows:
        return "No selected feature is in a pathway."
    frame = pd.DataFrame(rows).sort_values(["Selected", "Features"], ascending=[False, True])
    note = "These are counts, not a test of enrichment."
    return _table("pathways", "Pathways with a selected feature.", frame.dropna(axis=1, how="all"), note)


def _table(name: str, caption: str, frame: pd.DataFrame, note: str) -> Table:
    """With three digits, trailing zeros included: a hazard ratio of 1.00 is not one of exactly 1."""

    def printed(cell: object) -> object:
        is_number = isinstance(cell, float) and not np.isnan(cell)
        return f"{cell:#.3g}".rstrip(".").replace("-", "\N{MINUS SIGN}") if is_number else cell

    return Table(name, caption, frame.map(printed), note, numbers=frame)
