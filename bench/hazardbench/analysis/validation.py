"""The report of a stored model on other cohorts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from hazardbench.analysis import methods_text
from hazardbench.analysis.accuracy import FEWEST_EVENTS, Judged, limits, verdict, verdict_on, with_limits
from hazardbench.analysis.hazard_ratios import forest, ratio
from hazardbench.analysis.horizons import default_horizons, is_followed
from hazardbench.analysis.judgement import Judgement
from hazardbench.analysis.model import Model
from hazardbench.analysis.prediction import External, predict, with_outcomes
from hazardbench.analysis.univariate import univariate_blocks, univariate_results
from hazardbench.cohort import CohortSpec
from hazardbench.cohort.notes import some
from hazardbench.metrics.measures import Z95
from hazardbench.outputs import OutputFolder
from hazardbench.records import Dataset, Fit, Floats, Replicate, Split
from hazardbench.report.page import Block, Figure, Section, Table, write_page
from hazardbench.summary.meta import combine
from sparsehazard.likelihood.concordance import Estimate


def validate(
    model: Model, spec: CohortSpec, out: Path | str | None = None, times: Sequence[float] = (), align: bool = False
) -> str:
    """Judge the model on a new cohort, and return what the terminal shows. `out` gets a report."""
    return report_validation(model, [with_outcomes(model, spec, predict(model, spec, align=align), times)], out)


def cohort_name(features: Path) -> str:
    """That of its file, or of its folder."""
    return features.absolute().parent.name if features.name.startswith("features.") else features.name


def judge(model: Model, cohort: External) -> Judged:
    target, rows, p = cohort.target, np.arange(len(cohort.target)), len(model.features)
    coded = model.covariates.transform(cohort.clinical)
    alone = []
    if len(model.covariate_coef) == coded.shape[1] and model.clinical_columns:
        alone = [Fit(risk=coded @ np.array(model.covariate_coef) + target.offset, log_hazard=True)]
    horizons = _horizons(model, cohort)
    return Judged(
        replicate=Replicate(Dataset(cohort.risk[:, None], target), (Split(rows[:0], rows, rows[:0]),)),
        fits=[Fit(risk=cohort.risk, log_hazard=True)],
        covariate_fits=alone,
        covariates=model.covariates,
        coded=coded,
        score=cohort.prepared[:, :p] @ model.coef[:p],
        horizons=horizons,
        survival=None if cohort.unit_mismatch else model.survival(cohort.risk, horizons, target.strata),
        why_no_survival=f"There is no Brier score and no calibration. {cohort.unit_mismatch}",
        time_label=", ".join(cohort.spec.time),
    )


def _horizons(model: Model, cohort: External) -> Floats:
    """Those named, or else those of the fit, or else the cohort's own."""
    if cohort.unit_mismatch:
        return default_horizons(cohort.target)
    times = np.unique(np.array(cohort.times or model.horizons, dtype=float))
    times = times[is_followed(cohort.target, times)]
    if times.size or cohort.times:
        return times
    times = default_horizons(cohort.target)
    return times[times <= model.longest_time]


def report_validation(model: Model, cohorts: Sequence[External], out: Path | str | None) -> str:
    """Write the report into `out`, and return what the terminal shows."""
    judgements = [Judgement(judge(model, one), model.cut_offs) for one in cohorts]
    names = [cohort_name(one.spec.features) for one in cohorts]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    notes = [[*one.notes, *_left_out(model, one, own.judged)] for one, own in zip(cohorts, judgements, strict=True)]
    is_single, lines = len(cohorts) == 1, []
    for name, own_notes, judgement in zip(names, notes, judgements, strict=True):
        lines += [*([] if is_single else [f"{name}:"]), *own_notes, "", *judgement.lines(), ""]
    across = None if is_single else _Across(names, judgements)
    overall = f"Over the {len(cohorts)} cohorts: {across.verdict()}" if across else verdict(judgements[0].judged)
    lines += [overall, ""] if across else []
    if out is None:
        return "\n".join(lines[:-1])

    sections = [Section("Verdict", [overall, *(across.blocks() if across else [])])]
    sections.append(Section("Methods", [_methods(model, cohorts, names, judgements)]))
    for number, (cohort, judgement) in enumerate(zip(cohorts, judgements, strict=True)):
        results = univariate_results(cohort.prepared[:, : len(model.features)], model.features, cohort.target)
        own = [*judgement.sections(), Section("Univariate", univariate_blocks(results, "the model's features"))]
        own.append(Section("Data", notes[number]))
        if across:
            blocks = [_numbered(block, number + 1) for section in own for block in section.blocks]
            own = [Section(names[number], [verdict(judgement.judged), *blocks])]
        sections += own
    folder = OutputFolder(out)
    write_page(folder, f"{model.method} validated on {methods_text.listed(names)}", sections)
    return "\n".join([*lines, f"The report is {folder.root / 'report.html'}"])


def _numbered(block: Block, number: int) -> Block:
    return block if isinstance(block, str) else replace(block, name=f"cohort-{number}-{block.name}")


