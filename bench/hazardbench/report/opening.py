"""The sentences that open a report: who leads, whether chance could explain it, and what needs attention."""

from math import comb

import pandas as pd

from hazardbench.report import evidence
from hazardbench.report.findings import Findings
from hazardbench.report.numbers import Scale
from hazardbench.report.style import listed
from hazardbench.summary.averages import averages, weighted_sums
from hazardbench.summary.means import ROW
from hazardbench.summary.paired import LEVEL, half_width, paired_differences

_METRICS, _NAMED = 4, 3
_UNANIMOUS = 6
"""Differences that are all the same have no spread. By the sign test, so many are beyond chance."""


def leaders(findings: Findings, scenarios: list[str]) -> list[str]:
    """A paragraph for each main metric that has a direction."""
    metrics = [name for name in findings.headline if findings.sign(name) and name != "seconds"][:_METRICS]
    values = findings.values[findings.values.index.isin(scenarios, "scenario")]
    values = values[~values.index.isin(findings.yardsticks, "method")]
    paragraphs = [_about(findings, values[[metric]].dropna()) for metric in metrics if metric in values]
    if not (paragraphs := [paragraph for paragraph in paragraphs if paragraph]):
        return []
    notes = []
    if values.index.unique("method").size > 1:
        notes.append("A lead is clear if the 95% interval of the paired difference from every other method excludes 0.")
        if len(scenarios) > 1:
            notes.append("Each scenario is judged by itself.")
    if findings.yardsticks:
        notes.append(f"Left out as yardsticks: {listed([findings.label(row) for row in findings.yardsticks])}.")
    if effect := _strongest_factor(findings, values, metrics[0]):
        paragraphs.append(effect)
    return [*paragraphs, *filter(None, [" ".join(notes)])]


def _about(findings: Findings, values: pd.DataFrame) -> str:
    (metric,) = values.columns
    means = values[metric].groupby(ROW).mean().unstack("method")
    if means.empty:
        return ""
    means = means[[row for row in findings.all_rows if row in means]]
    cells = findings.summary.xs(metric, level="metric").loc[means.stack().dropna().index]
    scale = Scale.of(cells["mean"], cells["mcse"])
    if (contested := means[means.count(axis="columns") > 1]).empty:
        return _alone(findings, metric, cells, scale)
    gains = (findings.sign(metric) * contested).round(12)
    leads = _leads(findings, values, gains.idxmax(axis="columns"))
    if len(contested) == 1:
        place = f"In {findings.label(contested.index[0])}, " if len(findings.scenarios) > 1 else ""
        return place + _in_one(findings, metric, contested.iloc[0], leads, scale)
    return _in_many(findings, metric, gains, leads, scale)


def _alone(findings: Findings, metric: str, cells: pd.DataFrame, scale: Scale) -> str:
    who = listed([findings.label(row) for row in cells.index.unique("method")])
    opening = f"{findings.metric_label(metric)} of {who}:"
    if len(cells) > 1:
        low, high = map(scale.text, cells["mean"].agg(["min", "max"]))
        return f"{opening} from {low} to {high} over {len(cells)} scenarios."
    mean, error = cells.iloc[0][["mean", "mcse"]]
    if findings.is_repeated(cells.index[0][0]) or pd.isna(error):
        return f"{opening} {scale.text(mean)}."
    return f"{opening} {scale.text(mean)} (Monte Carlo standard error {scale.text(error)})."


def _leads(findings: Findings, values: pd.DataFrame, best: pd.Series) -> pd.DataFrame:
    """In each scenario, the `lead` of its best row over each other one, and whether it `is_clear`.

    The leader is picked from the results, and two-sided intervals allow for that (Hung and Fithian 2019). Lost fits
    may be the hardest, so the rest decide nothing.
    """
    parts = []
    for row, own in best.groupby(best):
        cells = paired_differences(values[values.index.isin(own.index, "scenario")], str(row), findings.folds)
        parts.append(cells.reset_index().assign(leader=row))
    cells = pd.concat(parts, ignore_index=True)
    cells = cells.assign(lead=-findings.sign(values.columns[0]) * cells["mean"], half=half_width(cells))
    cells["half"] = cells["half"].mask((cells["half"] < 1e-9 * cells["lead"].abs()) & (cells["n"] < _UNANIMOUS))
    cells["has_lost"] = [
        (scenario, row) in findings.lost or (scenario, leader) in findings.lost
        for scenario, row, leader in cells[[*ROW, "leader"]].to_numpy()
    ]
    return cells.assign(is_clear=(cells["lead"] > cells["half"]) & ~cells["has_lost"])


def _best(findings: Findings, metric: str) -> str:
    return "highest" if findings.sign(metric) > 0 else "lowest"


def _some(findings: Findings, rows: list[str]) -> str:
    names = [findings.label(row) for row in rows]
    return listed(names if len(names) <= _NAMED + 1 else [*names[:_NAMED], f"{len(names) - _NAMED} more"])


def _in_one(findings: Findings, metric: str, means: pd.Series, leads: pd.DataFrame, scale: Scale) -> str:
    gains = (findings.sign(metric) * means).round(12)
    best = list(gains.index[gains == gains.max()])
    opening = f"{findings.metric_label(metric)} is {_best(findings, metric)} for {_some(findings, best)}"
    opening += f", at {scale.text(means[best[0]])}."
    if len(best) > 1 or leads.empty:
        return opening
    leads = leads.sort_values("lead")
    second, close = leads.iloc[0], list(leads.loc[~leads["is_clear"], "method"])
    if leads["has_lost"].any():
        return f"{opening} Failed fits leave open whether that lead is real."
    if pd.isna(second["half"]):
        return f"{opening} These replicates cannot tell whether that lead is more than chance."
    lead, low, high = (scale.text(second["lead"] + side * second["half"]) for side in (0, -1, 1))
    verdict = f"It is not clearly ahead of {_some(findings, close)}." if close else "The lead is clear."
    return f"{opening} It leads {findings.label(second['method'])} by {lead} (95% interval {low} to {high}). {verdict}"


