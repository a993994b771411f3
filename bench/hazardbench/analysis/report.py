"""The sections of the pages that `fit` and `predict` write."""

from importlib.metadata import version

import numpy as np
import pandas as pd

from hazardbench.analysis import tables
from hazardbench.analysis.accuracy import c_index, calibration_slope, log_rank, tertiles
from hazardbench.analysis.figures import tertile_figure, tuning_figures
from hazardbench.analysis.fitting import Analysis
from hazardbench.analysis.follow_up import FollowUp
from hazardbench.cohort.features import count_missing
from hazardbench.cohort.notes import some
from hazardbench.records import Floats
from hazardbench.report.page import Block, Section, Table


def measures(follow_up: FollowUp, risk: Floats) -> dict[str, str]:
    p = log_rank(follow_up, tertiles(risk))
    return {
        "C-index": str(c_index(follow_up, risk)),
        "Calibration slope": str(calibration_slope(follow_up, risk)),
        "Log-rank p of the tertiles": "not defined" if np.isnan(p) else f"{p:.2g}",
    }


def prevalidated_measures(analysis: Analysis) -> dict[str, str]:
    if not (held_out := analysis.prevalidation):
        return {}
    found = measures(analysis.follow_up, held_out.risk)
    found["CVPL gain over no variable"] = f"{held_out.cvpl_gain:.1f}"
    if held_out.clinical_risk is not None:
        found["C-index of the covariates alone"] = str(c_index(analysis.follow_up, held_out.clinical_risk))
    return found


def accuracy_blocks(
    found: dict[str, str], follow_up: FollowUp, risk: Floats, time_label: str, source: str
) -> list[Block]:
    frame = pd.DataFrame(found.items(), columns=["Measure", "Value"])
    note = (
        "A C-index of 0.5 is chance. A slope under 1 means that the risks are too extreme. "
        "Standard errors treat the risks as fixed."
    )
    table = Table("accuracy", f"Accuracy of {source}.", frame, note)
    if np.ptp(risk) == 0:
        return [table, "All patients have the same risk, so there are no tertiles."]
    caption = f"Kaplan-Meier curves by tertile of {source}. Ticks mark censored times."
    return [table, tertile_figure(follow_up, risk, time_label, caption)]


def data_notes(analysis: Analysis) -> list[str]:
    """What was read, set aside, imputed and filtered."""
    cohort, trained = analysis.cohort, analysis.trained
    notes = list(cohort.notes)
    if missing := count_missing(cohort.X).sum():
        notes.append(f"Filled in missing values of features ({missing:,}) with training means.")
    for coding in trained.model.covariates.codings:
        if missing := cohort.clinical[coding.column].isna().sum():
            notes.append(f"Imputed missing values of {coding.column} ({missing:,}) by chained regressions.")
        if coding.reference:
            commonest, *rare = coding.reference
            joined = f", which takes in the rare {some(rare, 8)}" if rare else ""
            notes.append(f"The reference level of {coding.column} is {commonest}{joined}.")
    if cohort.prepare:
        notes.append(f"Prepared by {', '.join(cohort.prepare)}, which kept {trained.passed.size:,} features.")
    return notes


def findings(analysis: Analysis) -> list[str]:
    """The result in a few sentences."""
    trained, y, held_out = analysis.trained, analysis.follow_up.y, analysis.prevalidation
    table, _ = tables.in_model(analysis)
    selected = table.loc[table["selected"], "feature"]
    names = f": {some(selected, 50)}" if len(selected) else ""
    lines = [
        f"On {y.size:,} patients with {y['event'].sum():,} events, {analysis.choice.name} selected "
        f"{len(selected):,} of {trained.passed.size:,} features{names}."
    ]
    if not trained.estimator.converged_:
        lines.append("Warning: the fit did not converge. A level of a covariate without events can cause this.")
    if held_out and held_out.unconverged:
        lines.append(f"Warning: {held_out.unconverged} of the pre-validation's fits did not converge.")
    return lines


def fit_sections(analysis: Analysis, found: dict[str, str]) -> list[Section]:
    table, X = tables.in_model(analysis)
    accuracy: list[Block] = ["The pre-validation was left out, so accuracy is not known."]
    if held_out := analysis.prevalidation:
        how = (
            f"The patients were split into {held_out.folds.max() + 1} folds. Each fold's risks come from a "
            "model that was imputed, prepared, tuned and fitted on the other folds alone."
        )
        time_label = ", ".join(analysis.spec.time)
        accuracy = [how, *accuracy_blocks(found, analysis.follow_up, held_out.risk, time_label, "pre-validated risk")]
    return [
        Section("Result", [*findings(analysis), *([tables.effects_table(table)] if len(table) else [])]),
        Section("Accuracy", accuracy),
        Section("Pathways", [tables.pathway_table(analysis, table)] if analysis.cohort.groups else []),
        Section("Tuning", tuning_figures(analysis.trained.estimator)),
        Section("Classical refit", [tables.refit_table(analysis, table, X)] if len(table) else []),
        Section("Data", data_notes(analysis)),
        Section("Settings", [_settings(analysis)], folded=True),
    ]


def _settings(analysis: Analysis) -> Table:
    spec = analysis.spec
    given = spec.model_dump(mode="json", exclude_defaults=True)
    given |= {key: path.name for key, path in spec.files.items()} | given.pop("design", {})
    given |= {"seed": spec.seed, "hazardbench": version("hazardbench")}
    rows = [(key, ", ".join(value) if isinstance(value, list) else str(value)) for key, value in given.items()]
    return Table("settings", "What was asked for.", pd.DataFrame(rows, columns=["Setting", "Value"]))
