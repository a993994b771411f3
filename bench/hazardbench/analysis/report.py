"""What `fit` writes and says."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.analysis import tables
from hazardbench.analysis.accuracy import accuracy_blocks, held_out_risk, measured
from hazardbench.analysis.fitting import Analysis, FitSpec, Progress, analyse
from hazardbench.cohort.features import count_missing
from hazardbench.cohort.notes import set_aside, some
from hazardbench.learners.estimators import tuning_path
from hazardbench.outputs import OutputFolder
from hazardbench.report.page import Block, Figure, Section, Table, write_page
from hazardbench.report.path_figure import draw_profile
from hazardbench.report.style import PAGE_WIDTH, panels, paper_style


def fit(spec: FitSpec, out: Path | str, progress: Progress = iter) -> str:
    """Analyse a cohort, write its files into `out`, and return what the terminal shows."""
    folder = OutputFolder(out)
    for name in ("model.json", "coefficients.csv", "risks.csv", "report.html"):
        folder.claim(name)
    analysis = analyse(spec, progress)
    if model := analysis.trained.model:
        folder.write_text("model.json", model.model_dump_json() + "\n")
    else:  # An earlier fit's model would pass for this one.
        folder.claim("model.json").unlink(missing_ok=True)
    folder.write_csv("coefficients.csv", tables.coefficients(analysis))
    folder.write_csv("risks.csv", _risks(analysis))
    found = measured(analysis.replicate, analysis.fits, analysis.covariate_fits)
    write_page(folder, f"{analysis.name} on {spec.features.name}", _sections(analysis, found))

    lines = [*data_notes(analysis), "", *result(analysis)]
    if found:
        lines += ["", "Pre-validated:", *(f"  {name}: {value}" for name, value in found.items())]
    return "\n".join([*lines, "", f"The report is {folder.root / 'report.html'}"])


def _risks(analysis: Analysis) -> pd.DataFrame:
    replicate, y = analysis.replicate, analysis.data.target.y
    risks = pd.DataFrame({"sample": analysis.data.samples, "time": y["time"], "event": y["event"] * 1})
    if not analysis.fits:
        return risks
    fold = np.zeros(len(y), dtype=int)
    for number, split in enumerate(replicate.splits, 1):
        fold[split.test] = number
    return risks.assign(fold=fold, prevalidated_risk=held_out_risk(replicate, analysis.fits, comparable=False))


def data_notes(analysis: Analysis) -> list[str]:
    """What was read, set aside, imputed and filtered."""
    data, task = analysis.data, analysis.trained.fitted.task
    notes = list(data.notes)
    if tables.is_weibull(analysis):
        zeros = np.compress(data.target.y["time"] == 0, data.samples)
        notes += set_aside("in training samples with a time of 0, which no Weibull model has", zeros)
    if missing := count_missing(data.X).sum():
        notes.append(f"Filled in missing values of features ({missing:,}) with training means.")
    for coding in task.covariates.codings:
        if missing := pd.DataFrame(data.covariates)[coding.column].isna().sum():
            notes.append(f"Imputed missing values of {coding.column} ({missing:,}) by chained regressions.")
        if coding.reference:
            notes.append(f"The reference level of {coding.column} is {coding.reference[0]}.")
    notes += set_aside(
        "redundant covariates, which say nothing that the others or the strata do not", task.covariates.redundant
    )
    if held := np.compress(task.held[task.columns.size :], task.covariates.names).tolist():
        notes.append(f"Shrank the effects that few events bear on, and held them fixed: {some(held, 8)}.")
    if data.prepare:
        notes.append(f"Prepared by {', '.join(data.prepare)}, which kept {task.passed.size:,} features.")
    return notes


def result(analysis: Analysis) -> list[str]:
    """The result in a few sentences."""
    fitted, y = analysis.trained.fitted, analysis.data.target.y
    did = f"was fitted to {fitted.task.passed.size:,} features"
    if fitted.parts.selected is not None:
        selected = tables.in_model(analysis).query("selected")["feature"]
        names = f": {some(selected, 50)}" if len(selected) else ""
        did = f"selected {len(selected):,} of {fitted.task.passed.size:,} features{names}"
    lines = [f"On {y.size:,} patients with {y['event'].sum():,} events, {analysis.name} {did}."]
    if not analysis.trained.model:
        lines.append("Its risks do not follow from coefficients, so there is no model.json for `predict`.")
    if not fitted.parts.converged:
        lines.append(f"Warning: the fit did not converge. {fitted.parts.warning}")
    if stalled := sum(not one.converged for one in analysis.fits):
        lines.append(f"Warning: {stalled} of the pre-validation's fits did not converge.")
    return lines


def _sections(analysis: Analysis, found: dict[str, str]) -> list[Section]:
    table, replicate = tables.in_model(analysis), analysis.replicate
    accuracy: list[Block] = ["There are no pre-validated risks, so accuracy is not known."]
    if found:
        how = (
            f"The patients were split into {len(replicate.splits)} folds. Each fold's risks come from a "
            "model that was imputed, prepared, tuned and fitted on the other folds alone."
        )
        risk, time_label = held_out_risk(replicate, analysis.fits), ", ".join(analysis.spec.time)
        accuracy = [how, *accuracy_blocks(found, replicate.data.target, risk, time_label, "pre-validated risk")]
    return [
        Section("Result", [*result(analysis), *([tables.effects_table(table)] if len(table) else [])]),
        Section("Accuracy", accuracy),
        Section("Pathways", [tables.pathway_table(analysis, table)] if analysis.data.groups else []),
        Section("Tuning", _tuning(analysis)),
        Section("Classical refit", [tables.refit_table(analysis, table)] if len(table) else []),
        Section("Data", data_notes(analysis)),
        Section("Settings", [_settings(analysis.spec)], folded=True),
    ]


def _tuning(analysis: Analysis) -> list[Figure]:
    path = tuning_path(analysis.trained.fitted.estimator)
    if not path or path.values.size < 2:
        return []
    with paper_style():
        figure, (axes,) = panels(width=0.7 * PAGE_WIDTH)
        draw_profile(axes, path)
    return [Figure("tuning", "The tuning curve. It chose the model, so it does not measure accuracy.", figure)]


def _settings(spec: FitSpec) -> Table:
    given = spec.model_dump(mode="json", exclude_defaults=True) | {key: path.name for key, path in spec.files.items()}
    given |= {"seed": spec.seed, "hazardbench": version("hazardbench")}
    rows = [(key, ", ".join(value) if isinstance(value, list) else str(value)) for key, value in given.items()]
    return Table("settings", "What was asked for.", pd.DataFrame(rows, columns=["Setting", "Value"]))
