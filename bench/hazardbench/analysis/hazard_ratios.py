"""What the features' score adds to the covariates: Cox models of both, their forest plot and their assumption."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from matplotlib.ticker import LogLocator, MaxNLocator
from scipy.stats import norm

from hazardbench.analysis.accuracy import Judged, limits, p_text, with_limits
from hazardbench.cohort.covariates import shrunk_effects
from hazardbench.metrics import measures
from hazardbench.metrics.measures import log_hazard_ratios
from hazardbench.records import Floats, Indices
from hazardbench.report.page import Block, Figure, Table
from hazardbench.report.style import BLUE, COLUMN_WIDTH, GREY, INK, log_x, panels, paper_style, wrap
from sparsehazard import CoxPH, Target
from sparsehazard.likelihood.concordance import Estimate

SCORE = "Score, per SD"
_MOST_ROWS = 25


def ratio(log: Estimate) -> Floats:
    """A hazard ratio and its 95% limits."""
    with np.errstate(over="ignore"):
        return np.exp(limits(log))


def wald_p(log: Estimate) -> float:
    return 2 * norm.sf(abs(log.value / log.standard_error))


@dataclass(frozen=True)
class Joint:
    """A Cox model of the score and the covariates, on the patients who are judged."""

    target: Target
    """Its offset holds the effects that too few events bear on."""
    X: Floats
    labels: list[str]
    terms: dict[str, Indices]
    """The columns of the score, which is first, and of each covariate."""
    alone: list[Estimate]
    adjusted: list[Estimate]
    held: list[str]

    @property
    def is_adjusted(self) -> bool:
        return len(self.terms) > 1


def joint_model(judged: Judged) -> Joint | None:
    """None where the score is the same for all, or cannot be told from the covariates."""
    target, coded = judged.target, judged.coded
    if np.ptp(judged.score) == 0 or not target.weight[target.event].any():
        return None
    owners = np.array([coding.column for coding in judged.covariates.codings for _ in coding.names], dtype=str)
    is_number = np.array([not coding.reference for coding in judged.covariates.codings for _ in coding.names])
    shrunk, varies = np.zeros(owners.size), np.ptp(coded, axis=0) > 0
    if varies.any():
        shrunk[varies] = shrunk_effects(coded[:, varies], target)
    free = np.isnan(shrunk)
    held_target = replace(target, offset=target.offset + coded @ np.nan_to_num(shrunk))

    columns, labels = [judged.score / judged.score.std()], [SCORE]
    for at in np.flatnonzero(free):
        values, label = coded[:, at], judged.covariates.names[at]
        if is_number[at] and np.unique(values).size > 2:
            values, label = values / values.std(), f"{label}, per {values.std():.3g}"
        columns.append(values)
        labels.append(label)
    X = np.column_stack(columns)
    terms = {SCORE: np.array([0])} | {name: 1 + np.flatnonzero(owners[free] == name) for name in owners[free]}
    adjusted = alone = log_hazard_ratios(held_target, X)
    if len(terms) > 1:
        alone = []
        for name, term in terms.items():
            own = owners == name  # A rare level stays apart from its own covariate's reference.
            offset = target.offset + coded[:, own] @ np.nan_to_num(shrunk[own])
            alone += log_hazard_ratios(replace(target, offset=offset), X[:, term])
    alone, adjusted = ([judged.widened(score), *others] for score, *others in (alone, adjusted))
    held = np.compress(varies & ~free, judged.covariates.names).tolist()
    return None if np.isnan(adjusted[0].value) else Joint(held_target, X, labels, terms, alone, adjusted, held)


def ratio_lines(joint: Joint | None) -> dict[str, str]:
    """For the terminal."""
    if joint is None:
        return {}
    name = "Adjusted hazard ratio" if joint.is_adjusted else "Hazard ratio"
    return {f"{name} per SD of the score (95% CI)": with_limits(ratio(joint.adjusted[0]))}


def ratio_blocks(judged: Judged, joint: Joint | None, groups: dict[str, Estimate]) -> list[Block]:
    """Without covariates, the risk `groups` stand beside the score."""
    if joint is None:
        return ["The features' score has no hazard ratio: it is the same for all patients, or the events are too few."]
    kinds = {"Alone": joint.alone, "Adjusted": joint.adjusted} if joint.is_adjusted else {"": joint.alone}
    frame, numbers = pd.DataFrame({("", "Variable"): joint.labels}), pd.DataFrame({"Variable": joint.labels})
    for kind, logs in kinds.items():
        frame[kind, "Hazard ratio (95% CI)"] = [with_limits(ratio(log)) for log in logs]
        frame[kind, "p"] = [p_text(wald_p(log)) for log in logs]
        headings = [f"{kind} {part}".strip() for part in ("hazard ratio", "95% from", "95% to", "p")]
        numbers[headings] = [(*ratio(log), wald_p(log)) for log in logs]
    if not joint.is_adjusted:
        frame = frame.droplevel(0, axis="columns")
    note = f"The score is the features' part of {judged.source}."
    if not judged.fits[0].log_hazard:
        note = "The score is the rank of pre-validated risk within its fold."
    if joint.is_adjusted:
        note += " The adjusted ratios come from one model of all these variables."
    references = [f"{one.column}={one.reference[0]}" for one in judged.covariates.codings if one.reference]
    units = " A number's ratio is per standard deviation." * joint.is_adjusted
    units += f" Levels are against {', '.join(references)}." * bool(references)
    note += units
    if joint.held:
        note += f" Too few events bear on {', '.join(joint.held)}: these effects are shrunk, and not shown."
    caption = "Cox models of the score and the covariates." if joint.is_adjusted else "Cox model of the score."
    table = Table("hazard-ratios", caption, frame, note, numbers)

    rows = dict(zip(joint.labels, joint.adjusted, strict=True)) | ({} if joint.is_adjusted else groups)
    caption = "Hazard ratios with 95% intervals" + ", each adjusted for the others" * joint.is_adjusted + "." + units
    if len(rows) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} of the table."
    shown = list(rows.items())[:_MOST_ROWS]
    figure = forest([(label, ratio(log)) for label, log in shown], "Hazard ratio", 1, stressed=0)
    return [table, Figure("forest", caption, figure), *_proportional_hazards(joint)]


def proportional_hazards(joint: Joint) -> pd.DataFrame:
    """Each term's test, then that of all together."""
    known = ~np.isnan([log.value for log in joint.adjusted])
    if not known.all():  # Collinear columns share their effect, which only the fit itself says.
        coef = CoxPH().fit(joint.X, joint.target).coef_
    else:
        coef = np.array([log.value for log in joint.adjusted])
    terms = joint.terms | ({"All together": np.arange(coef.size)} if joint.is_adjusted else {})
    tests = measures.proportional_hazards(joint.target, joint.X, coef, list(terms.values()))
    frame = pd.DataFrame(tests, columns=["Chi-squared", "df", "p"]).astype({"df": int})
    frame.insert(0, "Variable", ["Score", *list(terms)[1:]])
    return frame