def _in_many(findings: Findings, metric: str, gains: pd.DataFrame, leads: pd.DataFrame, scale: Scale) -> str:
    is_best = gains.eq(gains.max(axis="columns"), axis="index")
    verdicts = leads.groupby(["scenario", "leader"])["is_clear"].agg(["all", "size"]).reset_index("leader")
    met_all = verdicts["size"] == gains.count(axis="columns").reindex(verdicts.index) - 1
    clear = verdicts.loc[verdicts["all"] & met_all, "leader"].value_counts().reindex(gains.columns, fill_value=0)
    counts = pd.DataFrame({"best": is_best.sum(), "clear": clear})
    row = str(counts.sort_values(["best", "clear"], ascending=False, kind="stable").index[0])
    ties = (is_best[row] & (is_best.sum(axis="columns") > 1)).sum()
    text = f"{findings.metric_label(metric)} is {_best(findings, metric)} for {findings.label(row)}"
    remarks = [f"tied in {ties}"] if ties else []
    if gains[row].count() < len(gains):
        remarks.append(f"it has results in {gains[row].count()}")
    which = "scenarios" if len(gains) == len(findings.scenarios) else "scenarios that compare methods on it"
    text += f" in {is_best[row].sum()} of {len(gains)} {which}" + (f" ({'; '.join(remarks)})" if remarks else "")
    text += f", with a clear lead in {clear[row]}." if clear[row] else ", but never with a clear lead."
    means = findings.sign(metric) * gains.dropna(subset=row).dropna(axis="columns").mean()
    is_one_kind = len(set(map(findings.is_repeated, gains.index))) == 1
    if is_one_kind and len(means) == gains.shape[1]:  # Otherwise the methods met different scenarios.
        rest = " to ".join(dict.fromkeys(map(scale.text, means.drop(row).agg(["min", "max"]))))
        text += f" Its mean over all {gains[row].count()} is {scale.text(means[row])}, against {rest} for the rest."
    others = clear.drop(row)[lambda count: count > 0].sort_values(ascending=False, kind="stable")
    if len(others):
        told = [f"{findings.label(str(other))} in {count}" for other, count in others.head(_NAMED).items()]
        if len(others) > _NAMED:
            told.append(f"others in {others.iloc[_NAMED:].sum()}")
        text += f" The lead is clear for {listed(told)}."
    return text


def _strongest_factor(findings: Findings, values: pd.DataFrame, metric: str) -> str:
    """In a study that is one grid: the factor whose levels lie furthest apart, if that is beyond chance."""
    if len(findings.families) > 1 or not findings.grids or any(map(findings.is_repeated, findings.scenarios)):
        return ""
    (factors,) = findings.grids.values()
    values = values.filter([metric]).dropna()
    members = values.index.to_frame(index=False)[ROW].drop_duplicates()
    members = members[members.groupby("method")["scenario"].transform("size") == len(findings.scenarios)]
    if members.empty or values.empty:
        return ""
    levels = [members.assign(level=members["scenario"].map(factor.level_of)) for factor in factors]
    means = [averages(values, own, ["level"])["mean"].droplevel("metric") for own in levels]
    widest = max(range(len(factors)), key=lambda number: means[number].max() - means[number].min())
    factor, own, mean = factors[widest], levels[widest], means[widest]
    low, high = int(mean.idxmin()), int(mean.idxmax())
    sides = own["level"].map({low: -1, high: 1}) / own.groupby("level")["level"].transform("size")
    gap = weighted_sums(values, own.assign(weight=sides, contrast="").dropna(), ["contrast"])
    pairs = sum(comb(len(one), 2) for one in factors)
    if low == high or not (gap["mean"] > half_width(gap, LEVEL / pairs)).all():
        return ""
    scale = Scale.of(mean, gap["mcse"])
    ends = (f"{scale.text(mean[k])} at {findings.wording.settings(factor.levels[k])}" for k in sorted([low, high]))
    name, label = ", ".join(map(findings.wording.key, factor.keys)), findings.metric_label(metric)
    if len(factors) == 1:
        return f"Averaged over the methods, {label} goes from {' to '.join(ends)}."
    return f"Of the factors, {name} moves {label} most: from {' to '.join(ends)}, averaged over all else."


def cautions(findings: Findings) -> list[str]:
    """What is missing or failed, and how the study's claims and others' figures fared."""
    fits, done = findings.fit_statuses, findings.n_fits
    sentences = [findings.unfinished] if findings.unfinished else []
    if len(failed := fits[fits["status"] != "ok"].drop_duplicates([*ROW, "replicate"])):
        who = _some(findings, list(failed["method"].value_counts().index))
        sentences.append(f"Of {done:,} fits, {len(failed):,} failed or did not converge, by {who}.")
    if verdicts := [verdict for verdict, _, _ in findings.claims]:
        counts = pd.Series(verdicts).value_counts()
        sentences.append(f"The study's claims, by verdict: {', '.join(f'{k}: {n}' for k, n in counts.items())}.")
    if len(findings.published):
        sentences.append(f"The cells with a published figure, by verdict: {evidence.tally(findings.published)}.")
    return [" ".join(sentences)] if sentences else []