def _left_out(model: Model, cohort: External, judged: Judged) -> list[str]:
    notes = [judged.why_no_survival] if judged.survival is None else []
    if unjudged := [f"{time:g}" for time in cohort.times if time not in judged.horizons]:
        notes.append(f"Did not judge the times with no event before them or no patient after: {some(unjudged)}.")
    if model.clinical_columns and not judged.covariate_fits:
        notes.append("This model.json holds no model of the covariates alone. Fit it again to compare with one.")
    return notes


def _methods(model: Model, cohorts: Sequence[External], names: list[str], judgements: list[Judgement]) -> str:
    covariates = [coding.column for coding in model.covariates.codings]
    variables = methods_text.listed([f"{len(model.features):,} features", *covariates])
    where = [f"{name}: {methods_text.patients(one.target)}" for name, one in zip(names, cohorts, strict=True)]
    sentences = [
        f"A stored model by {model.method}, of {variables}, was validated on {'; and on '.join(where)}.",
        "Nothing was fitted again, and no outcome of these patients shaped a risk.",
    ]
    if cohorts[0].aligned:
        sentences.append("Each feature was put on the model's scale by its ranks within its cohort.")
    sentences += methods_text.design(model.design) + methods_text.measuring(judgements)
    if len(cohorts) > 1:
        sentences.append("Cohorts were pooled by DerSimonian and Laird's random effects, with C on the logit scale.")
    return " ".join([*sentences, methods_text.software()])


def _logit(c_index: Estimate) -> Estimate:
    value, error = c_index
    return Estimate(logit(value), error / (value * (1 - value))) if 0 < value < 1 else Estimate()


class _Across:
    """Several cohorts' results side by side, and pooled."""

    def __init__(self, names: list[str], judgements: list[Judgement]) -> None:
        judged = [one.judged for one in judgements]
        self.names, self.patients = [*names, "Pooled"], [len(one.target) for one in judged]
        self.events = [int(one.target.event.sum()) for one in judged]
        self.logits = [_logit(one.c_index) for one in judged]
        self.gains = [one.gain for one in judged if one.covariate_fits]
        self.logs = [one.joint.adjusted[0] if one.joint else Estimate() for one in judgements]
        self.is_adjusted = any(one.joint and one.joint.is_adjusted for one in judgements)

    def _pooled(self, estimates: Sequence[Estimate]) -> tuple[Estimate, float]:
        """The random-effects mean of those whose error can be trusted, and I squared."""
        pairs = zip(estimates, self.events, strict=False)
        usable = [one for one, events in pairs if one.standard_error > 0 and events >= FEWEST_EVENTS]
        if len(usable) < 2:
            return (usable or [Estimate()])[0], np.nan
        found = combine(*np.transpose(usable))
        return found.mean, found.i_squared

    def verdict(self) -> str:
        value, error = self._pooled(self.logits)[0]
        # The error on C's own scale that keeps the distance from a half, in errors, as it is on the logit scale.
        c_index = Estimate(expit(value), error * (expit(value) - 0.5) / value if value else error / 4)
        gain = self._pooled(self.gains)[0] if self.gains else None
        if gain and np.isnan(gain.value):
            gain = Estimate(0.0, 0.0)
        return verdict_on(c_index, gain, sum(self.events), Z95)

    def blocks(self) -> list[Block]:
        counts = np.column_stack([self.patients, self.events])
        numbers = pd.DataFrame(np.vstack([counts, counts.sum(axis=0)]), columns=["Patients", "Events"])
        numbers.insert(0, "Cohort", self.names)
        frame, spreads = numbers.copy(), []
        per_sd = ("Adjusted hazard ratio" if self.is_adjusted else "Hazard ratio") + " per SD"
        columns: dict[str, tuple[list[Estimate], Callable[[Estimate], Floats], str]] = {
            "C-index": (self.logits, lambda one: expit(limits(one)), ".3f"),
            "Gain in C": (self.gains, limits, "z.3f"),
            per_sd: (self.logs, ratio, ".2f"),
        }
        figures: list[Block] = []
        for heading, (estimates, shown, digits) in columns.items():
            pooled, i_squared = self._pooled(estimates)
            if np.isnan(pooled.value):
                continue
            values = [shown(one) for one in (*estimates, pooled)]
            frame[f"{heading} (95% CI)"] = [with_limits(one, digits) for one in values]
            numbers[[heading, f"{heading}: 95% from", f"{heading}: 95% to"]] = values
            spreads += [] if np.isnan(i_squared) else [f"{heading}, {i_squared:.0%}"]
            if heading == "C-index":
                drawing = forest(list(zip(self.names, values, strict=True)), heading, 0.5, stressed=-1)
                figures.append(Figure("cohorts", "Each cohort's C-index, and their random-effects mean.", drawing))
        note = "Pooled by DerSimonian and Laird's method, whose interval is too narrow if a few cohorts differ much."
        note += f" Those with under {FEWEST_EVENTS} events are not pooled." * (min(self.events) < FEWEST_EVENTS)
        note += f" I squared: {'; '.join(spreads)}." * bool(spreads)
        return [Table("cohorts", "The model in each cohort.", frame, note, numbers), *figures]