def _proportional_hazards(joint: Joint) -> list[Block]:
    numbers = proportional_hazards(joint)
    frame = numbers.assign(
        **{"Chi-squared": numbers["Chi-squared"].map("{:.2f}".format), "p": numbers["p"].map(p_text)}
    )
    note = "Grambsch and Therneau's test, against Kaplan-Meier time. A small p says that an effect changes with time."
    if numbers["p"][0] < 0.05:
        note += " The score's seems to, so its hazard ratio is an average over this follow-up."
    return [Table("proportional-hazards", "Test of proportional hazards.", frame, note, numbers)]


def forest(rows: Sequence[tuple[str, Floats]], label: str, neutral: float, stressed: int) -> Drawing:
    """Each row's value and limits. Ratios, which are `neutral` at 1, get a logarithmic axis."""
    rows = [(name, values) for name, values in rows if np.isfinite(values).all()]
    names = [wrap(name, 20) for name, _ in rows]
    lines = max(1.4, *(1 + name.count("\n") for name in names))
    with paper_style():
        figure, (axes,) = panels(width=COLUMN_WIDTH, height=0.25 + 0.15 * lines * len(rows))
        axes.axvline(neutral, color=GREY, lw=0.7, ls="--")
        for y, (_, (value, low, high)) in enumerate(rows):
            colour = BLUE if y == stressed % len(rows) else INK
            axes.plot([low, high], [y, y], color=colour, lw=1)
            axes.plot(value, y, "s", color=colour)
        axes.set_yticks(range(len(rows)), names)
        axes.set(xlabel=f"{label} (95% CI)", ylim=(len(rows) - 0.5, -0.5))
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
        if neutral == 1:
            _ratio_axis(axes)
        for y, (_, values) in enumerate(rows):
            text = with_limits(values).replace(" to ", "\N{EN DASH}")
            axes.text(1.04, y, text, transform=axes.get_yaxis_transform(), va="center", fontsize="small")
    return figure


def _ratio_axis(axes: Axes) -> None:
    """The axis is short, so it has few ticks."""
    log_x(axes)
    low, high = axes.get_xlim()
    axes.minorticks_off()
    if high / low < 3:
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif high / low < 1000:
        axes.xaxis.set_major_locator(LogLocator(base=2 if high / low < 20 else 4))
