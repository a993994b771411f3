"""What `fit` writes and says."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.analysis import tables
from hazardbench.analysis.accuracy import Judged, held_out_risk, verdict, with_error
from hazardbench.analysis.fitting import Analysis, FitSpec, Progress, analyse
from hazardbench.analysis.judgement import Judgement
from hazardbench.analysis.methods_text import fit_methods
from hazardbench.analysis.univariate import univariate_blocks, univariate_results
from hazardbench.analysis.validation import cohort_name
from hazardbench.cohort.features import count_missing
from hazardbench.cohort.notes import set_aside, some
from hazardbench.learners.estimators import block_shares, tuning_path
from hazardbench.metrics.prediction import on_test_rows
from hazardbench.outputs import OutputFolder
from hazardbench.report.page import Block, Figure, Section, Table, write_page
from hazardbench.report.path_figure import draw_profile
from hazardbench.report.style import BLUE, COLUMN_WIDTH, GREY, INK, legend_below, log_x, panels, paper_style
from sparsehazard.likelihood.concordance import estimate_concordance


def fit(spec: FitSpec, out: Path | str, progress: Progress = iter) -> str:
    """Analyse a cohort, write its files into `out`, and return what the terminal shows."""
    folder = OutputFolder(out)
    for name in ("model.json", "coefficients.csv", "risks.csv", "report.html"):
        folder.claim(name)
    analysis = analyse(spec, progress)
    judgement = Judgement(analysis.judged) if analysis.judged else None
    table = tables.in_model(analysis)
    sections = _sections(analysis, table, judgement)
    with folder.transaction():
        if model := analysis.trained.model:
            folder.write_text("model.json", model.model_dump_json() + "\n")
        else:  # An earlier fit's model would pass for this one.
            folder.remove("model.json")
        folder.write_csv("coefficients.csv", tables.coefficients(analysis))
        folder.write_csv("risks.csv", _risks(analysis))
        write_page(folder, f"{analysis.name} on {cohort_name(spec.features)}", sections)

    lines = [*data_notes(analysis), "", *result(analysis, table)]
    if judgement:
        lines += ["", *judgement.lines()]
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


def result(analysis: Analysis, table: pd.DataFrame) -> list[str]:
    """The result in a few sentences. `table` is that of `in_model`."""
    fitted, y = analysis.trained.fitted, analysis.data.target.y
    count, selected = fitted.task.passed.size, table.query("selected")["feature"]
    names = f": {some(selected, 50)}" if len(selected) else ""
    if analysis.is_dense:
        did = f"fitted a dense model, in which all {count:,} features share the risk"
        if fitted.parts.inclusion is not None:
            stand = {0: "None stands", 1: "One stands"}.get(len(selected), f"{len(selected):,} stand")
            did += f". {stand} out from the rest{names}"
    elif fitted.parts.selected is None:
        did = f"was fitted to {count:,} features"
    else:
        did = f"selected {len(selected):,} of {count:,} features{names}"
    lines = [f"On {y.size:,} patients with {y['event'].sum():,} events, {analysis.name} {did}."]
    lines += filter(None, [tables.beyond_the_table(analysis)])
    if (sets := tables.named_sets(analysis)) is not None:
        listed = some((f"{{{some(one['feature'])}}}" for one in sets), 5)
        lines.append(f"Credible sets ({len(sets):,}): {listed}." if sets else "There is no credible set.")
    if analysis.data.blocks and (shares := block_shares(fitted.estimator)):
        lines.append(f"The blocks' shares are: {', '.join(f'{name} {share:.0%}' for name, share in shares.items())}.")
    if not analysis.trained.model:
        lines.append("Its risks do not follow from coefficients, so there is no model.json for `predict`.")
    if not fitted.parts.converged:
        advice = " (with --param max_iter=N)" * ("max_iter" in fitted.parts.warning)
        lines.append(f"Warning: the fit did not converge. {fitted.parts.warning}{advice}")
    if stalled := sum(not one.converged for one in analysis.fits):
        lines.append(f"Warning: {stalled} of the pre-validation's fits did not converge.")
    return lines


def _sections(analysis: Analysis, table: pd.DataFrame, judgement: Judgement | None) -> list[Section]:
    effects = [tables.effects_table(analysis, table)] if len(table) else []
    has_choice = table["selected"].any() if analysis.is_dense else len(table) > 0
    sets = tables.named_sets(analysis)
    unknown = "There are no pre-validated risks, so accuracy is not known."
    return [
        Section("Verdict", [verdict(judgement.judged) if judgement else unknown, *result(analysis, table)]),
        Section("Methods", [fit_methods(analysis, judgement)]),
        Section("Model", [*effects, *tables.block_table(analysis)]),
        Section("Credible sets", [] if sets is None else [tables.sets_table(sets)]),
        *(judgement.sections() if judgement else []),
        Section("Signature size", _signature_sizes(analysis, judgement.judged) if judgement else []),
        Section("Pathways", [tables.pathway_table(analysis, table)] if analysis.data.groups and has_choice else []),
        Section("Tuning", _tuning(analysis)),
        Section("Classical refit", [tables.refit_table(analysis, table)] if has_choice else []),
        Section("Univariate", univariate_blocks(_univariate(analysis), "the prepared features")),
        Section("Data", data_notes(analysis)),
        Section("Settings", [_settings(analysis.spec)], folded=True),
    ]


def _univariate(analysis: Analysis) -> pd.DataFrame:
    """A screen would leave only the features that look good, so these are the ones that it was given."""
    data, task = analysis.data, analysis.trained.fitted.task
    X, columns, learned = task.X, task.columns, task.preparation.learned
    if screens := [at for at, one in enumerate(learned) if one.step.name == "screen"]:
        X, columns = data.X, learned[screens[0]].columns
        for one in learned[: screens[0]]:
            X = one.transformer.transform(X)
    return univariate_results(X[:, : columns.size], np.take(data.names, columns).tolist(), data.target)


def _signature_sizes(analysis: Analysis, judged: Judged) -> list[Block]:
    """Pre-validated accuracy against the number of features, beside the full model's."""
    if not analysis.spec.signature:
        return []
    replicate, count = analysis.replicate, analysis.trained.fitted.task.passed.size
    sizes = [k for k in analysis.method.signature if k < count or k == analysis.spec.signature]
    rows = {f"At most {k}": analysis.rows[f"signature{k}"] for k in sizes} | {f"All {count:,}": analysis.rows[""]}
    rows |= {"None: covariates alone": analysis.covariate_fits} if analysis.covariate_fits else {}
    found = [judged.widened(on_test_rows(replicate, fits, estimate_concordance)) for fits in rows.values()]
    numbers = pd.DataFrame([(name, *one) for name, one in zip(rows, found, strict=True)])
    numbers.columns = pd.Index(["Features", "C-index", "SE"])
    frame = pd.DataFrame({"Features": list(rows), "C-index": [with_error(one) for one in found]})
    note = "Choosing the size by this table makes its C-index a little optimistic."
    with paper_style():
        figure, (axes,) = panels(width=COLUMN_WIDTH)
        values, errors = np.transpose(found[: len(sizes)])
        axes.errorbar(sizes, values, errors, marker="o", color=BLUE, lw=1, elinewidth=0.6, label="Signature")
        yardsticks = (("Full model", INK, "--"), ("Covariates alone", GREY, "-."))
        for one, (label, colour, dashes) in zip(found[len(sizes) :], yardsticks, strict=False):
            axes.axhline(one.value, color=colour, ls=dashes, lw=0.9, label=label)
        log_x(axes)
        axes.minorticks_off()
        axes.set(xlabel="Features in the signature", ylabel="Pre-validated C-index")
        legend_below(figure)
    caption = "Accuracy against the size of the signature. Bars are one standard error."
    table = Table("signature-size", "Pre-validated accuracy of each size.", frame, note, numbers)
    return [Figure("signature-size", caption, figure), table]


def _tuning(analysis: Analysis) -> list[Figure]:
    path = tuning_path(analysis.trained.fitted.estimator)
    if not path or path.values.size < 2:
        return []
    with paper_style():
        figure, (axes,) = panels(width=COLUMN_WIDTH)
        draw_profile(axes, path)
    return [Figure("tuning", "The tuning curve. It chose the model, so it does not measure accuracy.", figure)]


def _settings(spec: FitSpec) -> Table:
    given = spec.model_dump(mode="json", exclude_defaults=True) | {key: path.name for key, path in spec.files.items()}
    given |= {"further": [cohort_name(files["features"]) for files in spec.further]} if spec.further else {}
    given.pop("shared_with", None)
    given |= {"seed": spec.seed, "hazardbench": version("hazardbench")}
    rows = [
        (key, ", ".join(map(str, value)) if isinstance(value, list) else str(value)) for key, value in given.items()
    ]
    return Table("settings", "What was asked for.", pd.DataFrame(rows, columns=["Setting", "Value"]))
